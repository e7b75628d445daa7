"""Sentence embeddings pooled from word vectors."""
