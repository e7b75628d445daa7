"""The ranker that compares texts by Word Mover's Distance."""

import os
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..index.documents import DocumentTable
from ..index.scores import SparseScores
from ..index.segments import SegmentList, check_live_mask, search_segments
from ..text.analyzer import Analyzer
from ..text.corpus import as_corpus
from ..transport.distributions import WordDistributions, require_finite
from ..transport.encoding import DistributionEncoder
from ..transport.negation import NEGATION_RULES, normalize_negators
from ..transport.search import DistributionSegment, convert_to_scores
from ..transport.solver import TransportSolver
from ..utils.arrays import CSRArrays
from ..utils.records import Fields, require, require_type
from ..utils.snapshot import reads_snapshot
from ..utils.validation import check_boolean, check_integer, check_number, check_option, warn
from ..vectors.fitting import check_coverage, fit_vectors
from ..vectors.lookup import OOV_OPTIONS
from ..vectors.weights import WordWeights, fit_weights
from ..vectors.word_vectors import WordVectors
from .base import BaseRanker, StoredRankerMixin
from .inputs import as_batch, check_same_length
from .results import Explanation

METRICS = ("euclidean", "cosine", "rotator")
# With larger weights, float32 costs would lose the precision of the distances between words.
_MAX_FEATURE_WEIGHT = 100


