"""Word vectors: their sources, the lookup, and word weights."""
