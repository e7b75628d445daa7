"""Estimators that index documents and rank them for a query."""
