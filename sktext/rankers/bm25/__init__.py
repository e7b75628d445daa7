"""BM25 search over an inverted index that can grow and shrink."""
