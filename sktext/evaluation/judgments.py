"""The parser of relevance judgments, shared by the metrics and the file writers."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from ..rankers.parsing import are_finite, parse_row, parse_rows


class Judgments(dict):
    """The ``{id: grade}`` of one query. Metrics remove the document `ignored_id` from its hits."""

    ignored_id: Any = None


def parse_judgments(y: Any) -> list[dict]:
    """Return an ``{id: grade}`` dict for each query."""
    rows = parse_rows(y, "judgments", "From qrels, pass [qrels[id] for id in query_ids].")
    if not set(map(type, rows)) <= {dict, Judgments}:
        rows = [row if isinstance(row, dict) else _parse_grades(row) for row in rows]
    if not are_finite(chain.from_iterable(map(dict.values, rows))):
        index = next((i for i, row in enumerate(rows) if not are_finite(row.values())), 0)
        raise ValueError(f"Grades must be finite numbers. Query {index} has {rows[index]!r:.60}.")
    return rows


def _parse_grades(row: Any) -> dict:
    is_single_id = isinstance(row, str | bytes) or not isinstance(row, Iterable)
    parsed = parse_row([row] if is_single_id else row, is_ranking=False)
    return dict.fromkeys(parsed, 1) if isinstance(parsed, list) else dict(parsed)
