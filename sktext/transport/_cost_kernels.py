"""Ground costs between words. `embeddings` is float32, zero-padded to a multiple of `N_LANES`."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from ..utils.jit import as_unsigned, inline_kernel, kernel, prefetch
from ._simd_kernels import N_LANES, add_square, broadcast, load, reduce_sum, store
from ._solver_kernels import COST_BITS

_PREFETCH_DISTANCE = 8  # in words; a search streams the whole embedding matrix from memory


@inline_kernel
def _get_tile_offsets(embeddings: ndarray, word_ids: ndarray, first: int) -> Any:
    """Return the flat offsets of four consecutive words, clamped to the last word."""
    last, stride = word_ids.size - 1, embeddings.shape[1]
    return (
        word_ids[as_unsigned(min(first, last))] * stride,
        word_ids[as_unsigned(min(first + 1, last))] * stride,
        word_ids[as_unsigned(min(first + 2, last))] * stride,
        word_ids[as_unsigned(min(first + 3, last))] * stride,
    )


@inline_kernel
def _add_squared_differences(sums: Any, row: Any, columns: Any) -> Any:
    return (
        add_square(sums[0], row - columns[0]),
        add_square(sums[1], row - columns[1]),
        add_square(sums[2], row - columns[2]),
        add_square(sums[3], row - columns[3]),
    )


@inline_kernel
def _store_tile_row(costs: ndarray, index: int, sums: Any) -> None:
    costs[as_unsigned(index)] = reduce_sum(sums[0])
    costs[as_unsigned(index + 1)] = reduce_sum(sums[1])
    costs[as_unsigned(index + 2)] = reduce_sum(sums[2])
    costs[as_unsigned(index + 3)] = reduce_sum(sums[3])


@kernel
def compute_word_costs(
    embeddings1: ndarray,
    word_ids1: ndarray,
    embeddings2: ndarray,
    word_ids2: ndarray,
    is_metric: bool,
    width: int,
    costs: ndarray,
) -> None:
    """Write a row of `width` distances, or halved squared distances, for each of `word_ids1`.

    Padding columns repeat the last column. Unlike a matrix product, subtracting before squaring
    makes the cost between equal vectors exactly 0.
    """
    n_rows, n_columns = word_ids1.size, word_ids2.size
    zero = broadcast(np.float32(0))
    for i in range(0, n_rows, 4):
        offsets1 = _get_tile_offsets(embeddings1, word_ids1, i)
        prefetch_offsets = _get_tile_offsets(embeddings1, word_ids1, i + _PREFETCH_DISTANCE)
        for j in range(0, n_columns, 4):
            offsets2 = _get_tile_offsets(embeddings2, word_ids2, j)
            sums0 = sums1 = sums2 = sums3 = (zero, zero, zero, zero)
            for k in range(0, embeddings1.shape[1], N_LANES):
                for offset in prefetch_offsets:
                    prefetch(embeddings1, offset + k)
                columns = (
                    load(embeddings2, offsets2[0] + k),
                    load(embeddings2, offsets2[1] + k),
                    load(embeddings2, offsets2[2] + k),
                    load(embeddings2, offsets2[3] + k),
                )
                sums0 = _add_squared_differences(sums0, load(embeddings1, offsets1[0] + k), columns)
                sums1 = _add_squared_differences(sums1, load(embeddings1, offsets1[1] + k), columns)
                sums2 = _add_squared_differences(sums2, load(embeddings1, offsets1[2] + k), columns)
                sums3 = _add_squared_differences(sums3, load(embeddings1, offsets1[3] + k), columns)
            _store_tile_row(costs, i * width + j, sums0)
            _store_tile_row(costs, min(i + 1, n_rows - 1) * width + j, sums1)
            _store_tile_row(costs, min(i + 2, n_rows - 1) * width + j, sums2)
            _store_tile_row(costs, min(i + 3, n_rows - 1) * width + j, sums3)
    for i in range(n_rows):
        for j in range(n_columns, width):
            costs[as_unsigned(i * width + j)] = costs[as_unsigned(i * width + n_columns - 1)]
    for k in range(n_rows * width):
        costs[k] = math.sqrt(costs[k]) if is_metric else np.float32(0.5) * costs[k]


@kernel
def gather_costs(
    cache: Any, word_ids: ndarray, query_size: int, is_query_first: bool, width: int, costs: ndarray
) -> None:
    """Copy the result of `compute_word_costs` for a query and `word_ids` from a `CostCache`."""
    blocks, word_rows = cache
    if is_query_first:
        for j in range(width):
            word_id = word_ids[as_unsigned(min(j, word_ids.size - 1))]
            row = as_unsigned(word_rows[as_unsigned(word_id)])
            for block in range(blocks.shape[0]):
                start = block * N_LANES
                for lane in range(min(N_LANES, query_size - start)):
                    costs[as_unsigned((start + lane) * width + j)] = blocks[block, row, lane]
    else:
        for i in range(word_ids.size):
            row = word_rows[as_unsigned(word_ids[i])]
            for block in range(blocks.shape[0]):
                vector = load(blocks, (block * blocks.shape[1] + row) * N_LANES)
                store(costs, i * width + block * N_LANES, vector)


@kernel
def quantize_costs(costs: ndarray) -> float:
    """Overwrite float32 costs with int32 values below ``2**COST_BITS``, and return their unit."""
    integers = costs.view(np.int32)
    max_bits = np.int32(0)
    for k in range(integers.size):
        max_bits = max(max_bits, integers[k])  # nonnegative floats are ordered like their bits
    scale = 2.0 ** (COST_BITS + 126 - (max_bits >> 23))
    for k in range(integers.size):
        integers[k] = np.int32(np.ceil(costs[k] * scale))
    return 1 / scale


@kernel
def add_feature_costs(features1: ndarray, features2: ndarray, width: int, costs: ndarray) -> None:
    """Add the L1 distances between the cost features of two distributions."""
    for i in range(features1.shape[0]):
        position, negation = features1[i, 0], features1[i, 1]
        for j in range(features2.shape[0]):
            distance = abs(position - features2[j, 0]) + abs(negation - features2[j, 1])
            costs[as_unsigned(i * width + j)] += distance
