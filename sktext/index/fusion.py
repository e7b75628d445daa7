"""Combining ranked lists by reciprocal rank or by scaled score."""

from collections.abc import Sequence

import numpy as np

from .scores import SparseScores


def compute_contributions(
    hits: SparseScores, method: str, rrf_k: float, entries: tuple[np.ndarray, ...] | None = None
) -> np.ndarray:
    """Return the contribution of each hit, or of other `entries`: (rows, ranks, scores)."""
    rows, ranks, scores = entries or (hits.row_indices, hits.ranks, hits.scores)
    if method == "rrf":
        return 1 / (rrf_k + ranks + 1)
    high, low, has_hits = scores.copy(), scores.copy(), hits.row_lengths[rows] > 0
    np.maximum(high, np.append(hits.scores, 0)[hits.offsets[rows]], out=high, where=has_hits)
    np.minimum(low, np.append(0, hits.scores)[hits.offsets[rows + 1]], out=low, where=has_hits)
    return np.divide(scores - low, high - low, out=np.ones(len(scores)), where=high > low)


def sum_contributions(
    lists: Sequence[SparseScores], weights: Sequence[float], method: str, rrf_k: float
) -> SparseScores:
    """Return the fused score of each document in `lists`, unsorted."""
    parts = [
        hits._replace(values=weight * compute_contributions(hits, method, rrf_k))
        for hits, weight in zip(lists, weights, strict=True)
    ]
    return SparseScores.concatenate_columns(parts).sum_duplicates()
