"""Search results as the neighbors graph that scikit-learn's estimators take."""

from typing import Any

import numpy as np

from ..index.scores import SparseScores
from ..utils.arrays import CSRArrays

GRAPH_DISTANCES = ("relative", "inverse")
# Of a document that does not match. It loses a vote by ``weights="distance"`` to any real match,
# and does not overflow in manifold learning.
MAX_DISTANCE = 100.0
_GOLDEN_RATIO = 1.618034


def compute_relative_distances(scores: np.ndarray, self_scores: np.ndarray) -> np.ndarray:
    """Return ``self_scores / scores - 1``, limited to the range from 0 to `MAX_DISTANCE`."""
    ratios = np.divide(self_scores, scores, out=np.full(len(scores), np.inf), where=scores > 0)
    return np.where(ratios < 1 + 1e-9, 0, np.minimum(ratios - 1, MAX_DISTANCE))


def make_neighbors_graph(
    hits: SparseScores, padding_distance: float, k: int, n_documents: int
) -> Any:
    """Return a CSR matrix with `k` ascending distances in each row. `hits` contains distances."""
    n_hits, entries = hits.row_lengths, (hits.row_indices, hits.ranks)
    order = np.lexsort((hits.values, entries[0]))
    indices = np.empty((len(n_hits), k), np.int64)
    distances = np.full(indices.shape, padding_distance)
    indices[entries], distances[entries] = hits.indices[order], hits.values[order]
    # The padding is spread over the whole index, because documents are often sorted by label.
    evenly_spaced = np.arange(k) * n_documents // max(k, 1)
    padding_indices = evenly_spaced[np.argsort(np.arange(k) * _GOLDEN_RATIO % 1)].tolist()
    for row in np.flatnonzero(n_hits < k):
        matched = set(indices[row, : n_hits[row]].tolist())
        padding = [index for index in padding_indices if index not in matched]
        indices[row, n_hits[row] :] = padding[: k - n_hits[row]]
    np.maximum.accumulate(distances, axis=1, out=distances)
    offsets = np.arange(len(n_hits) + 1) * k
    return CSRArrays(offsets, indices.ravel(), distances.ravel()).to_scipy(n_documents)
