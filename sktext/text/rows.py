"""Reading and validating the containers in which users pass texts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, groupby, islice
from operator import length_hint
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

type Decoder = Callable[[bytes], str] | None

CHUNK_SIZE = 2**18  # characters, so that the work arrays of a chunk fit in the CPU cache
_MAX_CHUNK_ROWS = 2**13
_MEAN_TOKEN_SIZE = 8


def get_table_columns(X: Any) -> Mapping[Any, Any] | None:
    """Return the native columns of a data frame or mapping by name, or None for other input."""
    if isinstance(X, Mapping):
        return X
    if not nw.dependencies.is_into_dataframe(X):
        return None
    frame = nw.from_native(X, eager_only=True)
    return {column.name: column.to_native() for column in frame.iter_columns()}


def as_rows(X: Any) -> Iterable[Any]:
    """Return the rows of a list, generator, array, Series or one-column table, unconsumed."""
    if type(X) is list:
        return X
    if isinstance(X, str | bytes | os.PathLike):
        raise ValueError(
            "Iterable over raw text documents expected, string object received. "
            "Put a single text in a list: [text]."
        )
    if sparse.issparse(X):
        raise ValueError("Expected texts, but got a sparse matrix. Pass the texts themselves.")
    if isinstance(X, Mapping | set | frozenset):
        raise ValueError(
            f"Expected texts in order, but got a {type(X).__name__}. Pass a list of the texts."
        )
    if not isinstance(X, Iterable) and hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    shape: tuple = getattr(X, "shape", (None,))
    if len(shape) == 2 and shape[1] == 1:
        columns = get_table_columns(X)
        (X,) = np.asarray(X).T if columns is None else columns.values()
    elif len(shape) > 1:
        raise ValueError(
            f"Expected one column of texts, but got shape {tuple(shape)}. "
            "Choose one column, such as X['text'] or X[:, 0]."
        )
    if not isinstance(X, Iterable) or not shape:
        raise ValueError(f"Expected a list or other iterable of texts, but got {X!r}.")
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(X, method):
            return _convert_lazily(getattr(X, "iloc", X), len(X), method)  # type: ignore[arg-type]
    return X


def _convert_lazily(X: Any, n_rows: int, method: str) -> Iterable[Any]:
    """Convert a column slice by slice, so that its texts never all exist as Python strings."""
    starts = range(0, n_rows, _MAX_CHUNK_ROWS)
    return chain.from_iterable(getattr(X[i : i + _MAX_CHUNK_ROWS], method)() for i in starts)


def is_single_chunk(X: Any) -> bool:
    """Return whether `X` is already a valid chunk, which needs no slicing and no threads."""
    if type(X) is not list or len(X) > _MAX_CHUNK_ROWS or set(map(type, X)) != {str}:
        return False
    return sum(map(len, X)) <= CHUNK_SIZE


def read_chunks(X: Any, decode: Decoder = None, first_row: int = 0) -> Iterator[list]:
    """Yield the rows in lists of only texts or only token lists. Errors count from `first_row`."""
    rows, n_rows = iter(as_rows(X)), 64
    while chunk := list(islice(rows, n_rows)):
        groups = [chunk]
        if not _is_homogeneous(chunk):
            chunk = [clean_row(row, first_row + i, decode) for i, row in enumerate(chunk)]
            groups = [list(group) for _, group in groupby(chunk, type)]
        first_row += len(chunk)
        capacity = len(chunk) * CHUNK_SIZE // (estimate_size(chunk) + 1) or 1
        if 2 * capacity < len(chunk):  # the rows are much longer than the previous ones
            groups = [g[i : i + capacity] for g in groups for i in range(0, len(g), capacity)]
        yield from groups
        n_rows = min(capacity, 8 * n_rows, _MAX_CHUNK_ROWS)


def _is_homogeneous(chunk: list) -> bool:
    row_types = set(map(type, chunk))
    if row_types == {list}:
        row_types = set(map(type, chain.from_iterable(chunk)))
    return row_types == {str}


def estimate_size(chunk: list) -> int:
    """Estimate the number of characters in the rows from a sample."""
    sample = chunk[:: len(chunk) // 64 + 1]
    item_size = _MEAN_TOKEN_SIZE if type(chunk[0]) is list else 1
    return item_size * sum(map(length_hint, sample)) * len(chunk) // len(sample)


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def clean_row(row: Any, index: int, decode: Decoder) -> str | list[str]:
    """Convert `row` to a plain string or a list of strings, or raise `ValueError`."""
    if isinstance(row, str):
        return str.__str__(row)
    if is_missing(row):
        return ""
    if isinstance(row, bytes):
        if decode is None:
            raise ValueError(f"Row {index} is bytes, not text. Decode it: row.decode('utf-8').")
        return decode(row)
    if isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1):
        tokens = row.tolist() if isinstance(row, np.ndarray) else list(row)
        if all(issubclass(token_type, str) for token_type in set(map(type, tokens))):
            return tokens
        row = next(token for token in tokens if not isinstance(token, str))
    raise ValueError(
        f"Row {index} contains {repr(row)[:60]} of type {type(row).__name__}, but a text or a list "
        "of string tokens is expected. Convert it with str(), or use None for an empty text."
    )
