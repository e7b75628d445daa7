"""The decoded lists of the terms that queries have used, with upper bounds on their impacts."""

import struct
import threading
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.dispatch import compile_once
from ..utils.arrays import CSRArrays, compute_offsets
from ..utils.paged import make_corruption_error
from ..utils.parallel import map_blocks
from . import _search_kernels as search_kernels
from . import _term_cache_kernels as kernels
from ._postings_kernels import BLOCK_SIZE
from ._top_k_kernels import sort_rows
from .posting_lists import NO_MASK, PostingLists
from .scores import SparseScores

NO_CONSTRAINTS = CSRArrays(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int8))

# From this document frequency, a byte for each document takes at most 4x the sparse form's space.
_MIN_DENSITY = 1 / 16
# The cache is cleared when it would exceed this many words for each posting and for each term.
_WORDS_PER_POSTING, _WORDS_PER_TERM = 2, 64
_FIRST_RECORD = 1  # 0 marks a term that is not cached

add_scores = compile_once(kernels.add_scores)
_sort_rows = compile_once(sort_rows)
_decode_impacts = compile_once(kernels.decode_impacts)
_fill_records = compile_once(kernels.fill_records)
_find_frequencies = compile_once(kernels.find_frequencies)
_search_filtered = compile_once(search_kernels.search)
_search_unfiltered = compile_once(search_kernels.search)
_score_candidates = compile_once(search_kernels.score_candidates)
_window_buffers: list[tuple] = []  # reused, because zeroing one takes longer than a search


class ImpactModel(NamedTuple):
    """Defines the impact of each posting: by BM25, or as a stored value."""

    field_parameters: np.ndarray  # a row for each field: weight, b and mean length
    saturation: tuple[float, float, float]  # k1, and delta inside and outside the saturation
    max_impact: float
    stored_offsets: np.ndarray = np.empty(0, np.int64)
    stored_impacts: np.ndarray = np.empty(0)

    @classmethod
    def from_stored(cls, offsets: np.ndarray, impacts: np.ndarray) -> Self:
        max_impact = float(impacts.max(initial=0)) or 1.0
        return cls(np.empty((0, 3)), (0.0, 0.0, 0.0), max_impact, offsets, impacts)


class Queries(NamedTuple):
    """Each query's int32 term ids, or -1, with their weights; and its constraints' operators."""

    rows: CSRArrays
    constraints: CSRArrays = NO_CONSTRAINTS

    def get_range(self, start: int, stop: int) -> tuple[tuple, tuple]:
        """Return consecutive queries as plain tuples, which kernels take."""
        (offsets, term_ids, weights), constraints = self
        if len(constraints[0]) > 1:
            constraints = constraints._replace(offsets=constraints[0][start : stop + 1])
        return (offsets[start : stop + 1], term_ids, weights), tuple(constraints)


