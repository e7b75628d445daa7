"""Enforcing the query operators of a BM25 member on all members of an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..index._constraint_kernels import CONTINUE, EXCLUDE_PHRASE
from ..index.bm25 import WeightedQueries
from ..index.scores import SparseScores
from ..index.term_cache import NO_CONSTRAINTS
from ..text.corpus import Corpus
from ..text.rows import as_rows
from ..utils.arrays import CSRArrays
from .bm25.syntax import parse_query
from .inputs import is_table


class ConstrainedQueries(NamedTuple):
    """Queries with operators, as a `BM25Ranker` encoded them. `columns` lead to its documents."""

    ranker: Any
    queries: WeightedQueries
    columns: tuple = ()


def remove_operators(X: Any) -> Any:
    """Return the queries as a ranker without a syntax should read them: without excluded words."""

    def convert_query(query: Any) -> Any:
        _, scored, items = parse_query(query)
        patterns = [item.text for item in items if item.suffix and item.operator != "-"]
        return " ".join(" ".join([scored, *patterns]).split()) if items else query

    return X if isinstance(X, Corpus) or is_table(X) else list(map(convert_query, as_rows(X)))


def find_constrained_rows(parts: Sequence[ConstrainedQueries]) -> np.ndarray:
    return np.flatnonzero(sum(part.queries.constraints.row_lengths for part in parts))


def evaluate_operators(
    parts: Sequence[ConstrainedQueries],
    score: Callable[[ConstrainedQueries], np.ndarray],
    rows: Any,
) -> np.ndarray:
    """Return which documents satisfy the operators. `rows` has the query of each `score`.

    Members may index different columns, so the required clauses must hold in one of them, and the
    excluded clauses in none.
    """

    def find_matches(part: ConstrainedQueries, terms: CSRArrays, clauses: CSRArrays) -> np.ndarray:
        """A document has a positive score if it contains a term and satisfies the clauses."""
        distinct = SparseScores(*terms).sum_duplicates()
        weights = CSRArrays(distinct.offsets, distinct.indices, np.ones(len(distinct.indices)))
        queries = replace(part.queries, rows=weights, constraints=clauses)
        return score(part._replace(queries=queries)) > 0

    has_required: Any = np.False_
    meets_required, is_excluded = has_required, has_required
    for part in parts:
        clauses = part.queries.constraints
        is_start = clauses.values != CONTINUE
        is_exclusion = (clauses.values[is_start] == EXCLUDE_PHRASE)[is_start.cumsum() - 1]
        required, excluded = map(clauses.filter_entries, (~is_exclusion, is_exclusion))
        if len(required.indices):
            has_required = has_required | (required.row_lengths > 0)[rows]
            meets_required = meets_required | find_matches(part, required, required)
        if len(excluded.indices):
            has_term = find_matches(part, excluded, NO_CONSTRAINTS)
            is_excluded = is_excluded | (has_term & ~find_matches(part, excluded, excluded))
    return (meets_required | ~has_required) & ~is_excluded