class WMDSimilarity(StoredRankerMixin, BaseRanker):
    """Rank by ``1 / (1 + d)``, where ``d`` is the Word Mover's Distance.

    A text is a distribution over its words. ``d`` is the minimum of ``sum(T[i, j] * cost[i, j])``
    over all transport plans ``T`` between two distributions. It is exact, also in `search`. A text
    without words is at distance ``inf`` from every text, and is never a hit.

    Documents that are added after `fit` use the fitted `vectors_` and `weights_`.

    Parameters
    ----------
    vectors : WordVectors, default=None
        None learns them from the texts in `fit`.
    weighting : {"count", "tfidf", "sif"} or mapping of str to float, default="count"
        The mass of each occurrence of a word. Words that are not in a mapping have weight 1.
    a : float, default=1e-3
        The smoothing constant in the SIF weight ``a / (a + p(w))``.
    frequencies : mapping of str to count, or path, default=None
        The source of ``p(w)`` for ``weighting="sif"``. None counts the texts in `fit`.
    metric : {"euclidean", "cosine", "rotator"}, default="euclidean"
        The ground cost: the Euclidean or the cosine distance between word vectors. ``"rotator"``
        is Word Rotator's Distance: the cosine cost, with masses multiplied by the L2 norms.
    normalize : bool, default=True
        Scale the vectors to unit L2 norm, as gensim does. It affects only ``"euclidean"``.
    order_weight : float, default=0.0
        The additional cost of moving a word from the start of a text to the end.
    negation_weight : float, default=0.0
        The additional cost between a negated word and a word that is not negated.
    negation_scope : int, default=3
        The maximum number of words after a negator that are negated.
    negators : list of str, default=None
        The words that negate, each a single token. None uses rules for English and Chinese.
    negation_rules : {"whitespace", "clause", "token"}, default="whitespace"
        ``"whitespace"`` is ``"clause"``, and also ends a scope at white space between Han
        characters, unless the text is already segmented or Chinese stop words are removed.
        ``"clause"`` ends a scope at punctuation, and matches Chinese patterns across tokens.
        ``"token"`` ignores punctuation, and recognizes fewer Chinese patterns.
    entropy : float, default=0.0
        If positive, ``d`` is the cost of the Sinkhorn plan with this regularization.
    oov : {"subword", "ignore"}, default="subword"
        Compose a vector for an out-of-vocabulary word from its subwords, or drop the word.
    analyzer : Analyzer or callable, default=None
        The tokenization. Vectors are looked up for whole words, never for stems.
    n_neighbors : int, default=5
        The number of neighbors in `transform`.
    empty_distance : float, default=None
        The distance of a text without words in `transform`, which must be finite. None is the
        maximum cost between two words, which is 2 with the default parameters.
    n_jobs : int, default=None
        The number of threads.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    vectors_ : WordVectors
    weights_ : WordWeights
    coverage_ : float
        The fraction of the tokens in `fit` that are in `vectors_`.
    analyzer_ : Analyzer

    See Also
    --------
    CosineRanker : Rank by the cosine of one vector per text, which is much faster.
    FusionRanker : Rerank the hits of a faster ranker by this distance.

    References
    ----------
    Kusner et al. (2015). From Word Embeddings To Document Distances. ICML.

    Yokoi et al. (2020). Word Rotator's Distance. EMNLP.

    Examples
    --------
    >>> vectors = WordVectors(["cat", "kitten", "car"], [[1, 0], [0.96, 0.28], [0, 1]])
    >>> ranker = WMDSimilarity(vectors).fit(["car", "kitten", "cat car"])
    >>> ranker.distance("cat").round(2).tolist()
    [[1.41, 0.28, 0.71]]
    """

    no_match_score = 0.0
    _reads_text_lists, _has_fixed_parameters = False, True
    _missing_parameters: ClassVar[Fields] = {"negation_rules": "token", "empty_distance": 1e30}

    def __init__(
        self,
        vectors: WordVectors | None = None,
        *,
        weighting: str | Mapping[str, float] = "count",
        a: float = 1e-3,
        frequencies: Mapping[str, float] | str | os.PathLike | None = None,
        metric: str = "euclidean",
        normalize: bool = True,
        order_weight: float = 0.0,
        negation_weight: float = 0.0,
        negation_scope: int = 3,
        negators: Collection[str] | None = None,
        negation_rules: str = "whitespace",
        entropy: float = 0.0,
        oov: str = "subword",
        analyzer: Any = None,
        n_neighbors: int = 5,
        empty_distance: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.weighting = weighting
        self.a = a
        self.frequencies = frequencies
        self.metric = metric
        self.normalize = normalize
        self.order_weight = order_weight
        self.negation_weight = negation_weight
        self.negation_scope = negation_scope
        self.negators = negators
        self.negation_rules = negation_rules
        self.entropy = entropy
        self.oov = oov
        self.analyzer = analyzer
        self.n_neighbors = n_neighbors
        self.empty_distance = empty_distance
        self.n_jobs = n_jobs
        self.verbose = verbose

    @reads_snapshot
    def distance(self, queries: Any = None) -> np.ndarray:
        """Compute the distances to all documents.

        Parameters
        ----------
        queries : str or iterable of texts, default=None
            None uses the indexed documents.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_documents)
        """
        if not self.n_documents_:
            return self.similarity([] if queries is None else queries)
        encoded = None if queries is None else self.encode_queries(as_batch(queries))
        return self._compute_matrix(encoded)

    @reads_snapshot
    def distance_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        """Compute the distances between pairs of texts, row by row.

        Parameters
        ----------
        texts1, texts2 : str or iterable of texts
            They need not be in the index.

        Returns
        -------
        distances : ndarray of shape (n_pairs,)
        """
        check_is_fitted(self, "vectors_")
        first, second = self.encode_queries(as_batch(texts1)), self.encode_queries(as_batch(texts2))
        check_same_length(len(first), len(second))
        rows = np.arange(len(first))
        pairs = (first, rows, second, rows)
        return self._solver.compute_paired_distances(*pairs, self.n_jobs, self.verbose)

    def build_index(self, X: Any) -> int:
        check_option("metric", self.metric, METRICS)
        check_option("oov", self.oov, OOV_OPTIONS)
        check_option("negation_rules", self.negation_rules, NEGATION_RULES)
        if self.empty_distance is not None:
            check_number("empty_distance", self.empty_distance)
        solver = TransportSolver(self.metric == "euclidean", check_number("entropy", self.entropy))
        encoder = DistributionEncoder(
            self.oov,
            check_boolean("normalize", self.normalize) or not solver.is_metric,
            self.metric == "rotator",
            check_number("order_weight", self.order_weight, high=_MAX_FEATURE_WEIGHT),
            check_number("negation_weight", self.negation_weight, high=_MAX_FEATURE_WEIGHT),
            check_integer("negation_scope", self.negation_scope),
            self.negation_rules,
            negators=None,  # normalizing them requires the corpus
        )
        corpus = as_corpus(X, self.analyzer, self.n_jobs, self.verbose)
        corpus.check_has_tokens()
        self._encoder = encoder._replace(negators=normalize_negators(self.negators, corpus))
        self._solver, self.analyzer_ = solver, corpus.analyzer
        self._warn_unused_parameters()
        self.weights_ = fit_weights(self.weighting, corpus, a=self.a, frequencies=self.frequencies)
        self.vectors_ = fit_vectors(self.vectors, corpus, self.n_jobs, self.verbose)
        self.coverage_ = check_coverage(self.vectors_, corpus)
        self._segments = self._index_texts(corpus)
        if not len(self._segments.segments[0].block.word_ids):
            raise ValueError(
                "No word in X has both a vector and a positive weight, so no document could match. "
                "Check vectors and weighting, or set oov='subword'."
            )
        return len(corpus)

    def add_documents(self, X: Any) -> int:
        added = self._index_texts(as_corpus(X, self.analyzer_, self.n_jobs, self.verbose))
        self._segments = self._segments.extend(added)
        return len(added)

    def delete_documents(self, indices: np.ndarray) -> None:
        self._segments = self._segments.delete(indices)

    def encode_queries(self, X: Any) -> WordDistributions:
        corpus = as_corpus(X, self.analyzer_, self.n_jobs)
        return self._encoder.encode(corpus, self.vectors_, self.weights_)

    def search_top_k(
        self, queries: WordDistributions, k: int, mask: np.ndarray | None
    ) -> SparseScores:
        return self._search_segments(queries, k, 0.0, mask)

    def search_threshold(
        self, queries: WordDistributions, min_score: float, mask: np.ndarray | None
    ) -> SparseScores:
        return self._search_segments(queries, len(self._segments), min_score, mask)

    def score_documents(self, queries: WordDistributions) -> np.ndarray:
        return convert_to_scores(self._compute_matrix(queries))

    def score_candidates(self, queries: WordDistributions, candidates: CSRArrays) -> np.ndarray:
        distances, query_rows = np.empty(len(candidates.indices)), candidates.row_indices
        for segment_index, entries, local_indices in self._segments.locate(candidates.indices):
            segment = self._segments.segments[segment_index]
            pairs = (queries, query_rows[entries], segment.block, segment.get_rows(local_indices))
            distances[entries] = self._solver.compute_paired_distances(
                *pairs, self.n_jobs, self.verbose
            )
        return convert_to_scores(distances)

    def compute_score_bounds(self, queries: WordDistributions) -> np.ndarray:
        return np.ones(len(queries))

    def score_text_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        return convert_to_scores(self.distance_pairs(texts1, texts2))

    def explain_document(self, query: WordDistributions, index: int) -> Explanation:
        [(segment_index, _, local_indices)] = self._segments.locate(np.array([index]))
        segment = self._segments.segments[segment_index]
        first, second = query[0], segment.block[segment.get_rows(local_indices[0])]
        if len(first.word_ids) and len(second.word_ids):
            sources, targets, masses, costs, distance = self._solver.compute_plan(first, second)
            query_words = query.vocabulary.tolist(first.word_ids[sources])
            document_words = segment.block.vocabulary.tolist(second.word_ids[targets])
        else:
            query_words = document_words = [""]
            masses, costs, distance = np.ones(1), np.full(1, np.inf), np.inf
        columns = {
            "query_word": np.array(query_words, object),
            "document_word": np.array(document_words, object),
            "mass": masses,
            "cost": costs,
            "contribution": masses * costs,
        }
        return Explanation(1 / (1 + distance), columns, measure="distance")

    def compute_distances(self, scores: np.ndarray) -> np.ndarray:
        distances = np.full(len(scores), self._compute_empty_distance())
        return np.divide(1 - scores, scores, out=distances, where=scores > 0)

    def _compute_empty_distance(self) -> float:
        if self.empty_distance is not None:
            return check_number("empty_distance", self.empty_distance)
        encoder, max_norm = self._encoder, 1.0
        if not encoder.normalize:
            matrices = (segment.block.embeddings for segment in self._segments.segments)
            max_norm = max(float(np.linalg.norm(m, axis=1).max(initial=0)) for m in matrices)
        return 2 * max_norm + encoder.order_weight + encoder.negation_weight

    def _index_texts(self, X: Any) -> SegmentList[DistributionSegment]:
        return SegmentList([DistributionSegment(self.encode_queries(X))])

    def _search_segments(
        self, queries: WordDistributions, k: int, min_score: float, mask: np.ndarray | None
    ) -> SparseScores:
        options = (self._solver, min_score, self.n_jobs, self.verbose)
        return search_segments(self._segments, options, lambda _: queries, k, mask)

    def _compute_matrix(self, queries: WordDistributions | None) -> np.ndarray:
        """Merge the segments, which costs less than the distances of one query, and solve."""
        documents = (segments := self._segments.segments)[0].block
        if len(segments) > 1 or segments[0].live_mask is not None:
            documents = DistributionSegment.merge(segments).block
        queries = documents if queries is None else queries
        return self._solver.compute_distance_matrix(queries, documents, self.n_jobs, self.verbose)

    def _warn_unused_parameters(self) -> None:
        is_sif = isinstance(self.weighting, str) and self.weighting == "sif"
        if self.frequencies is not None and not is_sif:
            warn("frequencies has no effect unless weighting='sif'.")
        if self.negators is not None and not self.negation_weight:
            warn("negators has no effect unless negation_weight is positive.")

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        return {
            "documents": self._documents,
            "analyzer": self.analyzer_,
            "vectors": self.vectors_,
            "weights": self.weights_,
            "coverage": self.coverage_,
            "encoder": self._encoder._asdict(),
            "solver": self._solver._asdict(),
            "segments": [
                {**s.block.to_fields(), "live_mask": s.live_mask}
                for s in self._segments.compact().segments
            ],
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        self._documents = require_type(fields["documents"], DocumentTable)
        self.analyzer_ = require_type(fields["analyzer"], Analyzer)
        self.vectors_ = require_type(fields["vectors"], WordVectors)
        self.weights_ = require_type(fields["weights"], WordWeights)
        self.coverage_ = fields["coverage"]
        self._encoder = DistributionEncoder(**fields["encoder"])
        self._solver = TransportSolver(**fields["solver"])
        segments, layout = [], (self.vectors_.n_dimensions, self._encoder.has_cost_features)
        for stored in fields["segments"]:
            block = WordDistributions.from_fields(stored, *layout)
            segments.append(
                DistributionSegment(block, check_live_mask(stored["live_mask"], len(block)))
            )
        self._segments = SegmentList(segments)
        require(len(self._segments) == len(self._documents))
        feature_weights = np.array([self._encoder.order_weight, self._encoder.negation_weight])
        require_finite(self.vectors_.matrix, self.weights_.values, feature_weights)
