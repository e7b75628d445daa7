"""8-bit quantization of unit vectors, for upper bounds on their dot products with a query."""

from collections.abc import Iterator

import numpy as np

from ..utils.parallel import map_blocks
from . import _quantization_kernels as kernels
from ._quantization_kernels import LANES, QUERIES_PER_GROUP, QUERY_UNIT

_MAX_FEATURES = 2**14  # a sum, at most 127 * QUERY_UNIT * sqrt(n_features), fits 32 bits
_BLOCK_ROWS = 2**12


class ScalarQuantizedVectors:
    """Rows are centered before rounding, because word vectors share a large mean.

    A bound is at most ``error_bounds[row]`` above the product. `margin` covers float rounding.
    """

    def __init__(self, vectors: np.ndarray, margin: float) -> None:
        n_rows, n_features = vectors.shape
        n_panels, n_pairs = -(-n_rows // LANES), -(-n_features // 2)
        self._center = vectors[:: n_rows // 512 + 1].mean(axis=0)
        self._codes = np.zeros((n_panels, n_pairs, LANES), np.int16)
        self._factors = np.zeros((n_panels, 2, LANES), np.float32)

        def quantize_block(start: int, stop: int) -> None:
            row_buffer, panels = np.zeros(2 * n_pairs, np.int8), slice(start // LANES, None)
            kernels.quantize(
                vectors[start:stop],
                self._center,
                row_buffer,
                self._codes[panels],
                self._factors[panels],
            )

        map_blocks(quantize_block, n_rows, _BLOCK_ROWS)
        self._margin = margin
        self.error_bounds = 2 * (self._factors[:, 1].ravel() + margin)

    @staticmethod
    def is_supported(vectors: np.ndarray) -> bool:
        return kernels.HAS_AVX2 and vectors.shape[1] <= _MAX_FEATURES

    def compute_shifts(self, queries: np.ndarray) -> np.ndarray:
        """Return the constant to add to the bounds of each query."""
        return queries @ self._center + self._margin

    def iter_bounds(self, queries: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """Yield about `size` bounds at a time for consecutive rows, in one reused buffer."""
        quantized_queries = np.zeros(
            (-(-len(queries) // QUERIES_PER_GROUP) * QUERIES_PER_GROUP, 2 * self._codes.shape[1]),
            np.int16,
        )
        quantized_queries[: len(queries), : queries.shape[1]] = np.rint(queries * QUERY_UNIT)
        # An odd number, or the rows of a tile would compete for the same lines of the cache.
        step = size // (len(quantized_queries) * LANES) | 1
        tile = np.empty((len(quantized_queries), step * LANES), np.float32)
        for first in range(0, len(self._codes), step):
            panels = slice(first, first + step)
            kernels.compute_bounds(
                self._codes[panels], self._factors[panels], quantized_queries.view(np.int32), tile
            )
            yield tile[: len(queries)]
