"""Exact top-k sparse dot products, by the search of BM25 with stored impacts."""

from functools import cached_property
from typing import Any

import numpy as np

from ..utils.arrays import CSRArrays
from .posting_lists import DecodedLists, PostingLists
from .scores import SparseScores
from .term_cache import ImpactModel, Queries, TermCache, add_scores


class InvertedLists:
    """`postings` has a row for each term, with ascending int32 documents and float64 impacts.

    Queries have int64 offsets, int32 term ids or -1, and float64 weights.
    """

    def __init__(self, postings: CSRArrays, n_documents: int) -> None:
        self._postings, self._n_documents = postings, n_documents
        self._is_positive = postings.values.min(initial=1) > 0
        self._model = ImpactModel.from_stored(postings.offsets, postings.values)

    def search(self, queries: CSRArrays, rows: slice, k: int, mask: Any) -> SparseScores:
        """Return the top `k` nonzero scores. Terms should be sorted by `argsort_by_weight`."""
        entries = slice(queries.offsets[rows.start], queries.offsets[rows.stop])
        if self._is_positive and queries.values[entries].min(initial=1) > 0:
            block = Queries(queries).get_range(rows.start, rows.stop)
            return self._cache.search(self._model, block, k, mask)
        # Products of either sign have no useful bounds.
        offsets = queries.offsets[rows.start : rows.stop + 1] - entries.start
        selected = CSRArrays(offsets, queries.indices[entries], queries.values[entries])
        left = selected.filter_entries(selected.indices >= 0).to_scipy(self._matrix.shape[0])
        product = left @ self._matrix
        scores = SparseScores(product.indptr.astype(np.int64), product.indices, product.data)
        return (
            scores if mask is None else scores.filter_entries(mask[scores.indices])
        ).select_top_k(k)

    def add_scores(self, queries: tuple, scores: np.ndarray) -> None:
        """Add the scores of each query to its row of `scores`."""
        add_scores(tuple(self._postings), queries, scores)

    def score_pairs(
        self, queries: CSRArrays, rows: np.ndarray, documents: np.ndarray
    ) -> np.ndarray:
        """Return the score of ``documents[i]`` for the query ``rows[i]``."""
        return self._cache.score_pairs(self._model, Queries(queries), rows, documents)

    def get_values(self, term_ids: np.ndarray, document: int) -> np.ndarray:
        """Return the impact of each term in `document`, or 0."""
        return self._cache.find_impacts(self._model, term_ids, document)

    @cached_property
    def _cache(self) -> TermCache:
        decoded = DecodedLists(self._postings.offsets, self._postings.indices[:, None])
        lists = PostingLists(
            [decoded.encode()], np.empty((self._n_documents, 0)), has_positions=False
        )
        return TermCache(lists, self._model)

    @cached_property
    def _matrix(self) -> Any:
        return self._postings.to_scipy(self._n_documents)
