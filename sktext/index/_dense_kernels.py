"""Exact dot products of unit vectors, and their top k. A product of 0 is no match.

The candidates of query ``i`` are ``documents[i, :sizes[i]]``. The product of each is at least its
entry in `scores`, and at most ``error_bounds[document]`` more. `k` of them reach ``thresholds[i]``.
"""

import numpy as np
from numpy import ndarray, uint64

from ..utils.jit import (
    as_int64,
    as_unsigned,
    count_bits,
    inline_kernel,
    kernel,
    kernel_with_options,
    prefetch,
)
from ._top_k_kernels import copy_top_k, partition_top_k

STRIDE = 64  # bounds that are tested together, by vector instructions


@kernel_with_options(fastmath={"reassoc", "contract"})
def _dot(a: ndarray, b: ndarray) -> float:
    total = 0.0
    for j in range(a.size):
        total += np.float64(a[j]) * np.float64(b[j])
    return min(max(total, -1.0), 1.0)


@inline_kernel
def _is_zero(vector: ndarray) -> bool:
    for j in range(vector.size):  # noqa: SIM110 (Numba compiles no generator)
        if vector[j] != 0:
            return False
    return True


@inline_kernel
def _get_bits_above(values: ndarray, start: int, count: int, cutoff: float) -> uint64:
    """Return a bit mask of which of `count` values exceed `cutoff`."""
    bits = uint64(0)
    for j in range(count):
        bits |= uint64(values[as_unsigned(start + j)] > cutoff) << uint64(j)
    return bits


@kernel
def _prune_candidates(
    error_bounds: ndarray, scores: ndarray, documents: ndarray, size: int, k: int
) -> tuple:
    """Drop the candidates that cannot be in the top `k`. Return the new size and the threshold."""
    threshold, n_kept = partition_top_k(scores, documents, size, k) if size >= k else 0.0, 0
    if threshold <= 0:  # products of 0 may be among the k
        return size, -np.inf
    for i in range(size):
        score, document = scores[as_unsigned(i)], documents[as_unsigned(i)]
        scores[as_unsigned(n_kept)], documents[as_unsigned(n_kept)] = score, document
        n_kept += score + error_bounds[as_unsigned(document)] >= threshold
    return n_kept, threshold


@kernel
def _rescore_exact(
    query: ndarray,
    vectors: ndarray,
    error_bounds: ndarray,
    scores: ndarray,
    documents: ndarray,
    k: int,
) -> int:
    """Score the candidates that may be in the top `k`, and return how many match."""
    size, threshold, min_score, width = as_int64(0), -np.inf, np.inf, vectors.shape[1]
    for i in range(scores.size):
        if scores[i] + error_bounds[documents[i]] >= threshold:
            prefetch_index = min(i + 2, scores.size - 1)
            if scores[prefetch_index] + error_bounds[documents[prefetch_index]] >= threshold:
                for j in range(0, width, 16):
                    prefetch(vectors, documents[prefetch_index] * width + j)
            score = _dot(query, vectors[documents[i]])
            if score != 0:
                scores[size], documents[size] = score, documents[i]
                size, min_score = size + 1, min(min_score, score)
                threshold = min_score if size == k else threshold
    return size


