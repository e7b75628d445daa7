"""Estimators that turn texts into sparse term weights."""
