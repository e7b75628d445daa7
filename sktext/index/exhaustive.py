"""Term-at-a-time BM25 search, for queries with very many terms, such as the expansion of a prefix.

The pruned search looks up every term for each candidate, which is quadratic for such a query.
"""

from itertools import pairwise

import numpy as np

from ..utils.arrays import CSRArrays
from ._constraint_kernels import CONTINUE, EXCLUDE_PHRASE, REQUIRE_ANY, REQUIRE_PHRASE
from .posting_lists import PostingLists
from .scores import SparseScores
from .term_cache import ImpactModel, Queries, TermCache, add_scores, decode_impacts

_MAX_LOOKUPS = 256  # of absent terms, for each match of a term


def find_exhaustive_queries(queries: Queries, lists: PostingLists) -> np.ndarray | None:
    """Return the mask of the queries that need `search_exhaustively`, or None if none does."""
    rows, constraints = queries
    if max(len(rows.indices), len(constraints.indices)) <= _MAX_LOOKUPS:
        return None
    n_terms = rows.row_lengths
    if (is_selected := n_terms > _MAX_LOOKUPS).any():
        frequencies = lists.document_frequencies[rows.indices]
        n_postings = np.bincount(rows.row_indices, frequencies, len(n_terms))
        n_known = np.bincount(rows.row_indices, frequencies > 0, len(n_terms))
        is_selected &= n_postings * _MAX_LOOKUPS < n_known * len(lists.lengths)
    if len(constraints.indices):
        is_selected |= constraints.row_lengths > _MAX_LOOKUPS
    return is_selected if is_selected.any() else None


def add_term_scores(
    lists: PostingLists, model: ImpactModel, rows: tuple, scores: np.ndarray
) -> np.ndarray:
    """Add the scores of each query in `rows`, and return the documents of their postings."""
    offsets, term_ids, weights = rows
    selected = slice(offsets[0], offsets[-1])
    used, local_ids = np.unique(np.append(-1, term_ids[selected]), return_inverse=True)
    decoded = decode_impacts(lists, model, used[1:].astype(np.int32))
    local_rows = offsets - offsets[0], (local_ids[1:] - 1).astype(np.int32), weights[selected]
    add_scores(decoded, local_rows, scores)
    return decoded[1]


def search_exhaustively(
    lists: PostingLists,
    cache: TermCache,
    model: ImpactModel,
    query: tuple,
    k: int,
    mask: np.ndarray | None,
) -> SparseScores:
    """Return the result of ``cache.search`` for one query."""
    (rows, (offsets, term_ids, operators)), n_rows = query, len(lists.lengths)
    scores, is_match = np.zeros((1, n_rows)), np.zeros(n_rows, bool)
    is_match[add_term_scores(lists, model, rows, scores)] = True
    if mask is not None:
        is_match &= mask
    term_ids, operators = (array[offsets[0] : offsets[-1]] for array in (term_ids, operators))
    is_start = np.append(operators != CONTINUE, True)
    is_excluded_term = (operators == EXCLUDE_PHRASE) & is_start[1:]
    is_match[_find_any(lists, term_ids[is_excluded_term])] = False
    for start, stop in pairwise(is_start.nonzero()[0].tolist()):
        if is_excluded_term[start]:
            continue
        if operators[start] == REQUIRE_ANY:
            documents = _find_any(lists, term_ids[start:stop])
        else:
            documents = _find_phrase(lists, cache, model, term_ids[start:stop])
        documents = documents[is_match[documents]]
        if operators[start] != EXCLUDE_PHRASE:
            is_match[:] = False
        is_match[documents] = operators[start] != EXCLUDE_PHRASE
    return SparseScores.from_dense(scores, is_match[None]).select_top_k(k)


def _find_any(lists: PostingLists, term_ids: np.ndarray) -> np.ndarray:
    return lists.decode(np.unique(term_ids[term_ids >= 0])).entries[:, 0]


def _find_phrase(
    lists: PostingLists, cache: TermCache, model: ImpactModel, term_ids: np.ndarray
) -> np.ndarray:
    """Search for the rarest term of the phrase, with the phrase as the only constraint."""
    frequencies = lists.document_frequencies[term_ids]
    if not (k := int(frequencies.min())):
        return np.empty(0, np.int64)
    operators = np.full(len(term_ids), CONTINUE, np.int8)
    operators[0] = REQUIRE_PHRASE
    rows = CSRArrays(np.array([0, 1]), term_ids[[frequencies.argmin()]], np.zeros(1))
    query = Queries(rows, CSRArrays(np.array([0, len(term_ids)]), term_ids, operators))
    return cache.search(model, query.get_range(0, 1), k, None).indices
