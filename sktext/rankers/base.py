"""The public base class of rankers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from ..index.filters import make_mask
from ..index.scores import SparseScores
from ..text.mixins import SparseTransformerMixin, TextInputMixin
from ..text.rows import as_rows
from ..utils.arrays import CSRArrays, compute_offsets
from ..utils.parallel import map_blocks
from ..utils.records import Fields, StoredEstimatorMixin
from ..utils.snapshot import reads_snapshot
from ..utils.validation import check_integer, check_number, is_integer
from .graph import compute_relative_distances, make_neighbors_graph
from .indexing import IndexingMixin
from .inputs import (
    as_batch,
    as_text_column,
    count_rows,
    is_table,
    iter_batches,
    materialize_iterator,
    take_rows,
)
from .results import Explanation, Hits, Ranking

_BATCH_SCORES = 2**22  # dense scores in memory at once
_SCORE_TOLERANCE = 1e-6  # the float32 cosine of equal vectors can be below 1
_THRESHOLD_BATCH_SIZE = 2**12  # queries


def _implements(method: str) -> Callable[[Any], bool]:
    return lambda ranker: hasattr(ranker, method)


class BaseRanker(TextInputMixin, IndexingMixin, SparseTransformerMixin, BaseEstimator):
    """Base class for estimators that index documents in `fit` and rank them for queries.

    A subclass implements `build_index` and `score_documents`. This class adds ids, metadata,
    filters, updates, batching, thread safety, `search`, `similarity` and `transform`. Optional
    methods enable more: ``explain_document(query, index)`` enables `explain`,
    ``score_text_pairs(texts1, texts2)`` enables `score_pairs`, and ``compute_distances(scores)``
    replaces the distances of `transform`.

    A ranker has no ``score``, because GridSearchCV would index the queries. Tune it inside
    `Retrieval` or `PairSimilarity`, or before a classifier.

    Attributes
    ----------
    no_match_score : float, default=-inf
        The value of `score_documents` for a document that does not match.
    n_neighbors : int, default=5
        The number of neighbors in `transform`. A subclass can make it a parameter.

    See Also
    --------
    sktext.testing.check_ranker : Check a subclass against this interface.
    """

    no_match_score = -np.inf
    n_neighbors = 5
    graph_distance = "relative"

    @abstractmethod
    def score_documents(self, queries: Any) -> np.ndarray:
        """Score all documents. This must not modify the ranker.

        Parameters
        ----------
        queries : sequence
            The result of `encode_queries`, or a slice of it.

        Returns
        -------
        scores : ndarray of shape (n_queries, n_documents)
            Higher is more similar, and `no_match_score` excludes a document from searches.
        """

    def encode_queries(self, X: Any) -> Any:
        """Convert queries to the form that the scoring methods take.

        Parameters
        ----------
        X : iterable of queries

        Returns
        -------
        queries : sequence
            A list of the texts by default. The default scoring methods need ``len`` and slicing.
        """
        return as_text_column(X if is_table(X) and not isinstance(X, Mapping) else as_rows(X))

    def search_top_k(self, queries: Any, k: int, mask: np.ndarray | None) -> CSRArrays:
        """Find the top `k` matches. Override this to avoid scoring every document.

        Parameters
        ----------
        queries : sequence
            The result of `encode_queries`.
        k : int
        mask : boolean ndarray of shape (n_documents,) or None
            The documents that may be returned.

        Returns
        -------
        offsets, indices, scores : ndarray
            The matches of query ``i`` are at ``offsets[i]:offsets[i + 1]``, in descending order of
            score, and then in ascending order of index.
        """

        def search_batch(start: int, stop: int) -> SparseScores:
            scores = self._score_checked(queries[start:stop])
            is_match = scores != self.no_match_score
            return SparseScores.from_dense(
                scores, is_match if mask is None else is_match & mask
            ).select_top_k(k)

        return SparseScores.concatenate(self._map_batches(search_batch, queries))

    def score_candidates(self, queries: Any, candidates: CSRArrays) -> np.ndarray:
        """Score selected documents. Override this to avoid scoring every document.

        Parameters
        ----------
        queries : sequence
            The result of `encode_queries`.
        candidates : named tuple
            ``indices[offsets[i]:offsets[i + 1]]`` are the documents of query ``i``.

        Returns
        -------
        scores : ndarray of shape (n_candidates,)
            Equal to the corresponding values of `score_documents`.
        """
        rows, scores = candidates.row_indices, np.empty(len(candidates.indices))

        def score_batch(start: int, stop: int) -> None:
            entries = slice(candidates.offsets[start], candidates.offsets[stop])
            batch = self._score_checked(queries[start:stop])
            scores[entries] = batch[rows[entries] - start, candidates.indices[entries]]

        self._map_batches(score_batch, queries)
        return scores

    def search_threshold(
        self, queries: Any, min_score: float, mask: np.ndarray | None
    ) -> CSRArrays | None:
        """Find all matches that score at least `min_score`.

        Parameters
        ----------
        queries, mask
            As in `search_top_k`.
        min_score : float

        Returns
        -------
        offsets, indices, scores : ndarray
            As in `search_top_k`. The default is None, which repeats that with an increasing `k`.
        """
        return None

    def compute_score_bounds(self, queries: Any) -> np.ndarray:
        """Return the highest score that each query allows, by which fusion scales scores.

        Parameters
        ----------
        queries : sequence
            The result of `encode_queries`.

        Returns
        -------
        bounds : ndarray of shape (n_queries,)
            The default is the score of the top hit.
        """
        hits, bounds = SparseScores(*self.search_top_k(queries, 1, None)), np.ones(len(queries))
        bounds[hits.row_indices] = hits.scores
        return bounds

    @reads_snapshot
    def search(
        self,
        queries: Any,
        k: int | None = 10,
        *,
        within: Any = None,
        where: Any = None,
        min_score: float | None = None,
    ) -> Any:
        """Find the top `k` documents for each query.

        Only matches are returned, so there may be fewer. Ties keep the order of the documents.
        Filters apply during the search, and statistics such as idf remain those of all documents.

        Parameters
        ----------
        queries : str or iterable of texts
        k : int or None, default=10
            None returns every match that reaches `min_score`.
        within : collection of ids or boolean mask, default=None
            Search only these documents. A pandas mask is aligned by id. A mask whose alignment is
            ambiguous raises `ValueError`.
        where : dict, default=None
            Search only the documents whose metadata meets every condition: a value, a list of
            values, or ``slice(start, stop)``, which includes `start` and excludes `stop`.
        min_score : float, default=None
            Return no hit with a lower score, up to a relative rounding error of 1e-6.

        Returns
        -------
        hits : Hits, or Ranking if `queries` is a string
        """
        documents, batch = self._get_documents(), as_batch(queries)
        if k is not None:
            k = check_integer("k", k, 1)
        elif min_score is None:
            raise ValueError(
                "k=None returns every match at or above min_score, so set min_score too."
            )
        if min_score is not None:
            min_score = check_number("min_score", min_score, -np.inf)
            min_score -= _SCORE_TOLERANCE * abs(min_score)
        mask = None if within is None else make_mask(within, documents)
        if where is not None and documents.history.n_added:
            mask = (
                documents.evaluate_filter(where)
                if mask is None
                else mask & documents.evaluate_filter(where)
            )
        offsets, indices, scores = self._search(batch, k, min_score, mask)
        ids, metadata = documents.get_ids(indices), documents.get_metadata(indices)
        if isinstance(queries, str):
            return Ranking(indices, ids, scores, metadata)
        return Hits(
            offsets, indices, ids, scores, k or int(np.diff(offsets).max(initial=1)), metadata
        )

    @reads_snapshot
    def similarity(self, queries: Any) -> np.ndarray:
        """Score all documents. Higher is more similar, so the result is not a distance.

        Parameters
        ----------
        queries : str or iterable of texts

        Returns
        -------
        scores : ndarray of shape (n_queries, n_documents)
        """
        if not self.n_documents_:
            return np.empty((_count_queries(as_batch(queries)), 0))
        return self.score_documents(self.encode_queries(as_batch(queries)))

    @available_if(_implements("score_text_pairs"))
    @reads_snapshot
    def score_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        """Score pairs of texts, row by row.

        Parameters
        ----------
        texts1, texts2 : str or iterable of texts
            The queries, and the documents, which need not be in the index.

        Returns
        -------
        scores : ndarray of shape (n_pairs,)
        """
        if not self._get_documents().history.n_added:
            raise NotFittedError(
                "score_pairs needs the statistics of an index. Add documents first."
            )
        return self.score_text_pairs(as_batch(texts1), as_batch(texts2))

    @available_if(_implements("explain_document"))
    @reads_snapshot
    def explain(self, query: Any, index: Any = None, *, id: Any = None) -> Explanation:
        """Decompose the score of one document for one query.

        Parameters
        ----------
        query : text
        index : int or id
            The index of the document, as in `Ranking.indices`. A value of another type is an id.
        id : id, default=None
            The id of the document, instead of `index`. An integer id needs this keyword.

        Returns
        -------
        explanation : Explanation
        """
        documents = self._get_documents()
        if (index is None) == (id is None):
            raise ValueError(
                "explain takes either the index of a document or its id=..., not both or neither."
            )
        if not is_integer(index):
            index = documents.resolve_ids([id if index is None else index], "id")[0]
        if not 0 <= index < len(documents):
            raise ValueError(
                f"index must be from 0 to {len(documents) - 1}; got {index!r}. Take it from a "
                f"ranking's indices, or pass an id as id={index!r}."
            )
        encoded = self.encode_queries(query if getattr(query, "shape", ()) else [query])
        if len(encoded) != 1:
            raise ValueError(f"explain takes one query, but got {len(encoded)}.")
        return self.explain_document(encoded, int(index))

    @reads_snapshot
    def transform(self, X: Any) -> Any:
        """Compute the graph of distances to the nearest documents, for ``metric="precomputed"``.

        Parameters
        ----------
        X : iterable of texts

        Returns
        -------
        graph : sparse matrix of shape (n_queries, n_documents)
            As in ``KNeighborsTransformer``, each row has ``n_neighbors + 1`` entries, nearest
            first. A row with fewer matches is padded, at the distance of a score of 0.
        """
        n_documents = self.n_documents_
        k = min(check_integer("n_neighbors", self.n_neighbors, 1) + 1, n_documents)
        X = self._materialize_queries(X) if k else X
        hits = SparseScores(*self._search(X, max(k, 1), None, None))
        distances, padding = self._compute_graph_distances(X, hits) if k else (hits.values, 0.0)
        return make_neighbors_graph(hits._replace(values=distances), padding, k, n_documents)

    def fit_transform(self, X: Any, y: Any = None, *, ids: Any = None, metadata: Any = None) -> Any:
        """Index documents, and compute the graph of their nearest neighbors.

        Parameters
        ----------
        X, y, ids, metadata
            As in `fit`.

        Returns
        -------
        graph : sparse matrix of shape (n_documents, n_documents)
        """
        X = self._materialize(X)
        options = {} if metadata is None else {"metadata": metadata}  # an override may not take it
        return self.fit(X, y, ids=ids, **options).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the graph.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        names : ndarray of shape (n_documents,)
        """
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.n_documents_)], dtype=object)

    def _compute_graph_distances(self, X: Any, hits: SparseScores) -> tuple[np.ndarray, float]:
        """Return the distance of each hit of the queries `X`, and that of the padding."""
        scores = np.append(hits.scores, 0)
        if hasattr(self, "compute_distances"):
            distances = self.compute_distances(scores)
        elif self.graph_distance == "inverse":
            distances = (1 - np.minimum(scores, 0)) / np.maximum(scores, 1e-9)
        else:
            self_scores = self._compute_self_scores(X)[hits.row_indices]
            distances = compute_relative_distances(scores, np.append(self_scores, 0))
        return distances[:-1], distances[-1]

    def _compute_self_scores(self, X: Any) -> np.ndarray:
        """Return the score that each query would give its own text."""
        if hasattr(self, "score_text_pairs"):
            return self.score_text_pairs(X, X)
        return self.compute_score_bounds(self.encode_queries(X))

    def _search(self, X: Any, k: int | None, min_score: Any, mask: np.ndarray | None) -> CSRArrays:
        if not (n_documents := len(self._documents)):
            return SparseScores.concatenate([])._replace(
                offsets=np.zeros(_count_queries(X) + 1, np.int64)
            )
        if k is None:
            batches = iter_batches(self._as_query_rows(X), _THRESHOLD_BATCH_SIZE)
            return SparseScores.concatenate(
                [self._search_all(batch, min_score, mask) for batch in batches]
            )
        hits = self.search_top_k(self.encode_queries(X), min(k, n_documents), mask)
        return (
            hits if min_score is None else SparseScores(*hits).filter_entries(hits[2] >= min_score)
        )

    def _parses_queries(self) -> bool:
        """Return whether this ranker, or one of its members, reads operators in queries."""
        return False

    def _list_constrained_queries(self, queries: Any) -> list:
        """Return the `ConstrainedQueries` within the result of `encode_queries`."""
        return []

    def _as_query_rows(self, X: Any) -> Any:
        """Return the queries in a container that can be indexed by row."""
        return as_text_column(X)

    def _search_all(self, X: Any, min_score: float, mask: np.ndarray | None) -> SparseScores:
        queries = self.encode_queries(X)
        if (hits := self.search_threshold(queries, min_score, mask)) is not None:
            return SparseScores(*hits)
        # Only the queries whose top k all reach min_score are searched again.
        parts, rows, k, n_queries = (
            [],
            np.arange(len(queries)),
            min(16, self.n_documents_),
            len(queries),
        )
        while True:
            top = SparseScores(*self.search_top_k(queries, k, mask))
            top = top.filter_entries(top.scores >= min_score)
            is_pending = (top.row_lengths == k) & (k < self.n_documents_)
            top, lengths = (
                top.filter_entries(~is_pending[top.row_indices]),
                np.zeros(n_queries, int),
            )
            lengths[rows] = top.row_lengths
            parts.append(top._replace(offsets=compute_offsets(lengths)))
            if not len(rows := rows[is_pending]):
                return SparseScores.concatenate_columns(parts)
            queries, k = self.encode_queries(take_rows(X, rows)), min(8 * k, self.n_documents_)

    def _materialize(self, X: Any) -> Any:
        """Return `X` in a form that can be read twice. A subclass may tokenize it."""
        return materialize_iterator(X)

    def _materialize_queries(self, X: Any) -> Any:
        """As `_materialize`, for the queries of a fitted ranker."""
        return materialize_iterator(X)

    def _map_batches[R](self, function: Callable[[int, int], R], queries: Any) -> list[R]:
        return map_blocks(function, len(queries), _BATCH_SCORES // (self.n_documents_ + 1) + 1, 1)

    def _score_checked(self, queries: Any) -> np.ndarray:
        scores = np.asarray(self.score_documents(queries), np.float64)
        if scores.shape != (shape := (len(queries), self.n_documents_)) or np.isnan(scores).any():
            raise ValueError(
                f"{type(self).__name__}.score_documents must return an array of shape {shape} "
                f"without NaN; got shape {scores.shape} with {np.isnan(scores).sum()} NaN."
            )
        return scores


class StoredRankerMixin(StoredEstimatorMixin):
    """Stores a ranker. Its `_get_fitted_fields` is not called before the index is built."""

    def to_record(self: Any) -> Fields:
        """:meta private:"""
        if self.__sklearn_is_fitted__() and not self._is_built():
            return {"parameters": self.get_params(deep=False), "fitted": None, "is_empty": True}
        return super().to_record()

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """:meta private:"""
        ranker: Any = super().from_record(fields)
        ranker._record_parameters()
        return ranker.fit([]) if fields.get("is_empty") else ranker


def _count_queries(X: Any) -> int:
    return sum(1 for _ in X) if (n_queries := count_rows(X)) is None else n_queries