@kernel
def collect_candidates(
    queries: ndarray,
    vectors: ndarray,
    mask: ndarray,
    k: int,
    error_bounds: ndarray,
    scores: ndarray,
    documents: ndarray,
    sizes: ndarray,
    thresholds: ndarray,
    tile: ndarray,
    shifts: ndarray,
    first: int,
) -> int:
    """Add candidates from document `first` on. Return how many were rescored and discarded.

    ``tile[i, j] + shifts[i]`` is at least the product with document ``first + j``. A row of
    `scores` has capacity for all documents, or for ``2 * (k + STRIDE)``.
    """
    width, capacity, n_discarded = min(tile.shape[1], len(vectors) - first), scores.shape[1], 0
    for query in range(len(queries)):
        if _is_zero(queries[query]):
            continue
        if first == 0:
            thresholds[query] = -np.inf
        row, bounds, candidates, size = tile[query], scores[query], documents[query], sizes[query]
        cutoff = row.dtype.type(thresholds[query] - shifts[query])
        for start in range(0, width, STRIDE):
            if start + STRIDE <= width:
                bits = _get_bits_above(row, start, STRIDE, cutoff)
            else:
                bits = _get_bits_above(row, start, width - start, cutoff)
            if not bits:
                continue
            while bits:
                j = start + count_bits(~bits & (bits - uint64(1)))
                bits &= bits - uint64(1)
                bounds[as_unsigned(size)] = (
                    row[as_unsigned(j)] + shifts[query] - error_bounds[as_unsigned(first + j)]
                )
                candidates[as_unsigned(size)] = first + j
                size += mask.size == 0 or mask[as_unsigned(first + j)]
            if size + STRIDE <= capacity or capacity == len(vectors):
                continue
            size, threshold = _prune_candidates(error_bounds, bounds, candidates, size, k)
            if 2 * size > capacity:
                size = _rescore_exact(
                    queries[query], vectors, error_bounds, bounds[:size], candidates, k
                )
                if size >= k:
                    n_discarded += size - k
                    threshold, size = partition_top_k(bounds, candidates, size, k), k
            thresholds[query] = max(thresholds[query], threshold)
            cutoff = row.dtype.type(thresholds[query] - shifts[query])
        sizes[query] = size
    return n_discarded


@kernel
def select_top_k(
    queries: ndarray,
    vectors: ndarray,
    k: int,
    error_bounds: ndarray,
    scores: ndarray,
    documents: ndarray,
    sizes: ndarray,
    hit_offsets: ndarray,
    hit_documents: ndarray,
    hit_scores: ndarray,
) -> None:
    """Write the top `k` of each query in order. Their products do not depend on the batch."""
    end = hit_offsets[0] = 0
    for query in range(len(queries)):
        size, _ = _prune_candidates(error_bounds, scores[query], documents[query], sizes[query], k)
        size = _rescore_exact(
            queries[query], vectors, error_bounds, scores[query, :size], documents[query], k
        )
        end += copy_top_k(
            scores[query], documents[query], size, k, (hit_scores[end:], hit_documents[end:])
        )
        hit_offsets[query + 1] = end


@kernel
def rescore_candidates(
    queries: ndarray, vectors: ndarray, candidates: ndarray, k: int, scores: ndarray, out: tuple
) -> None:
    """Write the top `k` of each row of `candidates`, which is overwritten. -1 is no candidate."""
    hit_offsets, hit_documents, hit_scores = out
    end = hit_offsets[0] = 0
    for query in range(len(queries)):
        documents, size, width = candidates[query], as_int64(0), vectors.shape[1]
        for i in range(documents.size):
            for j in range(0, width, 16):
                prefetch(vectors, documents[min(i + 2, documents.size - 1)] * width + j)
            if documents[i] >= 0:
                scores[size], documents[size] = (
                    _dot(queries[query], vectors[documents[i]]),
                    documents[i],
                )
                size += scores[size] != 0
        end += copy_top_k(scores, documents, size, k, (hit_scores[end:], hit_documents[end:]))
        hit_offsets[query + 1] = end


@kernel
def score_pairs(queries: ndarray, vectors: ndarray, pairs: tuple, out: ndarray) -> None:
    for i in range(out.size):
        out[i] = _dot(queries[pairs[0][i]], vectors[pairs[1][i]])


@kernel
def score_all(queries: ndarray, vectors: ndarray, out: ndarray) -> None:
    for document in range(len(vectors)):
        for query in range(len(queries)):
            out[query, document] = _dot(queries[query], vectors[document])
