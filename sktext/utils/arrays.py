"""Ragged arrays: rows of different lengths, stored as flat arrays with offsets."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import get_config


class CSRArrays(NamedTuple):
    """Row ``i`` has the `indices` and `values` at ``offsets[i]:offsets[i + 1]``."""

    offsets: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @property
    def row_lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_indices(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(len(self.offsets) - 1).repeat(self.row_lengths)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Stack the rows of `parts`."""
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))
        _, indices, values = zip(*parts, strict=True)
        offsets = compute_offsets(np.concatenate([part.row_lengths for part in parts]))
        return cls(offsets, np.concatenate(indices), np.concatenate(values))

    def filter_entries(self, mask: np.ndarray) -> Self:
        """Keep the entries where `mask` is true."""
        offsets = compute_offsets(mask)[self.offsets]
        return type(self)(offsets, self.indices[mask], self.values[mask])

    def to_scipy(self, n_columns: int) -> Any:
        """Return a CSR matrix or array, following scikit-learn's ``sparse_interface`` setting."""
        is_array = get_config()["sparse_interface"] == "sparray"
        size = max(len(self.values), len(self.offsets), n_columns)
        dtype = np.int32 if size < 2**31 else np.int64
        arrays = self.values, self.indices.astype(dtype, copy=False), self.offsets.astype(dtype)
        shape = (len(self.offsets) - 1, n_columns)
        return (sparse.csr_array if is_array else sparse.csr_matrix)(arrays, shape=shape)


def compute_offsets(lengths: Any) -> np.ndarray:
    """Return the start of each row in a flat array, followed by the end of the last row."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def gather_rows(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the entries of `rows`, and the offsets of those rows."""
    starts = offsets[rows]
    lengths = offsets[1:][rows] - starts
    new_offsets = compute_offsets(lengths)
    indices = (starts - new_offsets[:-1]).repeat(lengths)
    indices += np.arange(len(indices))
    return indices, new_offsets


def batch_rows(offsets: np.ndarray, n_entries: int, max_rows: int = 2**62) -> list[tuple[int, int]]:
    """Return consecutive (start, stop) row ranges of about `n_entries` entries each."""
    n_rows = len(offsets) - 1
    if offsets[-1] - offsets[0] <= n_entries and n_rows <= max_rows:
        return [(0, n_rows)]
    bounds = offsets.searchsorted(np.arange(offsets[0] + n_entries, offsets[-1], n_entries))
    return list(pairwise(sorted({*range(0, n_rows, max_rows), *bounds.tolist(), n_rows})))


def invert_index_map(indices: np.ndarray, size: int) -> np.ndarray:
    """Return the index in `indices` of each integer in ``range(size)``, or -1."""
    inverse = np.full(size, -1, np.int32)
    inverse[indices] = np.arange(len(indices), dtype=np.int32)
    return inverse


def concatenate_and_clear(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate int32 arrays, releasing each one after it is copied to limit peak memory."""
    if len(parts) == 1:
        return parts.pop()
    result = np.empty(end := sum(map(len, parts)), np.int32)
    while parts:
        part = parts.pop()
        result[end - len(part) : end] = part
        end -= len(part)
    return result


def as_read_only(array: np.ndarray) -> np.ndarray:
    """Return `array` if it is read-only, and otherwise a read-only view."""
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array
