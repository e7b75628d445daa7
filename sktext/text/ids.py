"""Validating and converting document ids."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..utils.validation import is_integer
from .rows import as_rows, is_missing


def as_id_array(ids: Any) -> np.ndarray:
    """Return a new array of the ids, in which 7 and "7" stay distinct."""
    if isinstance(ids, range):
        return np.arange(ids.start, ids.stop, ids.step)
    if isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype.kind in "iU":
        return ids.astype(np.int64) if ids.dtype.kind == "i" else ids.copy()
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise ValueError(f"Expected a list of ids, but got {ids!r}. Put a single id in a list.")
    items = list(ids if isinstance(ids, set | frozenset) else as_rows(ids))
    one_per_type = dict(zip(map(type, items), items, strict=True)).values()
    if any(isinstance(item, bool | np.bool_) for item in one_per_type):
        raise ValueError(
            "Expected ids, but got booleans. Fill a mask's empty cells with fillna(False), or "
            "turn it into ids with ranker.ids_[mask]."
        )
    if all(map(is_integer, one_per_type)):
        if not items or -(2**63) <= min(items) <= max(items) < 2**63:
            return np.array(items, np.int64)
    elif all(isinstance(item, str) for item in one_per_type):
        # A NumPy string array pads every id to the longest, and drops NULs at the end.
        joined = "".join(items)
        if max(map(len, items)) <= max(64, 3 * len(joined) // len(items)) and "\0" not in joined:
            return np.array(items, str)
    elif any(map(is_missing, items)):
        row = list(map(is_missing, items)).index(True)
        raise ValueError(f"The id of row {row} is missing. Every document requires an id.")
    return np.fromiter(items, object, len(items))


def check_ids(ids: Any, n_documents: int) -> np.ndarray:
    """Return `ids` as an array, after checking that there is exactly one for each document."""
    array = as_id_array(ids)
    if len(array) != n_documents:
        raise ValueError(
            f"Got {len(array)} ids for {n_documents} texts. Pass one id for each text."
        )
    if not _is_ascending(array) and len(set(items := array.tolist())) < len(array):
        repeated = Counter(items).most_common(1)[0][0]
        raise ValueError(f"The id {repeated!r} is repeated. Ids must be unique.")
    return array


def join_ids(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate id arrays without converting numbers to strings."""
    parts = [part for part in parts if len(part)] or parts[:1]
    same_kind = len({part.dtype.kind for part in parts}) == 1
    # A string array pads every id to the longest.
    padded_bytes = max(part.itemsize for part in parts) * sum(map(len, parts))
    is_compact = padded_bytes <= max(
        256 * sum(map(len, parts)), 3 * sum(part.nbytes for part in parts)
    )
    return np.concatenate(parts, dtype=None if same_kind and is_compact else object)


def _is_ascending(ids: np.ndarray) -> bool:
    return ids.dtype.kind == "i" and bool((ids[1:] > ids[:-1]).all())
