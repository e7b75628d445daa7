"""Solving many small transport problems in one call."""

from typing import Any

import numpy as np
from numpy import ndarray

from ..utils.jit import as_int64, inline_kernel, kernel
from ._bound_kernels import compute_centroid_bound
from ._cost_kernels import add_feature_costs, compute_word_costs, gather_costs, quantize_costs
from ._simd_kernels import N_LANES
from ._solver_kernels import (
    build_initial_basis,
    cancel_shared_mass,
    compute_final_cost,
    initialize_state,
    run_dual_ascent,
    run_pivots,
)

_CELLS_PER_CALL = 2**23


@inline_kernel
def _get_distribution(distributions: Any, row: int) -> Any:
    offsets, embeddings, word_ids, masses, features = distributions
    start, end = offsets[row], offsets[row + 1]
    return embeddings, word_ids[start:end], masses[start:end], features[start:end]


@kernel
def solve_pairs(
    queries: Any,
    query_rows: ndarray,
    documents: Any,
    document_rows: ndarray,
    is_metric: bool,
    cutoff: float,
    cache: Any,
    workspace: Any,
    distances: ndarray,
) -> int:
    """Write `distances` for about `_CELLS_PER_CALL` cost cells, and return their count.

    A distance is infinite if a text is empty or a lower bound exceeds `cutoff`, and NaN if the pair
    is too large for `workspace`. A nonempty `cache` requires that all `query_rows` are equal.
    """
    buffer, state, keys, difference = workspace
    costs = buffer.view(np.int32)
    n_cells = 0
    for pair in range(distances.size):
        if n_cells > _CELLS_PER_CALL:
            return pair
        query = _get_distribution(queries, query_rows[pair])
        document = _get_distribution(documents, document_rows[pair])
        is_query_first = query[1].size <= document[1].size  # the smaller text indexes the rows
        first, second = (query, document) if is_query_first else (document, query)
        n_rows, width = first[1].size, -(-second[1].size // N_LANES) * N_LANES
        n_cells += n_rows * width
        distances[pair] = np.inf
        is_large = n_rows * width > costs.size or n_rows + width > keys.size
        is_cached = cache[0].size > 0 and not is_large
        # The centroid bound saves time only if the costs would have to be computed.
        may_prune = cutoff < np.inf and not is_cached
        if n_rows == 0 or (
            may_prune and compute_centroid_bound(first, second, is_metric, difference) > cutoff
        ):
            continue
        if is_large:
            distances[pair] = np.nan
            continue
        if is_cached:
            gather_costs(cache, document[1], query[1].size, is_query_first, width, buffer)
        else:
            compute_word_costs(first[0], first[1], second[0], second[1], is_metric, width, buffer)
        add_feature_costs(first[3], second[3], width, buffer)
        unit = quantize_costs(buffer[: n_rows * width])
        initialize_state(first[2], second[2], width, state)
        if is_metric:
            cancel_shared_mass(costs, n_rows, width, state)
        if run_dual_ascent(costs, n_rows, width, state, keys, cutoff / unit) * unit > cutoff:
            continue
        if build_initial_basis(costs, n_rows, width, state):
            run_pivots(costs, n_rows, width, state, as_int64(0), as_int64(2**62))
        distances[pair] = compute_final_cost(costs, n_rows, width, state) * unit
    return distances.size
