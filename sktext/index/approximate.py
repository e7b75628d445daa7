"""Approximate dense search: candidates from a faiss index, rescored exactly."""

import math
from typing import Any

import numpy as np

from ..utils.arrays import as_read_only
from ..utils.validation import import_extra
from . import _dense_kernels as kernels
from .dense import DenseSearch
from .posting_lists import NO_MASK
from .scores import SparseScores

_MIN_DOCUMENTS = 10_000  # exact search is faster for fewer
_N_CALIBRATION_QUERIES = 1000
_CALIBRATION_K = 10
_CANDIDATES_PER_HIT = 6
_ROWS_PER_BATCH = 2**14


class ApproximateSearch:
    """An inverted file with 4-bit product quantization, calibrated to a recall of the top 10."""

    def __init__(self, vectors: np.ndarray, recall: float, exact: DenseSearch) -> None:
        self._faiss = faiss = import_extra("faiss", "approximate")
        self._vectors, self._exact = vectors, exact
        self.index = build_faiss_index(faiss, self._pad(vectors))
        self.n_probes, self.candidates_per_hit = 4, _CANDIDATES_PER_HIT
        self._calibrate(recall)

    @staticmethod
    def is_worthwhile(vectors: np.ndarray) -> bool:
        return len(vectors) >= _MIN_DOCUMENTS

    def search(self, queries: np.ndarray, k: int, mask: np.ndarray) -> SparseScores:
        """Take the arguments of `DenseSearch.search`. A filter or a large `k` needs more probes."""
        fraction = np.count_nonzero(mask) / len(mask) if len(mask) else 1.0
        n_candidates = self.candidates_per_hit * max(k, _CALIBRATION_K)
        n_probes = self.n_probes * math.sqrt(max(k / _CALIBRATION_K, 1)) / max(fraction, 1e-9)
        if n_probes > self.index.nlist / 2:
            return self._exact.search(queries, k, mask)
        parameters = self._faiss.SearchParametersIVF(nprobe=math.ceil(n_probes))
        if len(mask):
            bits = np.packbits(mask, bitorder="little")
            parameters.sel = selector = self._faiss.IDSelectorBitmap(bits)  # noqa: F841 (keeps it alive)
        candidates = self.index.search(self._pad(queries), n_candidates, params=parameters)[1]
        hits = rescore_candidates(queries, self._vectors, candidates, k)
        if (hits.row_lengths < min(k, fraction * len(self._vectors)))[queries.any(axis=1)].any():
            return self._exact.search(queries, k, mask)  # the probed lists had too few documents
        return hits

    def _calibrate(self, recall: float) -> None:
        """Increase the effort until documents find their neighbors. This ends at exact search."""
        rows = np.random.default_rng(0).choice(len(self._vectors), _N_CALIBRATION_QUERIES, False)
        queries = as_read_only(self._vectors[rows])
        expected = self._exact.search(queries, _CALIBRATION_K + 1, NO_MASK)
        # Scores are compared, not indices, because duplicates tie. The first hit is the query.
        thresholds = np.append(0, expected.scores)[expected.offsets[1:]]
        n_neighbors = np.count_nonzero(expected.ranks)
        while True:
            hits = self.search(queries, _CALIBRATION_K + 1, NO_MASK)
            is_found = (hits.scores >= thresholds[hits.row_indices]) & (hits.ranks > 0)
            if np.count_nonzero(is_found) >= recall * n_neighbors:
                return
            self.n_probes = math.ceil(1.1 * self.n_probes)
            # The quantization error, and not the lists, may be what loses neighbors.
            self.candidates_per_hit = max(
                _CANDIDATES_PER_HIT, 64 * self.n_probes // self.index.nlist
            )

    @staticmethod
    def _pad(vectors: np.ndarray) -> np.ndarray:
        """Return float32 rows with an even number of columns, since a code covers two."""
        vectors = vectors.astype(np.float32, copy=False)
        return np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] % 2 else vectors


def rescore_candidates(
    queries: np.ndarray, vectors: np.ndarray, candidates: np.ndarray, k: int
) -> SparseScores:
    """Return the exact top `k` among each query's row of `candidates`."""
    offsets = np.empty(len(queries) + 1, np.int64)
    hits = (offsets, np.empty(len(queries) * k, np.int64), np.empty(len(queries) * k))
    kernels.rescore_candidates(queries, vectors, candidates, k, np.empty(candidates.shape[1]), hits)
    return SparseScores(offsets, hits[1][: offsets[-1]], hits[2][: offsets[-1]])


def build_faiss_index(faiss: Any, vectors: np.ndarray) -> Any:
    """Index the nonzero rows by Euclidean distance, which orders unit vectors as the cosine does.

    Unlike the dot product, it is unaffected by the large mean that embeddings share.
    """
    n_lists, n_features = int(2 * math.sqrt(len(vectors))), vectors.shape[1]
    index = faiss.index_factory(n_features, f"IVF{n_lists},PQ{n_features // 2}x4fs")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 64, 1
    index.train(vectors)
    for start in range(0, len(vectors), _ROWS_PER_BATCH):
        rows = start + vectors[start : start + _ROWS_PER_BATCH].any(axis=1).nonzero()[0]
        index.add_with_ids(vectors[rows], rows)
    return index
