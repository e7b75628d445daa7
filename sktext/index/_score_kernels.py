"""Row-wise operations on the arrays of `SparseScores`."""

import numpy as np
from numpy import ndarray, uint64

from ..utils.jit import as_int64, as_unsigned, hash_uint64, kernel
from ._top_k_kernels import copy_top_k, partition_top_k


@kernel
def select_top_k(rows: tuple, k: int, buffer: ndarray, out: tuple) -> None:
    """Write the top `k` entries of each row in order. `buffer` has 2 rows and over `k` columns."""
    offsets, indices, scores = rows
    out_offsets, out_indices, out_scores = out
    top_scores, top_indices = buffer[0], buffer[1].view(np.int64)
    for row in range(offsets.size - 1):
        size, threshold = as_int64(0), -np.inf
        for i in range(offsets[row], offsets[row + 1]):
            score = scores[as_unsigned(i)]
            top_scores[as_unsigned(size)] = score
            top_indices[as_unsigned(size)] = indices[as_unsigned(i)]
            size += not score < threshold
            if size == top_scores.size:
                threshold, size = partition_top_k(top_scores, top_indices, size, k), k
        row_out = out_scores[out_offsets[row] :], out_indices[out_offsets[row] :]
        copy_top_k(top_scores, top_indices, size, k, row_out)


@kernel
def sum_duplicates(rows: tuple, slots: ndarray, out: tuple) -> None:
    """Sum the scores of equal indices in each row.

    `slots` is a hash table of output indices. Its size is a power of 2 above every row length.
    """
    offsets, indices, scores = rows
    out_offsets, out_indices, out_scores = out
    size = out_offsets[0] = 0
    for slot in range(slots.size):
        slots[slot] = -1
    for row in range(offsets.size - 1):
        start = size  # a slot that points before `start` belongs to an earlier row, so it is free
        for i in range(offsets[row], offsets[row + 1]):
            index = indices[as_unsigned(i)]
            slot = as_int64(hash_uint64(uint64(index))) & (slots.size - 1)
            while slots[slot] >= start and out_indices[slots[slot]] != index:
                slot = (slot + 1) & (slots.size - 1)
            if slots[slot] < start:
                slots[slot], out_indices[size], out_scores[size] = size, index, 0.0
                size += 1
            out_scores[as_unsigned(slots[slot])] += scores[as_unsigned(i)]
        out_offsets[row + 1] = size
