"""Bytes that are verified page by page, so that a mapped file is read only where it is used."""

from functools import cached_property
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from .immutable import Immutable
from .records import Fields, require_array

_PAGE_SHIFT = 15


class DeferredArray(np.ndarray):
    """Marks an array in a record whose owner verifies it, so that a mapped load skips it."""


class PagedBytes(Immutable):
    """Call `verify` on a range of `data` before reading it.

    `checksums` is None unless the bytes came from a file.
    """

    data: np.ndarray
    checksums: np.ndarray | None

    def __init__(self, data: np.ndarray, checksums: np.ndarray | None = None) -> None:
        self._set(data=data, checksums=checksums)

    def verify(self, starts: np.ndarray, stops: np.ndarray) -> None:
        """Raise `ValueError` if a byte in any of the nonempty ranges is corrupt."""
        if self.checksums is None:
            return
        size = len(self.checksums) + 1
        depths = np.bincount(starts >> _PAGE_SHIFT, minlength=size)
        depths -= np.bincount(((stops - 1) >> _PAGE_SHIFT) + 1, minlength=size)
        for page in np.flatnonzero((depths.cumsum()[:-1] > 0) & ~self._is_verified).tolist():
            if self._hash_page(page) != self.checksums[page]:
                raise make_corruption_error()
            self._is_verified[page] = True

    def to_fields(self) -> Fields:
        self.verify(np.array([0]), np.array([len(self.data)]))
        pages = range(_count_pages(self.data))
        checksums = np.fromiter(map(self._hash_page, pages), np.uint64)
        return {"data": self.data.view(DeferredArray), "checksums": checksums}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        data = require_array(np.asarray(fields["data"]), "u1", None)
        return cls(data, require_array(fields["checksums"], "u8", _count_pages(data)))

    def _hash_page(self, page: int) -> int:
        return xxh3_64_intdigest(self.data[page << _PAGE_SHIFT : (page + 1) << _PAGE_SHIFT].data)

    @cached_property
    def _is_verified(self) -> np.ndarray:
        return np.zeros(_count_pages(self.data), bool)


def make_corruption_error() -> ValueError:
    return ValueError(
        "The file that this index was loaded from is corrupt: its bytes have changed since it was "
        "saved. Copy it again, or restore it from a backup."
    )


def _count_pages(data: np.ndarray) -> int:
    return -(-len(data) >> _PAGE_SHIFT)
