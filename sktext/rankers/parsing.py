"""The parser of rankings, and of other rows that associate document ids with numbers."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_like_series

from .results import Ranking


def parse_ranking(row: Any) -> tuple[list, Sequence]:
    """Return the ids and scores of one query in descending order. Ties keep their order."""
    if isinstance(row, Ranking):
        return row.ids.tolist(), row.scores.tolist()
    if isinstance(row, str | bytes) or not isinstance(row, Iterable) or type(row) is set:
        raise ValueError(f"A ranking must be a list of ids or {{id: score}}; got {row!r:.60}.")
    if isinstance(parsed := parse_row(row, is_ranking=True), list):
        return parsed, range(len(parsed), 0, -1)
    scores = list(parsed.values())
    if not are_finite(scores) and not all(isinstance(s, Real) and s == s for s in scores):
        raise ValueError(f"The scores of a ranking must be numbers; got {row!r:.60}.")
    descending = sorted(scores, reverse=True)
    ids = list(parsed) if descending == scores else sorted(parsed, key=parsed.get, reverse=True)
    return ids, descending


def parse_rows(rows: Any, name: str, remedy: str) -> list:
    """Return the list of `rows`, which must contain one item for each query."""
    is_table = hasattr(rows, "columns")
    if is_table or isinstance(rows, Mapping | Ranking | str) or not isinstance(rows, Iterable):
        raise ValueError(
            f"Expected a list with the {name} of each query; got a {type(rows).__name__}. {remedy}"
        )
    return _to_list(rows)


def parse_row(row: Any, is_ranking: bool) -> Any:
    """Return a mapping if `row` has a number for each id, and otherwise the list of ids."""
    if isinstance(row, dict | Mapping):
        return row
    if len(getattr(row, "shape", ())) > 1:
        raise ValueError(f"Expected ids or {{id: number}} for each query; got shape {row.shape}.")
    if is_pandas_like_series(row) and _is_indexed_by_id(row.infer_objects(), is_ranking):
        row = row.items()
    items = _to_list(row)
    has_pairs = not isinstance(row, Set) and items and all(map(_is_pair, items))
    ids = [id_ for id_, _ in items] if has_pairs else items
    if not set(map(type, ids)) <= {int, str} and not all(map(_is_id, ids)):
        problem = "booleans, missing values, lists or floats"
    elif len(set(ids)) < len(ids):
        problem = "duplicates"
    else:
        return dict(items) if has_pairs else ids
    raise ValueError(
        f"Expected distinct ids, but {items!r:.60} contains {problem}. Pass {{id: number}}, or "
        "convert a row of indicators with np.flatnonzero(row)."
    )


def _is_indexed_by_id(series: Any, is_ranking: bool) -> bool:
    """Return whether a Series maps ids to numbers. Otherwise its values are the ids."""
    index, kind = series.index, series.dtype.kind
    if kind not in "iu" or index.dtype.kind not in "iu" or index.name or not series.is_unique:
        return kind in "biuf"
    has_default_index = np.array_equal(index, np.arange(len(series)))
    if has_default_index and (is_ranking or series.empty):
        return False
    if has_default_index or series.name is not None:
        raise ValueError(
            "A Series of integers with an unnamed integer index is ambiguous. Pass "
            "series.to_dict() if its index contains the ids, or series.tolist() if its values do."
        )
    return True


def _to_list(values: Any) -> list:
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Real)


def _is_id(item: Any) -> bool:
    if isinstance(item, float | np.floating):
        return item.is_integer()
    return isinstance(item, Hashable) and not isinstance(item, bool | np.bool_ | None)


def are_finite(values: Iterable) -> bool:
    try:
        return math.isfinite(sum(values, 0.0))
    except TypeError, OverflowError:
        return False
