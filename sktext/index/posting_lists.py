"""Compressed posting lists. They depend neither on BM25's parameters nor on other documents."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..text.dispatch import compile_once
from ..utils.arrays import as_read_only, compute_offsets
from ..utils.immutable import Immutable
from ..utils.paged import PagedBytes, make_corruption_error
from . import _postings_kernels as kernels

MAX_DOCUMENTS = 2**31 - 1
NO_MASK, NO_VALUES = as_read_only(np.empty(0, bool)), np.empty(0, np.int32)
PADDING = 8  # bytes after the last list, because kernels read and write whole words

_encode_lists = compile_once(kernels.encode_lists)
_decode_lists = compile_once(kernels.decode_lists)


class EncodedLists(NamedTuple):
    """The compressed lists of consecutive terms, and the size of each."""

    data: np.ndarray
    byte_counts: np.ndarray
    document_frequencies: np.ndarray


class DecodedLists(NamedTuple):
    """Term ``i`` has the rows ``offsets[i]:offsets[i + 1]`` of the int32 `entries`.

    A row is a document and the term's frequency in each field. `positions` is empty, or has the
    ascending positions of each row's occurrences.
    """

    offsets: np.ndarray
    entries: np.ndarray
    positions: np.ndarray = NO_VALUES

    @classmethod
    def allocate(cls, counts: np.ndarray, n_fields: int) -> tuple[Self, np.ndarray]:
        """Return lists for `counts` of postings and positions, and the two cursors of each."""
        offsets, position_offsets = map(compute_offsets, counts.T)
        entries = np.zeros((offsets[-1], 1 + n_fields), np.int32)
        lists = cls(offsets, entries, np.empty(position_offsets[-1], np.int32))
        return lists, np.column_stack((offsets[:-1], position_offsets[:-1]))

    def encode(self) -> EncodedLists:
        frequencies, column = np.diff(self.offsets), np.empty(kernels.BLOCK_SIZE, np.int32)
        n_values = self.entries.size + len(self.positions) + len(self.entries)
        data, byte_counts = np.empty(5 * n_values + PADDING, np.uint8), np.empty_like(frequencies)
        size = _encode_lists(tuple(self), column, data, byte_counts)
        return EncodedLists(data[:size], byte_counts, frequencies)


class PostingLists(Immutable):
    """The compressed list of each term, in the format of `_postings_kernels`."""

    pages: PagedBytes
    byte_offsets: np.ndarray  # int64 (n_terms + 1,)
    document_frequencies: np.ndarray  # int32 (n_terms + 1,), with a 0 for the term id -1
    lengths: np.ndarray  # int32 (n_documents, n_fields)
    has_positions: bool

    def __init__(self, parts: Iterable[EncodedLists], lengths: np.ndarray, has_positions: bool):
        """Concatenate `parts`, which have consecutive ranges of terms."""
        if len(lengths) > MAX_DOCUMENTS:
            raise ValueError(f"An index is limited to {MAX_DOCUMENTS:,} documents. Use several.")
        data, byte_counts, frequencies = bytearray(), [], []
        for part in parts:
            data += part.data.data
            byte_counts.append(part.byte_counts)
            frequencies.append(part.document_frequencies)
            del part  # before the next part is produced
        data += bytes(PADDING)
        self._set(
            pages=PagedBytes(np.frombuffer(data, np.uint8)),
            byte_offsets=compute_offsets(np.concatenate(byte_counts)),
            document_frequencies=np.concatenate([*frequencies, [0]], dtype=np.int32),
            lengths=np.ascontiguousarray(lengths, np.int32),
            has_positions=has_positions,
        )

    @cached_property
    def arrays(self) -> tuple:
        """What kernels take. Call `verify` on a term before they read its list."""
        arrays = self.pages.data, self.byte_offsets, self.document_frequencies, self.lengths
        return *arrays, self.has_positions

    def verify(self, term_ids: np.ndarray) -> None:
        self.pages.verify(self.byte_offsets[term_ids], self.byte_offsets[term_ids + 1])

    def allocate_block(self) -> np.ndarray:
        """Return the work space of `kernels.read_block`."""
        return np.empty((1 + self.lengths.shape[1], kernels.BLOCK_SIZE), np.int64)

    def count_entries(self, term_ids: np.ndarray, mask: np.ndarray = NO_MASK) -> np.ndarray:
        """Return the numbers of postings and of positions of each term, within `mask`."""
        counts = np.zeros((len(term_ids), 2), np.int64)
        if len(mask) or self.has_positions:
            self.decode_into(DecodedLists(NO_VALUES, NO_VALUES[:, None]), counts, term_ids, mask)
        else:
            counts[:, 0] = self.document_frequencies[term_ids]
        return counts

    def decode(self, term_ids: np.ndarray) -> DecodedLists:
        """Return the postings of `term_ids`, without positions."""
        counts = self.document_frequencies[term_ids, None] * np.array([1, 0])
        lists, cursors = DecodedLists.allocate(counts, self.lengths.shape[1])
        self.decode_into(lists, cursors, term_ids)
        return lists

    def decode_into(
        self,
        out: DecodedLists,
        cursors: np.ndarray,
        term_ids: np.ndarray,
        mask: np.ndarray = NO_MASK,
        first_row: int = 0,
    ) -> None:
        """Append to `out` at `cursors`, and advance them. `first_row` is added to documents."""
        self.verify(term_ids := term_ids.astype(np.int32))
        arrays = out.entries, out.positions, self.allocate_block()
        if not _decode_lists(self.arrays, term_ids, mask, first_row, cursors, arrays):
            raise make_corruption_error()
