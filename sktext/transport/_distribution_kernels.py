"""Building word distributions from tokens."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from ..utils.jit import as_unsigned, kernel, kernel_with_options


@kernel_with_options(fastmath={"reassoc"})
def copy_embeddings(
    source: ndarray, rows: ndarray, normalize: bool, embeddings: ndarray, norms: ndarray
) -> bool:
    """Copy the `rows` that are not -1, write all L2 `norms`, and return whether all are nonzero."""
    are_nonzero = True
    for i in range(rows.size):
        vector = embeddings[i]
        if rows[i] >= 0:
            original = source[rows[i]]
            for k in range(original.size):
                vector[k] = original[k]
        squared_norm = 0.0
        for k in range(vector.size):
            squared_norm += np.float64(vector[k]) * vector[k]
        norms[i] = math.sqrt(squared_norm)
        are_nonzero &= squared_norm > 0
        if normalize and squared_norm:
            scale = 1 / norms[i]
            for k in range(vector.size):
                vector[k] *= scale
    return are_nonzero


@kernel
def build_points(
    token_ids: ndarray,
    token_offsets: ndarray,
    weights: ndarray,
    negation_mask: ndarray,
    order_weight: float,
    negation_weight: float,
    last_points: ndarray,
    output: Any,
) -> int:
    """Fill the arrays of `WordDistributions`, and return the maximum number of points in a text.

    Tokens with equal words and cost features merge. `last_points` starts as zeros, and stores 1
    plus the index of the latest point for each pair of a word and a negation state.
    """
    offsets, word_ids, masses, features = output
    n_points = max_size = offsets[0] = 0
    for row in range(token_offsets.size - 1):
        first_point, start, end = n_points, token_offsets[row], token_offsets[row + 1]
        for token in range(start, end):
            word_id = token_ids[as_unsigned(token)]
            if weights[as_unsigned(word_id)] > 0:
                is_negated = negation_mask.size > 0 and negation_mask[as_unsigned(token)]
                key = as_unsigned(2 * word_id + is_negated)
                if order_weight or last_points[key] <= first_point:
                    index = as_unsigned(n_points)
                    word_ids[index], masses[index] = word_id, 0
                    if features.size:
                        features[index, 0] = order_weight * ((token - start + 0.5) / (end - start))
                        features[index, 1] = negation_weight * is_negated
                    n_points += 1
                    last_points[key] = n_points
                masses[as_unsigned(last_points[key] - 1)] += 1
        total = 0.0
        for point in range(first_point, n_points):
            masses[as_unsigned(point)] *= weights[as_unsigned(word_ids[as_unsigned(point)])]
            total += masses[as_unsigned(point)]
        for point in range(first_point, n_points):
            masses[as_unsigned(point)] /= total
        offsets[row + 1], max_size = n_points, max(max_size, n_points - first_point)
    return max_size