class TermCache:
    """Records in the format of `_term_cache_kernels`, for the impacts of `model`. Thread-safe.

    Its methods take the `model` of the exact scores, whose mean lengths may differ slightly.
    Records are only appended, and a full arena is replaced, so a running kernel is never affected.
    """

    def __init__(self, lists: PostingLists, model: ImpactModel) -> None:
        self._lists, self._model = lists, model
        self._lock = threading.Lock()
        self._allocate_arena(0)

    def get_drift(self, model: ImpactModel) -> float:
        """Return the factor by which the ratio of two impacts can differ under `model`."""
        old, new = self._model.field_parameters, model.field_parameters
        if self._model.saturation != model.saturation or (old[:, :2] != new[:, :2]).any():
            return np.inf
        return float(np.maximum(old[:, 2] / new[:, 2], new[:, 2] / old[:, 2]).max()) ** 2

    def search(
        self, model: ImpactModel, queries: tuple, k: int, mask: Any, drift: float = 1.0
    ) -> SparseScores:
        """Return the top `k` within the boolean `mask` or None, for a `Queries.get_range`."""
        rows, constraints = queries
        filters, search = None, _search_unfiltered
        if mask is not None or len(constraints[0]) > 1:
            mask = (NO_MASK if mask is None else np.ascontiguousarray(mask)).view(np.uint8)
            cursors, search = _allocate_cursors(constraints), _search_filtered
            filters = mask, constraints, cursors, np.empty(len(cursors), np.int64)
        offsets, n_queries = rows[0], len(rows[0]) - 1
        hits = np.empty_like(offsets), np.empty(k * n_queries, np.int64), np.empty(k * n_queries)
        table = np.empty((offsets.item(-1) - offsets.item(0), search_kernels.N_COLUMNS), np.int64)
        top = np.empty((2, 5 * k + 64))
        try:
            window_buffers, matches = buffers = _window_buffers.pop()
        except IndexError:
            window_buffers, matches = buffers = _allocate_window_buffers()
        work = window_buffers, table, (top[0], top[1].view(np.int64))
        index = (self._lists.arrays, tuple(model), *self._records, matches)
        if not search(index, rows, filters, (k, drift), work, hits):
            search(self.get_index(model, *queries), rows, filters, (k, drift), work, hits)
        _window_buffers.append(buffers)
        if (n_hits := hits[0].item(-1)) < k * n_queries:
            return SparseScores(hits[0], hits[1][:n_hits].copy(), hits[2][:n_hits].copy())
        return SparseScores(*hits)

    def score_pairs(
        self, model: ImpactModel, queries: Queries, rows: np.ndarray, documents: np.ndarray
    ) -> np.ndarray:
        """Return the score of ``documents[i]`` for the query ``rows[i]``."""
        n_queries, order = len(queries.rows.offsets) - 1, rows.argsort(kind="stable")
        offsets = compute_offsets(np.bincount(rows, minlength=n_queries))
        documents, scores = documents[order].astype(np.int64, copy=False), np.empty(len(rows))

        def score_block(start: int, stop: int) -> None:
            block = queries.get_range(start, stop)
            candidates = offsets[start : stop + 1], documents, scores
            index, cursors = self.get_index(model, *block), _allocate_cursors(block[1])
            _score_candidates(index, *block, cursors, candidates)

        map_blocks(score_block, n_queries, 2**18 * n_queries // (len(rows) + 1) + 1, 1)
        scores[order] = scores.copy()
        return scores

    def find_impacts(self, model: ImpactModel, term_ids: np.ndarray, row: int) -> np.ndarray:
        """Return the impact of each term in the document `row`, or 0."""
        rows = np.arange(len(term_ids))
        queries = Queries(CSRArrays(np.arange(len(rows) + 1), term_ids, np.ones(len(rows))))
        return self.score_pairs(model, queries, rows, np.full(len(rows), row))

    def find_frequencies(self, term_ids: np.ndarray, row: int) -> np.ndarray:
        """Return the frequency of each term in the document `row`. No id may be -1."""
        frequencies = np.zeros(len(term_ids), np.int64)
        index = self.get_index(self._model, ((0, len(term_ids)), term_ids))
        _find_frequencies(index, term_ids, row, frequencies)
        return frequencies

    def get_index(self, model: ImpactModel, *rows: tuple) -> tuple:
        """Cache the terms of each (offsets, term ids) in `rows`; return the kernels' `index`."""
        term_ids = np.concatenate([ids[offsets[0] : offsets[-1]] for offsets, ids, *_ in rows])
        term_ids, records = term_ids[term_ids >= 0], self._records
        if not records[0][term_ids].all():
            with self._lock:
                term_ids = np.unique(term_ids).astype(np.int32, copy=False)
                if n_words := self._append_records(term_ids[self._records[0][term_ids] == 0]):
                    self._allocate_arena(n_words)
                    while n_words := self._append_records(term_ids):
                        self._allocate_arena(n_words)
                records = self._records
        return self._lists.arrays, tuple(model), *records, _allocate_matches()

    def _allocate_arena(self, min_words: int) -> None:
        """Start an empty cache. The system provides its memory only as it is written."""
        frequencies = self._lists.document_frequencies
        capacity = _WORDS_PER_POSTING * frequencies.sum() + _WORDS_PER_TERM * len(frequencies)
        slots = np.zeros(len(frequencies), np.int64)
        self._records = slots, np.zeros(capacity + min_words + _FIRST_RECORD, np.uint32)
        self._n_used = _FIRST_RECORD

    def _append_records(self, term_ids: np.ndarray) -> int:
        """Decode `term_ids` and return 0, or return their size if the arena lacks capacity."""
        (slots, arena), lists = self._records, self._lists
        counts, n_documents = lists.document_frequencies[term_ids].tolist(), len(lists.lengths)
        packed = b"".join([_compute_layout(count, n_documents) for count in counts])
        layouts = np.frombuffer(packed, np.int64).reshape(-1, 6)
        offsets = compute_offsets(layouts[:, 5])
        if self._n_used + offsets[-1] > len(arena):
            return int(offsets[-1])
        lists.verify(term_ids)
        starts, self._n_used = self._n_used + offsets[:-1], self._n_used + offsets[-1]
        records, work = (term_ids, starts, layouts), _allocate_block(lists)
        if not _fill_records(lists.arrays, tuple(self._model), arena, records, work):
            raise make_corruption_error()
        slots[term_ids] = starts
        return 0


def argsort_by_weight(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the stable order that sorts each query's terms by descending weight."""
    order = np.empty(len(weights), np.int64)
    _sort_rows(offsets, weights.astype(np.float64), order)
    return order


def decode_impacts(lists: PostingLists, model: ImpactModel, term_ids: np.ndarray) -> tuple:
    """Return the offsets, documents and BM25 impacts of the int32 `term_ids`, for `add_scores`."""
    lists.verify(term_ids)
    offsets = compute_offsets(lists.document_frequencies[term_ids])
    out = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
    if not _decode_impacts(lists.arrays, tuple(model), term_ids, _allocate_block(lists), out):
        raise make_corruption_error()
    return offsets, *out


@lru_cache(maxsize=2**13)
def _compute_layout(count: int, n_documents: int) -> bytes:
    """Return the first five words of the header of a record and its size, as int64."""
    n_padded, is_dense = (n_documents + 31) & -32, count >= _MIN_DENSITY * n_documents
    # A sparse term's buckets have 2 to 4 postings on average, so one vector usually covers each.
    shift = (4 * (n_documents + 1) // max(count, 1)).bit_length() - 1
    shift = kernels.DENSE_SHIFT if is_dense else min(max(shift, 6), kernels.WINDOW_SHIFT)
    directory = kernels.WINDOW_BOUNDS + n_padded // kernels.WINDOW_SIZE + 1
    blocks = directory + (n_padded >> shift) + 2
    values = blocks + 2 * (count // BLOCK_SIZE + 1)
    size = values + (n_padded // 4 if is_dense else count + kernels.VECTOR_BYTES // 4)
    return struct.pack("6q", count, shift, directory, blocks, values, size)


def _allocate_window_buffers() -> tuple:
    sums, documents, bounds = np.zeros((3, kernels.WINDOW_SIZE + 272), np.uint32)
    return (sums, (documents, bounds)), _allocate_matches()


def _allocate_block(lists: PostingLists) -> tuple:
    values, histogram = np.empty(BLOCK_SIZE, np.int32), np.empty(256, np.int32)
    return lists.allocate_block(), np.empty(BLOCK_SIZE), values, histogram


def _allocate_matches() -> np.ndarray:
    return np.empty((512, 2), np.int64)


def _allocate_cursors(constraints: tuple) -> np.ndarray:
    return np.empty((constraints[0].item(-1) - constraints[0].item(0), 4), np.int64)
