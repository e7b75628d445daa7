"""Validation of user-provided words and vectors."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..text.vocabulary import Vocabulary


def as_words(name: str, words: Any) -> Any:
    if isinstance(words, Vocabulary):
        return words
    if isinstance(words, str | bytes | os.PathLike) or not isinstance(words, Iterable):
        raise ValueError(f"{name} must be a list of words; got {repr(words)[:60]}.")
    words = list(words)
    if not all(issubclass(cls, str) for cls in set(map(type, words))):
        index, word = next(item for item in enumerate(words) if not isinstance(item[1], str))
        raise ValueError(f"{name} must contain strings, but item {index} is {repr(word)[:60]}.")
    return words


def check_matrix(matrix: np.ndarray) -> np.ndarray:
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"The vectors must have the shape (n_words, n_dimensions); got {matrix.shape}."
        )
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        row = np.isfinite(matrix).all(axis=1).argmin()
        raise ValueError(f"Row {row} of the vectors contains NaN or infinity. Remove that word.")
    return matrix


def parse_query(query: Any, n_dimensions: int) -> tuple[np.ndarray, list[str]]:
    """Return the vector and the words of a `most_similar` query. One of them is zero or empty."""
    items = list(query) if isinstance(query, Iterable) and not isinstance(query, str) else [query]
    if not items or isinstance(items[0], str):
        return np.zeros(n_dimensions, np.float32), as_words("query", items)
    vector = np.array(items, np.float32)
    if vector.shape != (n_dimensions,) or not np.isfinite(vector).all():
        raise ValueError(
            f"query must be words, or {n_dimensions} finite numbers; got the shape {vector.shape}."
        )
    return vector, []
