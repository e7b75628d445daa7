"""The Jaccard threshold join of sets: MinHash bands select candidates, which are verified exactly.

See Broder (1997), On the resemblance and containment of documents.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..utils.arrays import as_read_only, compute_offsets
from ..utils.parallel import map_blocks, map_threads
from . import _minhash_kernels as kernels
from .components import NO_COMPONENTS, Components, check_pair_count
from .scores import SparseScores

MAX_MISS_PROBABILITY = 1e-4  # of a pair whose similarity equals the threshold
MIN_THRESHOLD = 0.04  # a lower one would require more than `_MAX_HASHES`

_MAX_HASHES = 256
_ROWS_PER_BLOCK = 2**14
_MATCHES_PER_CALL = 2**16
_ROW_BITS = np.uint64(2**32 - 1)


def choose_bands(threshold: float) -> tuple[int, int]:
    """Return the number and the size of the most selective bands that `_MAX_HASHES` allows."""
    for size in range(16, 0, -1):
        band_miss_probability = max(1 - threshold**size, MAX_MISS_PROBABILITY)
        if band_miss_probability < 1:
            n_bands = math.ceil(math.log(MAX_MISS_PROBABILITY, band_miss_probability))
            if n_bands * size <= _MAX_HASHES:
                break
    return n_bands, size


class MinHashIndex:
    """The rows of a CSR matrix with sorted indices, as sets of columns. Empty sets match none."""

    def __init__(self, sets: Any, threshold: float, n_jobs: int | None = 1) -> None:
        self.threshold = threshold
        self._sets, self._buckets = self._hash_rows(sets, n_jobs)
        self._buckets |= np.arange(sets.shape[0], dtype=np.uint64)
        if not (is_nonempty := np.diff(sets.indptr) > 0).all():
            self._buckets = self._buckets.compress(is_nonempty, axis=1)
        list(map_threads(np.ndarray.sort, list(self._buckets), n_jobs))

    def search(
        self, queries: Any, n_jobs: int | None, components: Components, max_pairs: float
    ) -> SparseScores:
        """Return the matches of each row of `queries`, which may have more columns."""
        sets, keys = self._hash_rows(queries, n_jobs)

        def find_candidates(band: int, members: np.ndarray) -> tuple:
            rows = keys[band].argsort()  # sorted keys are searched with fewer cache misses
            lower = keys[band][rows]
            return (
                rows,
                members.searchsorted(lower),
                members.searchsorted(lower | _ROW_BITS, "right"),
            )

        return self._join(sets, find_candidates, n_jobs, components, max_pairs)

    def find_pairs(
        self,
        n_jobs: int | None = 1,
        components: Components = NO_COMPONENTS,
        max_pairs: float = math.inf,
    ) -> SparseScores:
        """Return the matches of each indexed row among the later rows."""

        def find_candidates(band: int, members: np.ndarray) -> tuple:
            indices = np.flatnonzero((members[1:] ^ members[:-1]) <= _ROW_BITS)
            entries = members[indices]
            stops = members.searchsorted(entries | _ROW_BITS, "right")
            return (entries & _ROW_BITS).view(np.int64), indices + 1, stops

        return self._join(self._sets, find_candidates, n_jobs, components, max_pairs)

    def _hash_rows(self, matrix: Any, n_jobs: int | None) -> tuple[tuple, np.ndarray]:
        n_bands, band_size = choose_bands(self.threshold)
        n_hashes = math.ceil(n_bands * band_size / 32) * 32  # the SIMD loop has no remainder
        multipliers = np.random.default_rng(0).integers(2**32, size=n_hashes, dtype="u4") | 1
        offsets, elements = matrix.indptr.astype(np.int64), as_read_only(matrix.indices)
        bitmaps, keys = np.empty(matrix.shape[0], "u8"), np.empty((n_bands, matrix.shape[0]), "u8")

        def hash_block(start: int, stop: int) -> None:
            block = offsets[start : stop + 1], elements, bitmaps[start:stop]
            block_keys = np.empty((n_bands, stop - start), "u8")
            kernels.hash_rows(block, multipliers, band_size, np.empty_like(multipliers), block_keys)
            keys[:, start:stop] = block_keys

        map_blocks(hash_block, len(bitmaps), _ROWS_PER_BLOCK, n_jobs)
        return (offsets, elements, bitmaps), keys

    def _join(
        self,
        sets: tuple,
        find_candidates: Callable,
        n_jobs: int | None,
        components: Components,
        max_pairs: float,
    ) -> SparseScores:
        def verify_band(band: int) -> list[tuple[np.ndarray, np.ndarray]]:
            members = self._buckets[band]
            candidates, start, parts = (*find_candidates(band, members), members), 0, []
            capacity, n_pairs = len(members) + _MATCHES_PER_CALL, 0
            out = np.empty(capacity, np.int64), np.empty(capacity)
            forest = components.make_forest(len(members))
            while start < len(candidates[0]):
                start, size = kernels.verify_candidates(
                    sets, self._sets, candidates, start, self.threshold, forest, out
                )
                parts.append((out[0][:size].copy(), out[1][:size].copy()))
                check_pair_count(n_pairs := n_pairs + size, max_pairs)
            return parts

        # A pair is found in many bands, so duplicates are removed after each one to limit memory.
        pairs, scores = np.empty(0, np.int64), np.empty(0)
        for parts in map_threads(verify_band, range(len(self._buckets)), n_jobs):
            pairs, scores = map(np.concatenate, zip((pairs, scores), *parts, strict=True))
            pairs, first_indices = np.unique(pairs, return_index=True)
            scores = scores[first_indices]
            check_pair_count(len(pairs), max_pairs)
        offsets = compute_offsets(np.bincount(pairs >> 32, minlength=len(sets[2])))
        return SparseScores(offsets, pairs & (2**32 - 1), scores)
