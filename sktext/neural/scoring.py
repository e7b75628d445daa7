"""The accuracy of next-sentence prediction."""

import numpy as np
from sklearn.preprocessing import normalize

_BLOCK_ELEMENTS = 2**22


def compute_next_sentence_accuracy(
    vectors: np.ndarray, offsets: np.ndarray, n_candidates: int, *, same_document: bool = False
) -> float:
    """Return how often the next sentence has the highest cosine among `n_candidates`.

    Document ``i`` is the rows ``offsets[i]:offsets[i + 1]``. Negatives are sampled with a fixed
    seed from all other rows, or from the same document. Ties count fractionally, so random vectors
    score ``1 / n_candidates``.
    """
    rows = np.delete(np.arange(len(vectors)), offsets[1:] - 1)
    bounds = offsets if same_document else offsets[[0, -1]]
    pool_indices = np.searchsorted(bounds, rows, "right")
    starts, n_others = bounds[pool_indices - 1], np.diff(bounds)[pool_indices - 1] - 2
    rows, starts, n_others = rows[n_others > 0], starts[n_others > 0], n_others[n_others > 0]
    if not len(rows):
        raise ValueError("Scoring requires at least three sentences as candidates. Pass more text.")
    vectors, rng, total = normalize(vectors), np.random.default_rng(0), 0.0
    shape = (len(rows), n_candidates - 1)
    negatives = starts[:, None] + rng.integers(n_others[:, None], size=shape)
    candidates = np.column_stack((rows + 1, negatives + 2 * (negatives >= rows[:, None])))
    block_size = max(_BLOCK_ELEMENTS // (n_candidates * vectors.shape[1]), 1)
    for start in range(0, len(rows), block_size):
        block = slice(start, start + block_size)
        cosines = np.einsum("ijk,ik->ij", vectors[candidates[block]], vectors[rows[block]])
        is_best = cosines >= cosines.max(1, keepdims=True) - 1e-6
        total += (is_best[:, 0] / is_best.sum(1)).sum()
    return float(total / len(rows))
