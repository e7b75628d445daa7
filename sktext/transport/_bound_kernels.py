"""Lower bounds that need no cost matrix: the centroid distance, and the relaxed WMD (RWMD)."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from ..utils.jit import as_unsigned, inline_kernel, kernel
from ._simd_kernels import N_LANES, broadcast, load, minimum, reduce_min, reduce_sum


@kernel
def compute_centroid_bound(first: Any, second: Any, is_metric: bool, difference: ndarray) -> float:
    """Return the cost between two centroids, a lower bound because the costs are convex."""
    for k in range(difference.size):
        difference[k] = 0
    position = negation = 0.0
    for sign, (embeddings, word_ids, masses, features) in ((1.0, first), (-1.0, second)):
        for i in range(word_ids.size):
            vector, weight = embeddings[as_unsigned(word_ids[i])], sign * masses[i]
            for k in range(difference.size):
                difference[k] += weight * vector[k]
        for i in range(features.shape[0]):
            position += sign * masses[i] * features[i, 0]
            negation += sign * masses[i] * features[i, 1]
    squared_norm = 0.0
    for k in range(difference.size):
        squared_norm += difference[k] ** 2
    word_cost = math.sqrt(squared_norm) if is_metric else squared_norm / 2
    return word_cost + abs(position) + abs(negation)


@inline_kernel
def _add_absolute_difference(total: Any, vector: Any, scalar: float) -> Any:
    return total - minimum(vector - broadcast(scalar), broadcast(scalar) - vector)


@kernel
def compute_rwmd_forward(
    documents: Any,
    rows: ndarray,
    word_costs: ndarray,
    word_rows: ndarray,
    query_block: ndarray,
    bounds: ndarray,
    min_costs: ndarray,
) -> None:
    """Add to `bounds` the cost of moving `N_LANES` query points to their nearest document points.

    `word_costs` is one block of a `CostCache`. The rows of `query_block` are the masses and the
    two cost features. `min_costs` accumulates the minimum cost of each point of `rows`, in order.
    """
    offsets, _, word_ids, _, features = documents
    positions, negations = load(query_block, N_LANES), load(query_block, 2 * N_LANES)
    index = 0
    for i in range(rows.size):
        best = broadcast(np.float32(np.inf))
        for point in range(offsets[rows[i]], offsets[rows[i] + 1]):
            costs = load(word_costs, word_rows[as_unsigned(word_ids[as_unsigned(point)])] * N_LANES)
            if features.size:
                costs = _add_absolute_difference(costs, positions, features[as_unsigned(point), 0])
                costs = _add_absolute_difference(costs, negations, features[as_unsigned(point), 1])
            best = minimum(best, costs)
            min_costs[as_unsigned(index)] = min(min_costs[as_unsigned(index)], reduce_min(costs))
            index += 1
        bounds[i] += reduce_sum(best * load(query_block, 0))


@kernel
def compute_rwmd_reverse(
    documents: Any, rows: ndarray, min_costs: ndarray, bounds: ndarray
) -> None:
    """Raise `bounds` to the cost of moving each document point to its nearest query point."""
    offsets, _, _, masses, _ = documents
    index = 0
    for i in range(rows.size):
        total = 0.0
        for point in range(offsets[rows[i]], offsets[rows[i] + 1]):
            total += masses[as_unsigned(point)] * min_costs[as_unsigned(index)]
            index += 1
        bounds[i] = max(bounds[i], total)
