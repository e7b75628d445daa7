"""Near-duplicate detection."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..index.components import (
    MAX_PAIRS,
    NO_COMPONENTS,
    Components,
    TooManyPairsError,
    check_pair_count,
)
from ..index.duplicates import DuplicateIndex
from ..index.minhash import MIN_THRESHOLD
from ..index.scores import SparseScores
from ..rankers.composition import SharedModelMixin
from ..rankers.inputs import as_batch, iter_batches
from ..rankers.results import Hits
from ..rankers.vector_sources import VectorSource, is_encoder_parameter
from ..text.corpus import Corpus
from ..text.mixins import TextInputMixin
from ..utils.arrays import gather_rows
from ..utils.parallel import count_threads
from ..utils.records import (
    Fields,
    StoredEstimatorMixin,
    require,
    require_array,
    require_indices,
    require_offsets,
    require_type,
)
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import check_number, check_option
from ..vectorizers.bow import BowVectorizer
from ..vectorizers.tfidf import TfidfVectorizer

_TEXTS_PER_BATCH = 2**15
# `fit` keeps all pairs if there are at most this many, and this many more for each distinct text.
_MIN_KEPT_PAIRS, _KEPT_PAIRS_PER_TEXT = 2**18, 4
_DENSE_JACCARD_MESSAGE = (
    "metric='jaccard' compares sets of terms, but transformer returns dense vectors. Use a "
    "vectorizer, or metric='cosine'."
)


class Deduplicator(
    SharedModelMixin, StoredEstimatorMixin, TextInputMixin, ClusterMixin, BaseEstimator
):
    """Find the pairs of texts whose similarity reaches a threshold, and their clusters.

    Every reported similarity is exact. The cosine metric finds all pairs. The Jaccard metric takes
    candidates from MinHash, and misses a pair at the threshold with a probability of at most
    0.0001, and a more similar pair less often. A text without tokens matches nothing.

    Parameters
    ----------
    transformer : transformer, encoder or "precomputed", default=None
        As in `CosineRanker`. The Jaccard metric compares the nonzero columns of sparse vectors.
        None is ``BowVectorizer()`` for Jaccard, and ``TfidfVectorizer()`` for the cosine.
    metric : {"jaccard", "cosine"}, default="jaccard"
    threshold : float, default=0.8
        The minimum similarity of duplicates, above 0 and at most 1. For Jaccard, at least 0.04.
    n_jobs : int, default=None
        Number of threads.

    Attributes
    ----------
    labels_ : ndarray of shape (n_texts,)
        The cluster of each text, numbered in order of first appearance. Clusters are the connected
        components of the pairs, so two members may be less similar than `threshold`.
    representative_indices_ : ndarray of shape (n_clusters,)
        The first text of each cluster: the texts to keep.
    transformer_ : transformer
        The fitted clone.

    See Also
    --------
    CosineRanker : With ``k=None``, join two collections or search an index that can be updated.
    PairClassifier : Learn a threshold from labeled pairs.

    References
    ----------
    Broder (1997). On the resemblance and containment of documents.

    Examples
    --------
    >>> deduplicator = Deduplicator().fit(["Cats purr.", "Dogs bark.", "cats  purr!"])
    >>> deduplicator.labels_.tolist(), deduplicator.pairs_.tolist()
    ([0, 1, 0], [[0, 2]])
    """

    _model_parameters = ("transformer",)
    _record_version = 2

    def __init__(
        self,
        transformer: Any = None,
        *,
        metric: str = "jaccard",
        threshold: float = 0.8,
        n_jobs: int | None = None,
    ) -> None:
        self.transformer = transformer
        self.metric = metric
        self.threshold = threshold
        self.n_jobs = n_jobs

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the duplicates among texts.

        Parameters
        ----------
        X : iterable of texts, or Corpus
        y : ignored

        Returns
        -------
        self : Deduplicator
        """
        check_option("metric", self.metric, ("jaccard", "cosine"))
        threshold = check_number("threshold", self.threshold, 0, 1, above=True)
        count_threads(self.n_jobs)
        is_jaccard, transformer = self.metric == "jaccard", self.transformer
        if is_jaccard and threshold < MIN_THRESHOLD:
            raise ValueError(
                f"With metric='jaccard', threshold must be at least {MIN_THRESHOLD}; got "
                f"{threshold}. Use metric='cosine' for weaker matches."
            )
        if is_jaccard and is_encoder_parameter(transformer):
            raise ValueError(_DENSE_JACCARD_MESSAGE)  # before the encoder runs on every text
        if transformer is None:
            transformer = (
                BowVectorizer(binary=True, dtype=np.int8) if is_jaccard else TfidfVectorizer()
            )
            transformer.set_params(n_jobs=self.n_jobs)
        self._source, vectors = VectorSource.fit(transformer, None, True, X, 0)
        if is_jaccard and not sparse.issparse(vectors):
            raise ValueError(_DENSE_JACCARD_MESSAGE)
        self._index = DuplicateIndex(vectors, self.metric, threshold)
        del vectors  # the index has its own copy of the distinct rows
        self._ids = X.ids if isinstance(X, Corpus) else None
        max_pairs = _MIN_KEPT_PAIRS + _KEPT_PAIRS_PER_TEXT * self._index.vectors.shape[0]
        try:
            group_pairs, has_all_pairs = self._index.find_group_pairs(self.n_jobs, max_pairs), True
        except TooManyPairsError:  # as among templated texts, whose pairs are quadratic
            group_pairs, has_all_pairs = self._index.find_spanning_pairs(), False
        self._set_clusters(group_pairs, has_all_pairs)
        return self

    @property
    def transformer_(self) -> Any:
        check_is_fitted(self)
        return self._source.transformer

    @property
    @reads_snapshot
    def n_pairs_(self) -> int:
        """The number of duplicate pairs. Those of different texts have the limit of `pairs_`."""
        group_pairs = self._get_group_pairs()
        return self._index.count_pairs(group_pairs)

    @property
    def pairs_(self) -> np.ndarray:
        """The sorted indices ``(i, j)`` of all duplicate pairs, with ``i < j``: shape (n_pairs, 2).

        They are listed on each access, which raises `ValueError` for more than 50 million pairs.
        """
        return self._list_pairs()[0]

    @property
    def similarities_(self) -> np.ndarray:
        """The similarity of each row of `pairs_`."""
        return self._list_pairs()[1]

    @reads_snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each new text.

        Parameters
        ----------
        X : iterable of texts, or Corpus

        Returns
        -------
        labels : ndarray of shape (n_texts,)
            The cluster of the most similar fitted text, or -1 if none reaches `threshold`.
        """
        check_is_fitted(self)
        parts = list(map(self._predict_batch, self._iterate_vectors(X)))
        return np.concatenate([np.empty(0, np.int64), *parts])

    @reads_snapshot
    def search(self, X: Any) -> Hits:
        """Find all fitted texts that are duplicates of new texts.

        Parameters
        ----------
        X : iterable of texts, or Corpus

        Returns
        -------
        hits : Hits, or Ranking if `X` is a string
            The fitted texts, in descending order of similarity. `ids` are those of a fitted
            Corpus, or else the indices.
        """
        check_is_fitted(self)
        parts, n_hits, sizes = [], 0, np.diff(self._index.member_offsets)
        for vectors in self._iterate_vectors(as_batch(X)):
            parts.append(self._index.search(vectors, self.n_jobs, NO_COMPONENTS, MAX_PAIRS))
            check_pair_count(n_hits := n_hits + int(sizes[parts[-1].indices].sum()), MAX_PAIRS)
        hits = self._index.expand_groups(SparseScores.concatenate(parts))
        k = int(hits.row_lengths.max(initial=1))
        offsets, indices, scores = hits.select_top_k(k)
        result = Hits(
            offsets, indices, indices if self._ids is None else self._ids[indices], scores, k
        )
        return result[0] if isinstance(X, str) else result

    def _iterate_vectors(self, X: Any) -> Iterator[Any]:
        for batch in iter_batches(self._source.read_rows(X), _TEXTS_PER_BATCH):
            yield self._source.transform(batch).vectors

    def _predict_batch(self, vectors: Any) -> np.ndarray:
        """One match in each cluster decides, unless a text matches several clusters."""
        index, group_labels, labels = self._index, self._group_labels, np.full(vectors.shape[0], -1)
        roots = index.groups[self.representative_indices_][group_labels]
        hits = index.search(vectors, self.n_jobs, Components(roots, merges=False), math.inf)
        rows, hit_labels = hits.row_indices, group_labels[hits.indices]
        labels[rows] = hit_labels
        ambiguous = np.unique(rows[labels[rows] != hit_labels])
        for block in iter_batches(ambiguous, MAX_PAIRS // len(group_labels) + 1):
            hits = index.search(vectors[block], self.n_jobs, NO_COMPONENTS, math.inf)
            best = hits.select_top_k(1)
            labels[block[best.row_indices]] = group_labels[best.indices]
        return labels

    def _set_clusters(self, group_pairs: SparseScores, has_all_pairs: bool) -> None:
        """Without `has_all_pairs`, `group_pairs` is a spanning forest of the pairs."""
        # SciPy numbers the components in order of their first node.
        graph = group_pairs.to_scipy(self._index.vectors.shape[0])
        self._group_labels = connected_components(graph, directed=False)[1].astype(np.int64)
        self._group_pairs, self._has_all_pairs = group_pairs, has_all_pairs
        self.labels_ = self._group_labels[self._index.groups]
        self.representative_indices_ = np.unique(self.labels_, return_index=True)[1]

    def _get_group_pairs(self) -> SparseScores:
        check_is_fitted(self)
        if self._has_all_pairs:
            return self._group_pairs
        return self._index.find_group_pairs(self.n_jobs, MAX_PAIRS)

    @reads_snapshot
    def _list_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        group_pairs, index = self._get_group_pairs(), self._index
        check_pair_count(index.count_pairs(group_pairs), MAX_PAIRS)
        sizes = np.diff(index.member_offsets)
        within = SparseScores(np.arange(len(sizes) + 1), np.arange(len(sizes)), np.ones(len(sizes)))
        matches = index.expand_groups(SparseScores.concatenate_columns([within, group_pairs]))
        entries, offsets = gather_rows(matches.offsets, index.groups)
        first, second = (
            np.arange(len(index.groups)).repeat(np.diff(offsets)),
            matches.indices[entries],
        )
        is_listed = (first < second) | (index.groups[first] != index.groups[second])
        pairs = np.sort(np.column_stack((first[is_listed], second[is_listed])), axis=1)
        order = np.lexsort(pairs.T[::-1])
        return pairs[order], matches.scores[entries[is_listed]][order]

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "labels_"):
            return None
        parts = {"source": self._source.to_fields(), "index": self._index.to_fields()}
        pairs = {"group_pairs": self._group_pairs._asdict(), "has_all_pairs": self._has_all_pairs}
        return parts | pairs | {"ids": self._ids}

    @classmethod
    def _migrate_fields(cls, version: int, fields: Fields) -> Fields:
        fitted = fields["fitted"]
        return fields | {"fitted": fitted and fitted | {"has_all_pairs": True, "ids": None}}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self._source = VectorSource.from_fields(fields["source"])
        self._index = DuplicateIndex.from_fields(fields["index"], self._source.n_features)
        pairs, n_groups = SparseScores(**fields["group_pairs"]), self._index.vectors.shape[0]
        require_offsets(pairs.offsets, len(require_array(pairs.values, "f8", None)), n_groups)
        require_indices(pairs.indices, "i8", len(pairs.values), stop=n_groups)
        self._set_clusters(pairs, require_type(fields["has_all_pairs"], bool))
        self._ids = fields["ids"]
        require(self._ids is None or self._ids.shape == self.labels_.shape)
