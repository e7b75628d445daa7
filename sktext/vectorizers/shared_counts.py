"""The n-gram counts of a corpus, from which each of its slices selects its rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..text.counts import TermVectors
from ..text.dispatch import compile_once
from ..text.statistics import TermStatistics
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays, invert_index_map
from . import _count_kernels as kernels

_add_row_frequencies = compile_once(kernels.add_row_frequencies)
_select_entries = compile_once(kernels.select_entries)


class SharedCounts(NamedTuple):
    """Some `rows` of a `matrix` of counts, with the methods of `TermVectors` that vectorizers use.

    `vocabulary` and each row are sorted, as the columns of a vectorizer are. The vocabulary also
    has the terms of the other rows, whose frequencies are 0.
    """

    vocabulary: Vocabulary
    matrix: CSRArrays
    lengths: np.ndarray
    rows: np.ndarray

    @classmethod
    def from_term_vectors(cls, vectors: TermVectors, n_jobs: int | None) -> Self:
        order = vectors.terms.vocabulary.argsort()
        matrix = vectors.to_csr(invert_index_map(order, len(order)), len(order), np.int32, n_jobs)
        vocabulary = vectors.terms.vocabulary.take(order)
        return cls(vocabulary, matrix, vectors.row_sums(), np.arange(len(vectors)))

    def row_sums(self) -> np.ndarray:
        return self.lengths[self.rows]

    def compute_statistics(self) -> TermStatistics:
        frequencies = np.zeros((len(self.vocabulary), 2), np.int64)
        _add_row_frequencies(tuple(self.matrix), self.rows, frequencies)
        n_tokens = int(self.row_sums().sum())
        return TermStatistics(self.vocabulary, frequencies, len(self.rows), n_tokens)

    def to_csr(self, columns: np.ndarray, n_columns: int, dtype: Any, n_jobs: Any) -> CSRArrays:
        """Return sorted rows of counts. The `columns` of the terms are ascending, or -1."""
        capacity = self.matrix.row_lengths[self.rows].sum()
        offsets = np.empty(len(self.rows) + 1, np.int64)
        indices, counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
        _select_entries(tuple(self.matrix), self.rows, columns, (offsets, indices, counts))
        indices.resize(offsets[-1], refcheck=False)
        return CSRArrays(offsets, indices, counts[: offsets[-1]].astype(dtype))


type RowCounts = TermVectors | SharedCounts
