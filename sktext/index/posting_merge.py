"""An external merge of posting lists, whose inputs need not fit in memory beside its output."""

import threading
from collections.abc import Callable
from typing import IO, NamedTuple

import numpy as np

from ..text.dispatch import compile_once
from ..utils.arrays import batch_rows, compute_offsets
from ..utils.paged import PagedBytes, make_corruption_error
from ..utils.parallel import map_threads
from . import _postings_kernels as kernels
from .posting_lists import PADDING, DecodedLists, EncodedLists, PostingLists

_BATCH_SIZE = 2**19  # postings and positions, which stay in the processor's cache
_ROW_BYTES = 16  # in a run's table: the byte offset and the document frequency of a term

_copy_lists = compile_once(kernels.copy_lists)


class _Run(NamedTuple):
    """An input, sorted by its `merged_ids`. Its table and then its lists are at `file_offset`."""

    file_offset: int
    merged_ids: np.ndarray
    lengths: np.ndarray
    mask: np.ndarray


class ListMerger:
    """Concatenates the documents of the added lists, and keeps those in `file` meanwhile."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._file_lock, self._has_positions = file, threading.Lock(), False
        self._runs: list[_Run] = []
        self._counts = np.zeros((0, 2), np.int64)  # postings and positions of each merged term

    def add_lists(self, lists: PostingLists, mask: np.ndarray, assign_ids: Callable) -> None:
        """Add the documents in `mask`. `assign_ids` maps the ids of their terms to merged ids."""
        counts = lists.count_entries(np.arange(len(lists.byte_offsets) - 1), mask)
        term_ids = np.flatnonzero(counts[:, 0])
        merged_ids = assign_ids(term_ids)
        if (n_new := merged_ids.max(initial=-1) + 1 - len(self._counts)) > 0:
            self._counts = np.pad(self._counts, ((0, n_new), (0, 0)))
        for total, added in zip(self._counts.T, counts.T, strict=True):
            total[merged_ids] += added[term_ids]  # much faster than indexing rows
        order = merged_ids.argsort()
        if not np.diff(merged_ids[order]).all():  # `load` does not check that terms are distinct
            raise make_corruption_error()
        lists.verify(term_ids := term_ids[order])
        offsets = compute_offsets(np.diff(lists.byte_offsets)[term_ids])
        data = np.zeros(offsets[-1] + PADDING, np.uint8)
        _copy_lists(lists.arrays, term_ids, data)
        lengths = lists.lengths.astype(np.min_scalar_type(lists.lengths.max(initial=0)))
        self._runs.append(_Run(self._file.tell(), merged_ids[order], lengths, mask))
        self._has_positions = lists.has_positions
        frequencies = np.append(lists.document_frequencies[term_ids], 0)
        self._file.write(np.column_stack((offsets, frequencies)).data)
        self._file.write(data.data)

    def build(self, n_jobs: int | None) -> PostingLists:
        """Merge consecutive ranges of terms, on `n_jobs` threads."""
        runs, new_rows = self._runs, None
        first_rows = compute_offsets([len(run.lengths) for run in runs]).tolist()
        if any(len(run.mask) for run in runs):
            masks = [run.mask if len(run.mask) else np.ones(len(run.lengths), bool) for run in runs]
            new_rows = compute_offsets(np.concatenate(masks)).astype(np.int32)

        def merge_terms(term_range: tuple[int, int]) -> EncodedLists:
            counts, n_fields = self._counts[slice(*term_range)], runs[0].lengths.shape[1]
            merged, cursors = DecodedLists.allocate(counts, n_fields)
            for run, first_row in zip(runs, first_rows, strict=False):
                start, stop = run.merged_ids.searchsorted(np.array(term_range, np.int32)).tolist()
                run_cursors = cursors.take(terms := run.merged_ids[start:stop] - term_range[0], 0)
                lists = self._read_lists(run, start, stop)
                lists.decode_into(merged, run_cursors, np.arange(len(terms)), run.mask, first_row)
                cursors[terms] = run_cursors
            if new_rows is not None:
                merged.entries[:, 0] = new_rows[merged.entries[:, 0]]
            return merged.encode()

        batch_size = _BATCH_SIZE * (1 + len(runs) // 48)  # each batch visits every run
        term_ranges = batch_rows(compute_offsets(self._counts.sum(axis=1)), batch_size)
        lengths = [run.lengths[run.mask] if len(run.mask) else run.lengths for run in runs]
        parts = map_threads(merge_terms, term_ranges, n_jobs)
        return PostingLists(parts, np.concatenate(lengths, dtype=np.int32), self._has_positions)

    def _read_bytes(self, offset: int, size: int) -> bytes:
        with self._file_lock:
            self._file.seek(offset)
            return self._file.read(size)

    def _read_lists(self, run: _Run, start: int, stop: int) -> PostingLists:
        table = self._read_bytes(
            run.file_offset + _ROW_BYTES * start, _ROW_BYTES * (stop + 1 - start)
        )
        offsets, frequencies = np.frombuffer(table, np.int64).reshape(-1, 2).T
        first = run.file_offset + _ROW_BYTES * (len(run.merged_ids) + 1) + offsets[0]
        data = np.frombuffer(self._read_bytes(first, offsets[-1] - offsets[0] + PADDING), np.uint8)
        return PostingLists._from_fields(
            pages=PagedBytes(data),
            byte_offsets=offsets - offsets[0],
            document_frequencies=frequencies.astype(np.int32),
            lengths=np.empty(run.lengths.shape, np.int32),  # decoding reads only the shape
            has_positions=self._has_positions,
        )
