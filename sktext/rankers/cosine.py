"""Search by the cosine of any vectors."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..index.cosine import DenseVectors, SparseVectors
from ..index.documents import DocumentTable
from ..index.scores import SparseScores
from ..index.segments import SegmentList, search_segments
from ..index.vector_segments import VectorSegment, join_segments
from ..utils.arrays import CSRArrays
from ..utils.cloning import clone_with_shared
from ..utils.parallel import count_threads
from ..utils.records import Fields, require, require_type
from ..utils.validation import check_number, check_option, import_extra
from .base import BaseRanker, StoredRankerMixin
from .composition import SharedModelMixin, is_fitted_estimator
from .inputs import check_same_length, count_rows, iter_batches
from .results import Explanation
from .unit_vectors import TEXTS_PER_BATCH, VectorBatch, multiply_rows
from .vector_sources import VectorSource


class QueryVectors:
    """Queries that are transformed in batches, so that their vectors need not fit in memory."""

    def __init__(self, source: VectorSource, X: Any) -> None:
        self._source, self._rows = source, source.read_rows(X, is_query=True)

    def __len__(self) -> int:
        return count_rows(self._rows) or 0

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        """Yield the rows of each batch, and its vectors."""
        for i, rows in enumerate(iter_batches(self._rows, TEXTS_PER_BATCH)):
            vectors = (
                self._source.transform(rows, is_query=True) if i else self.first_batch
            ).vectors
            yield slice(i * TEXTS_PER_BATCH, i * TEXTS_PER_BATCH + vectors.shape[0]), vectors

    @cached_property
    def first_batch(self) -> VectorBatch:
        """Cached, because fusion reads the queries several times."""
        return self._source.transform(
            next(iter_batches(self._rows, TEXTS_PER_BATCH)), is_query=True
        )


class CosineRanker(SharedModelMixin, StoredRankerMixin, BaseRanker):
    """Rank documents by the cosine of their vectors with the query's.

    A cosine of 0, as for an empty text or sparse vectors with no common term, is no match. Updates
    use the transformer as it was fitted on the first documents.

    Parameters
    ----------
    transformer : transformer, encoder, str or "precomputed"
        A vectorizer, an embedder, a Pipeline or a FeatureUnion, of which a clone is fitted on the
        documents unless it is a ``FrozenEstimator``. Or any object with ``encode(texts)``, such as
        a ``SentenceTransformer``, whose query and document prompts are used. Or the hub name or
        directory of such a model. With "precomputed", documents and queries are matrices.
    query_transformer : transformer or encoder, default=None
        Replaces `transformer` for queries, and must map them to the same space.
        It is fitted on the documents unless it is fitted already.
    algorithm : {"exact", "approximate"}, default="exact"
        "approximate" takes candidates from faiss, and scores them exactly. It needs dense vectors
        and the extra ``approximate``.
    recall : float, default=0.95
        For "approximate": the fraction of the top 10 to find, calibrated on the documents.
    unseen_terms : {"count", "ignore"}, default="count"
        Whether terms that a sktext vectorizer did not see in `fit` count in the cosine, as its
        rarest terms do. They never do if its vocabulary is fixed or pruned.
    n_neighbors : int, default=5
        The number of neighbors in each row of `transform`, at the distance ``1 - cosine``.
    n_jobs : int, default=None
        Number of threads that search.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    transformer_ : transformer, encoder or "precomputed"
        The fitted clone.

    See Also
    --------
    FusionRanker : Hybrid search with BM25.
    Deduplicator : Clusters of texts above a cosine threshold.

    References
    ----------
    Salton, Wong and Yang (1975). A vector space model for automatic indexing.

    Examples
    --------
    >>> ranker = CosineRanker("precomputed").fit([[1, 0], [3, 4]], ids=["a", "b"])
    >>> list(ranker.search([[0, 2]])[0])
    [('b', 0.8)]
    """

    no_match_score = 0.0
    _reads_text_lists, _has_fixed_parameters = False, True
    _model_parameters = ("transformer", "query_transformer")
    _missing_parameters = {"unseen_terms": "ignore"}  # noqa: RUF012

    def __init__(
        self,
        transformer: Any,
        *,
        query_transformer: Any = None,
        algorithm: str = "exact",
        recall: float = 0.95,
        unseen_terms: str = "count",
        n_neighbors: int = 5,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.transformer = transformer
        self.query_transformer = query_transformer
        self.algorithm = algorithm
        self.recall = recall
        self.unseen_terms = unseen_terms
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_clone__(self) -> Self:
        names = ["query_transformer"] if is_fitted_estimator(self.query_transformer) else []
        return clone_with_shared(self, names, CosineRanker)

    @property
    def transformer_(self) -> Any:
        self._get_documents()
        return self._source.transformer

    def build_index(self, X: Any) -> int:
        check_option("algorithm", self.algorithm, ("exact", "approximate"))
        check_option("unseen_terms", self.unseen_terms, ("count", "ignore"))
        recall = check_number("recall", self.recall, 0, 1, above=True)
        count_threads(self.n_jobs)
        if is_approximate := self.algorithm == "approximate":
            import_extra("faiss", "approximate")
        self._source, vectors = VectorSource.fit(
            self.transformer, self.query_transformer, self.unseen_terms == "count", X, self.verbose
        )
        if sparse.issparse(vectors) and is_approximate:
            raise ValueError(
                "algorithm='approximate' needs dense vectors, but the transformer returned sparse "
                "ones. Use algorithm='exact', which searches an inverted index."
            )
        block = (
            SparseVectors(vectors)
            if sparse.issparse(vectors)
            else DenseVectors(vectors, recall if is_approximate else 1.0)
        )
        self._segments = SegmentList([VectorSegment(block)])
        return len(block)

    def add_documents(self, X: Any) -> int:
        if not (n_added := count_rows(rows := self._source.read_rows(X))):
            return 0
        block = self._segments.segments[0].block.make_sibling(self._source.transform(rows).vectors)
        self._segments = self._segments.extend(SegmentList([VectorSegment(block)]))
        return n_added

    def delete_documents(self, indices: np.ndarray) -> None:
        self._segments = self._segments.delete(indices)

    def encode_queries(self, X: Any) -> QueryVectors:
        return QueryVectors(self._source, X)

    def search_top_k(self, queries: QueryVectors, k: int, mask: np.ndarray | None) -> SparseScores:
        def search_batch(vectors: Any) -> SparseScores:
            options = (self.n_jobs, self.verbose)
            return search_segments(self._segments, options, lambda _: vectors, k, mask)

        return SparseScores.concatenate([search_batch(vectors) for _, vectors in queries])

    def search_threshold(
        self, queries: QueryVectors, min_score: float, mask: np.ndarray | None
    ) -> CSRArrays | None:
        if not isinstance(self._segments.segments[0].block, SparseVectors):
            return None
        return SparseScores.concatenate(
            [
                join_segments(self._segments, vectors, min_score, mask, self.n_jobs)
                for _, vectors in queries
            ]
        )

    def score_documents(self, queries: QueryVectors) -> np.ndarray:
        scores, segments = np.zeros((len(queries), len(self._segments))), self._segments
        for rows, vectors in queries:
            for segment, (start, stop) in zip(
                segments.segments, pairwise(segments.starts), strict=True
            ):
                segment.score_all(self.n_jobs, self.verbose, vectors, scores[rows, start:stop])
        return scores

    def score_candidates(self, queries: QueryVectors, candidates: CSRArrays) -> np.ndarray:
        scores, query_indices = np.empty(len(candidates.indices)), candidates.row_indices
        for rows, vectors in queries:
            start, stop = candidates.offsets[[rows.start, rows.stop]]
            for i, entries, indices in self._segments.locate(candidates.indices[start:stop]):
                batch_rows = query_indices[start + entries] - rows.start
                scores[start + entries] = self._segments.segments[i].score_pairs(
                    vectors, batch_rows, indices
                )
        return scores

    def compute_score_bounds(self, queries: QueryVectors) -> np.ndarray:
        return np.ones(len(queries))

    def compute_distances(self, scores: np.ndarray) -> np.ndarray:
        """Return the distances of `transform`."""
        return 1 - scores

    def score_text_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        """Implement `score_pairs`."""
        queries, documents = self.encode_queries(texts1), self._source.read_rows(texts2)
        check_same_length(len(queries), count_rows(documents) or 0)
        cosines = np.empty(len(queries))
        for (rows, vectors), batch in zip(
            queries, iter_batches(documents, TEXTS_PER_BATCH), strict=True
        ):
            cosines[rows] = multiply_rows(vectors, self._source.transform(batch).vectors)
        return cosines

    def explain_document(self, query: QueryVectors, index: int) -> Explanation:
        """Implement `explain`, with a row for each shared feature."""
        ((i, _, local_index),) = self._segments.locate(np.array([index]))
        segment, batch = self._segments.segments[i], query.first_batch
        row = segment.get_rows(local_index.item())
        columns, in_query, in_document = segment.block.get_feature_values(batch.vectors, row)
        is_shared = (products := in_query * in_document) != 0
        table = {
            "feature": self._source.get_feature_names(columns[is_shared], batch.unseen_terms),
            "query": in_query[is_shared],
            "document": in_document[is_shared],
            "contribution": products[is_shared],
        }
        return Explanation(min(max(products.sum(), -1), 1), table)

    def _as_query_rows(self, X: Any) -> Any:
        return self._source.read_rows(X, is_query=True)

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        segments = [segment.to_fields() for segment in self._segments.compact().segments]
        return {"documents": self._documents, "segments": segments, **self._source.to_fields()}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self._source = VectorSource.from_fields(fields)
        segments = [
            VectorSegment.from_fields(each, fields["n_features"]) for each in fields["segments"]
        ]
        self._segments = SegmentList(segments)
        self._documents = require_type(fields["documents"], DocumentTable)
        require(len(self._documents) == len(self._segments))
