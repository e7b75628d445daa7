"""Normalizing the documents and queries that rankers receive."""

from collections.abc import Iterator, Mapping, Sized
from itertools import combinations
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index, is_pandas_like_dataframe, is_pandas_like_series
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, despite its name

from ..index.documents import DocumentBlock
from ..text.corpus import Corpus
from ..text.ids import check_ids
from ..text.rows import as_rows, get_table_columns, is_missing


def as_batch(texts: Any) -> Any:
    return [texts] if isinstance(texts, str) else texts


def materialize_iterator(X: Any) -> Any:
    """Return `X` in a form that can be read twice."""
    return list(X) if isinstance(X, Iterator) else X


def find_corpus_ids(X: Any) -> DocumentBlock | None:
    """Return the ids of a Corpus, or of a mapping of fields to corpora."""
    parts = X.values() if isinstance(X, Mapping) else [X]
    corpora = [part for part in parts if isinstance(part, Corpus) and part.ids is not None]
    if not corpora:
        return None
    first = corpora[0]
    if any(not np.array_equal(other.ids, first.ids) for other in corpora[1:]):  # type: ignore[arg-type]
        raise ValueError("The corpora of the fields have different ids. Give them the same rows.")
    if "ids" not in first.cache:  # a slice may repeat rows, so the ids are checked again
        first.cache["ids"] = DocumentBlock(check_ids(first.ids, len(first)))
    return first.cache["ids"]


def check_same_length(n_first: int, n_second: int) -> None:
    if n_first != n_second:
        raise ValueError(
            f"Pairs are scored row by row, but got {n_first} and {n_second} texts. Pass the same "
            "number of each, or use similarity for all combinations."
        )


def count_rows(X: Any) -> int | None:
    """Return the number of documents or queries in `X`, or None if that needs reading it."""
    if isinstance(X, Mapping):
        return count_rows(next(iter(X.values()), None))
    if hasattr(X, "__dask_graph__") or isinstance(X, str | bytes):
        return None
    return (
        shape[0]
        if (shape := getattr(X, "shape", None))
        else len(X)
        if isinstance(X, Sized)
        else None
    )


def iter_batches(X: Any, batch_size: int) -> Iterator[Any]:
    """Yield consecutive slices of the rows of `X`."""
    X = list(X) if count_rows(X) is None else X
    if 0 < (n_rows := count_rows(X) or 0) <= batch_size:
        yield X  # slicing a Corpus would copy it
        return
    for start in range(0, n_rows, batch_size):
        rows = slice(start, start + batch_size)
        yield {name: X[name][rows] for name in X} if isinstance(X, Mapping) else X[rows]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return (
        {name: _safe_indexing(X[name], rows) for name in X}
        if isinstance(X, Mapping)
        else _safe_indexing(X, rows)
    )


def read_metadata(metadata: Any) -> Mapping[str, Any]:
    """Return the columns of a DataFrame or a mapping. A Dask frame is computed."""
    if hasattr(metadata, "__dask_graph__"):
        metadata = metadata.compute()
    if (columns := get_table_columns(metadata)) is None:
        raise ValueError(
            f"metadata must be a DataFrame or a dict of columns; got a {type(metadata).__name__}. "
            "Convert a list of dicts with pandas.DataFrame(rows)."
        )
    if names := [name for name in columns if not isinstance(name, str)]:
        raise ValueError(f"The names of metadata columns must be strings; got {names[0]!r}.")
    return columns


def find_row_index(**arguments: Any) -> Any:
    """Return the pandas index of the arguments, or None. They must agree on the order of rows."""
    indexes = [
        (name, part.index)
        for name, value in arguments.items()
        for part in (value.values() if isinstance(value, Mapping) else [value])
        if is_pandas_like_series(part) or is_pandas_like_dataframe(part)
    ]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        if len(index) == len(other) and not index.equals(other) and index.isin(other).all():
            raise ValueError(
                f"{other_name} has the pandas index of {name} in another order, but rows are "
                "matched by position. Reorder one with .loc, or pass lists."
            )
    return next(
        (index for _, index in indexes),
        arguments["ids"] if is_pandas_index(arguments["ids"]) else None,
    )


def as_text_column(X: Any) -> Any:
    """Return a table, matrix or Corpus unchanged, and anything else as a list of its rows."""
    is_wide = getattr(X, "shape", (0, 1))[1:] > (1,) or sparse.issparse(X)
    if is_wide or isinstance(X, Corpus | Mapping):
        return X
    return [row if type(row) is str or not is_missing(row) else "" for row in as_rows(X)]


def is_table(X: Any) -> bool:
    return isinstance(X, Mapping) or len(getattr(X, "shape", ())) == 2


def select_column(X: Any, column: Any) -> Any:
    """Return one column of the table `X`, or `X` itself if `column` is None."""
    try:
        return X if column is None else X[column]
    except LookupError, TypeError:
        raise ValueError(
            f"A ranker reads the column {column!r}, which the documents lack. Pass a DataFrame or "
            "a dict with that column."
        ) from None
