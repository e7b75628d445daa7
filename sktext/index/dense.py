"""Exact top-k by dot product: bounds for all rows, and exact scores for the few that pass."""

from functools import cached_property

import numpy as np

from ..utils.parallel import raise_if_canceled
from . import _dense_kernels as kernels
from .quantization import ScalarQuantizedVectors
from .scores import SparseScores

_TILE_SIZE = 2**17  # bounds in memory at once
_MIN_QUANTIZED_PAIRS = 2**13  # pairs of a query and a row; BLAS is faster for fewer
# Quantized bounds are abandoned once this fraction of all pairs has been rescored and discarded,
# which costs about half as much as the matrix product.
_MAX_RESCORED_FRACTION = 1 / 32


class DenseSearch:
    """Search state that is derived from the vectors on first use, and is not stored."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors
        # The rounding of a product of unit vectors in float32, and of the quantized arithmetic.
        self.margin = (vectors.shape[1] + 32) * 2.0**-23

    @cached_property
    def _quantized(self) -> ScalarQuantizedVectors | None:
        return (
            ScalarQuantizedVectors(self._vectors, self.margin)
            if ScalarQuantizedVectors.is_supported(self._vectors)
            else None
        )

    @cached_property
    def _float_error_bounds(self) -> np.ndarray:
        return np.full(len(self._vectors), 2 * self.margin, np.float32)

    def search(self, queries: np.ndarray, k: int, mask: np.ndarray) -> SparseScores:
        """`queries` are unit vectors of the rows' dtype. An empty `mask` allows all documents."""
        vectors, n_queries, n_pairs = self._vectors, len(queries), len(queries) * len(self._vectors)
        quantized = self._quantized if n_pairs >= _MIN_QUANTIZED_PAIRS else None
        shape = (n_queries, min(4 * k + 2 * kernels.STRIDE, len(vectors)))
        # Candidates' scores, documents and counts, as `_dense_kernels` describes them.
        candidates = (np.empty(shape), np.empty(shape, np.int64), np.zeros(n_queries, np.int64))
        error_bounds = quantized.error_bounds if quantized else self._float_error_bounds
        queries64, thresholds = queries.astype(np.float64), np.empty(n_queries)
        arguments, start = (queries64, vectors, mask, k, error_bounds, *candidates, thresholds), 0
        if quantized:
            shifts, budget = quantized.compute_shifts(queries64), n_pairs * _MAX_RESCORED_FRACTION
            for tile in quantized.iter_bounds(queries, _TILE_SIZE):
                budget -= kernels.collect_candidates(*arguments, tile, shifts, start)
                raise_if_canceled()
                start += tile.shape[1]
                if budget < 0:
                    break
        shifts, step = np.full(n_queries, self.margin), 4 * _TILE_SIZE // n_queries
        for first in range(start, len(vectors), step):
            kernels.collect_candidates(
                *arguments, queries @ vectors[first : first + step].T, shifts, first
            )
            raise_if_canceled()
        offsets, size = np.empty(n_queries + 1, np.int64), n_queries * k
        documents, scores = np.empty(size, np.int64), np.empty(size)
        kernels.select_top_k(
            queries64, vectors, k, error_bounds, *candidates, offsets, documents, scores
        )
        return SparseScores(offsets, documents[: offsets[-1]], scores[: offsets[-1]])
