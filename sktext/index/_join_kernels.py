"""The cosine threshold join by prefix filtering."""

import math

from numpy import ndarray

from ..utils.jit import as_int64, as_unsigned, inline_kernel, kernel
from ._component_kernels import add_match, find_query_root, skip_component

_BOUND_MARGIN = 1e-6  # covers the rounding of suffix norms to float32


@kernel
def compute_suffix_norms(offsets: ndarray, values: ndarray, out: ndarray) -> None:
    """Write the L2 norm of each entry together with the later entries of its row."""
    for row in range(offsets.size - 1):
        total = 0.0
        for i in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            total += values[as_unsigned(i)] ** 2
            out[as_unsigned(i)] = math.sqrt(total)


@inline_kernel
def _compute_dot(
    rows: tuple, start: int, stop: int, query: ndarray, query_norm: float, cutoff: float
) -> float:
    """Return the dot product with a dense `query`, or 0 once it cannot reach `cutoff`."""
    _, features, values, suffix_norms = rows
    total = 0.0
    for i in range(start, stop):
        if total + suffix_norms[as_unsigned(i)] * query_norm < cutoff:
            return 0.0
        total += values[as_unsigned(i)] * query[as_unsigned(features[as_unsigned(i)])]
    return 1.0 if total > 1 - 1e-12 else total


@kernel
def join_rows(
    queries: tuple, span: tuple, index: tuple, min_score: float, workspace: tuple, out: tuple
) -> int:
    """Write the matches of the queries in `span` while `out` has capacity. Return the next query.

    `workspace` is a dense query of zeros, the last query that visited each document, and a forest.
    A document whose last visit is at least the current query is skipped, which implements the mask.
    """
    offsets, features, values, suffix_norms = queries
    rows, posting_offsets, posting_norms, documents, posting_entries = index
    dense_query, last_visits, forest = workspace
    out_offsets, out_documents, out_scores = out
    cutoff, size = min_score - _BOUND_MARGIN, as_int64(0)
    for query in range(span[0], span[1]):
        if size + last_visits.size > out_scores.size:
            return query
        for i in range(offsets[query], offsets[query + 1]):
            dense_query[features[i]] = values[i]
        root = find_query_root(forest, query)
        for i in range(offsets[query], offsets[query + 1]):
            norm = float(suffix_norms[i])
            if norm < cutoff:
                break
            j, end = posting_offsets[features[i]] - 1, posting_offsets[features[i] + 1]
            while j + 1 < end:
                j += 1
                if root >= 0:
                    j = skip_component(forest, documents, j, end, root)
                    if j >= end:
                        break
                if posting_norms[as_unsigned(j)] * norm < cutoff:
                    break
                document = as_unsigned(documents[as_unsigned(j)])
                if last_visits[document] >= query:
                    continue
                # This is the first common feature: an earlier one would have had a larger bound.
                last_visits[document] = query
                start, stop = posting_entries[as_unsigned(j)], rows[0][1:][document]
                score = _compute_dot(rows, as_int64(start), stop, dense_query, norm, cutoff)
                if score >= min_score and score != 0:
                    out_documents[size], out_scores[size] = document, score
                    size, root = size + 1, add_match(forest, as_int64(document), root)
        for i in range(offsets[query], offsets[query + 1]):
            dense_query[features[i]] = 0
        out_offsets[query - span[0] + 1] = size
    return span[1]
