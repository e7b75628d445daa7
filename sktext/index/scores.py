"""The scores of some documents for each query."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..text.dispatch import compile_once
from ..utils.arrays import CSRArrays, compute_offsets
from . import _score_kernels as kernels

_sum_duplicates = compile_once(kernels.sum_duplicates)


class SparseScores(CSRArrays):
    """A row for each query, with document `indices` and their scores as `values`."""

    __slots__ = ()

    @property
    def scores(self) -> np.ndarray:
        return self.values

    @property
    def ranks(self) -> np.ndarray:
        """The index of each entry within its row."""
        return np.arange(len(self.indices)) - self.offsets[:-1].repeat(self.row_lengths)

    @classmethod
    def from_dense(cls, scores: np.ndarray, mask: np.ndarray) -> Self:
        """Return the entries of the matrix `scores` where `mask` is true."""
        return cls(compute_offsets(mask.sum(axis=1)), mask.nonzero()[1], scores[mask])

    @classmethod
    def concatenate_columns(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the entries of each row across `parts`."""
        offsets = sum((part.offsets for part in parts[1:]), parts[0].offsets)
        indices, scores = np.empty(offsets[-1], np.int64), np.empty(offsets[-1])
        starts = offsets[:-1].copy()
        for part in parts:
            lengths = part.row_lengths
            targets = (starts - part.offsets[:-1]).repeat(lengths) + np.arange(len(part.indices))
            indices[targets], scores[targets] = part.indices, part.values
            starts += lengths
        return cls(offsets, indices, scores)

    @classmethod
    def merge_top_k(cls, parts: Sequence[Self], k: int) -> Self:
        """Merge the top `k` results of the same queries on disjoint sets of documents."""
        return parts[0] if len(parts) == 1 else cls.concatenate_columns(parts).select_top_k(k)

    def select_top_k(self, k: int) -> Self:
        """Return the top `k` entries of each row, sorted. The lower index wins a tie."""
        k = min(k, len(self.indices))
        offsets = compute_offsets(np.minimum(self.row_lengths, k))
        top = (offsets, np.empty(offsets[-1], np.int64), np.empty(offsets[-1]))
        kernels.select_top_k(self._as_kernel_arguments(), k, np.empty((2, 2 * k + 16)), top)
        return type(self)(*top)

    def truncate(self, k: int) -> Self:
        """Keep the first `k` entries of each row."""
        return self.filter_entries(self.ranks < k)

    def sum_duplicates(self) -> Self:
        """Sum the entries of each row that have the same index, in order of first appearance."""
        arrays = self._as_kernel_arguments()
        offsets, indices, scores = sums = tuple(map(np.empty_like, arrays))
        n_slots = 2 << int(self.row_lengths.max(initial=0)).bit_length()
        _sum_duplicates(arrays, np.empty(n_slots, np.int64), sums)
        return type(self)(offsets, indices[: offsets[-1]], scores[: offsets[-1]])

    def _as_kernel_arguments(self) -> tuple[np.ndarray, ...]:
        """Return writable arrays of fixed dtypes, so that each kernel is compiled once."""
        return tuple(
            array.astype(dtype, "C", copy=not array.flags.writeable)
            for array, dtype in zip(self, (np.int64, np.int64, np.float64), strict=True)
        )
