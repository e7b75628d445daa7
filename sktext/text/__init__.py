"""Texts to integers: analysis, vocabularies and corpora."""
