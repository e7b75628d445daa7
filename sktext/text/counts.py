"""The frequency of each term in each row."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..utils.arrays import (
    CSRArrays,
    batch_rows,
    compute_offsets,
    concatenate_and_clear,
    gather_rows,
)
from ..utils.immutable import Immutable
from ..utils.parallel import map_threads, partition_rows
from . import _token_kernels as kernels
from ._token_kernels import COUNT_BITS
from .dispatch import compile_once
from .tokens import TokenBatch, TokenSequences, TokenSequencesBuilder

_BLOCK_ENTRIES = 2**17

_count_terms = compile_once(kernels.count_terms)
_pack_entries = compile_once(kernels.pack_entries)


class TermVectors(Immutable):
    """The distinct `terms` of each row, in order of first appearance, and a value for each.

    The `values` are int32 counts, unless they were replaced by weights.
    """

    terms: TokenSequences
    values: np.ndarray

    def __init__(self, terms: TokenSequences, values: np.ndarray) -> None:
        self._set(terms=terms, values=values)

    def __len__(self) -> int:
        return len(self.terms)

    @staticmethod
    def from_tokens(tokens: TokenSequences, n_jobs: int | None = None) -> TermVectors:
        partitions = partition_rows(tokens.offsets, n_jobs)
        counters = np.zeros((len(partitions), len(tokens.vocabulary)), np.int32)
        offsets, terms, counts = _count_rows(tokens.ids, tokens.offsets, partitions, counters)
        return TermVectors(TokenSequences(terms, offsets, tokens.vocabulary), counts)

    @staticmethod
    def from_batches(batches: Iterable[TokenBatch]) -> TermVectors:
        """Count each batch as it arrives, so that repeated terms take no memory."""
        builder, counts, counters = TokenSequencesBuilder(), [], np.empty(0, np.int32)
        for spans, offsets in batches:
            ids = builder.vocabulary.add(spans)
            if len(counters) < len(builder.vocabulary):
                counters = np.zeros(2 * len(builder.vocabulary), np.int32)
            rows = _count_rows(ids, offsets, [(0, len(offsets) - 1)], counters[None])
            builder.append(rows.indices, rows.offsets)
            counts.append(rows.values)
        return TermVectors(builder.build(), concatenate_and_clear(counts))

    @staticmethod
    def concatenate(parts: Iterable[TermVectors]) -> TermVectors:
        values = []

        def extract_terms(part: TermVectors) -> TokenSequences:
            values.append(part.values)
            return part.terms

        terms = TokenSequences.concatenate(map(extract_terms, parts))
        return TermVectors(
            terms, np.concatenate(values) if len(values) > 1 else concatenate_and_clear(values)
        )

    def take(self, rows: np.ndarray) -> TermVectors:
        indices, _ = gather_rows(self.terms.offsets, rows)
        return TermVectors(self.terms.take(rows), self.values[indices])

    def row_sums(self) -> np.ndarray:
        starts, has_terms = self.terms.offsets[:-1], self.terms.lengths > 0
        sums = np.zeros((len(self), *self.values.shape[1:]), np.result_type(self.values, np.int64))
        sums[has_terms] = np.add.reduceat(self.values, starts[has_terms], dtype=sums.dtype)
        return sums

    def compute_frequencies(self, n_jobs: int | None = None) -> np.ndarray:
        """Return the document frequency and the total count of each term, as two columns."""

        def count_partition(rows: tuple[int, int]) -> np.ndarray:
            part = slice(*self.terms.offsets[list(rows)])
            frequencies = np.zeros((len(self.terms.vocabulary), 2), np.int64)
            kernels.add_frequencies(self.terms.ids[part], self.values[part], frequencies)
            return frequencies

        partitions = partition_rows(self.terms.offsets, n_jobs)
        total, *others = map_threads(count_partition, partitions, n_jobs)
        for other in others:
            total += other
        return total

    def to_csr(
        self, columns: np.ndarray, n_columns: int, dtype: Any = np.int32, n_jobs: int | None = None
    ) -> CSRArrays:
        """Return sorted rows of counts. Term ``i`` has the unique column ``columns[i]``, or -1."""
        columns = np.ascontiguousarray(columns, np.int32)
        counts = np.ascontiguousarray(self.values, np.int32)
        terms, offsets, column_bits = self.terms.ids, self.terms.offsets, n_columns.bit_length()
        row_shift, row_lengths = COUNT_BITS + column_bits, np.empty(len(self), np.int64)
        indices, values = np.empty(len(terms), np.int32), np.empty(len(terms), dtype)

        def sort_block(rows: tuple[int, int]) -> tuple[int, int]:
            """Write the entries at the block's offset in `terms`. Return that and their number."""
            first, last = rows
            start = int(offsets[first])
            entries = np.empty(offsets[last] - start, np.int64)
            block = (terms, counts, offsets[first : last + 1])
            size = _pack_entries(block, columns, row_shift, entries, row_lengths[first:last])
            entries = entries[:size]
            entries.sort()
            values[start : start + size] = entries & ((1 << COUNT_BITS) - 1)
            entries >>= COUNT_BITS
            indices[start : start + size] = entries & ((1 << column_bits) - 1)
            return start, size

        blocks = batch_rows(offsets, _BLOCK_ENTRIES, max_rows=1 << (63 - row_shift))
        _compact_blocks(map_threads(sort_block, blocks, n_jobs), indices, values)
        return CSRArrays(compute_offsets(row_lengths), indices, values)


def _count_rows(
    ids: np.ndarray, offsets: np.ndarray, partitions: list[tuple[int, int]], counters: np.ndarray
) -> CSRArrays:
    """Count each range of rows in `partitions` on a thread, with its row of `counters`."""
    n_tokens = offsets[-1] - offsets[0]
    terms, counts = np.empty(n_tokens, np.int32), np.empty(n_tokens, np.int32)
    new_offsets = [np.empty(last - first + 1, np.int64) for first, last in partitions]

    def count_partition(i: int) -> tuple[int, int]:
        rows = offsets[partitions[i][0] : partitions[i][1] + 1]
        start = rows.item(0) - offsets.item(0)
        out = terms[start:], counts[start:], new_offsets[i]
        return start, _count_terms(ids, rows, counters[i], *out)

    blocks = map_threads(count_partition, range(len(partitions)), len(partitions))
    _compact_blocks(blocks, terms, counts)
    if len(partitions) == 1:
        return CSRArrays(new_offsets[0], terms, counts)
    return CSRArrays(
        compute_offsets(np.concatenate(list(map(np.diff, new_offsets)))), terms, counts
    )


def _compact_blocks(blocks: Iterable[tuple[int, int]], *arrays: np.ndarray) -> None:
    """Keep each (start, size) block of `arrays`, in place. Later blocks may still be running."""
    total = 0
    for start, size in blocks:
        for array in arrays if start > total else ():
            array[total : total + size] = array[start : start + size]
        total += size
    for array in arrays:
        array.resize(total, refcheck=False)
