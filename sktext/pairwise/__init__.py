"""Estimators whose samples are pairs of texts."""
