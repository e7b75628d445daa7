"""The base class of the pooled embedders."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..text.analyzer import Analyzer
from ..text.corpus import Corpus, as_corpus
from ..text.statistics import TermStatistics
from ..text.tokens import TokenSequences
from ..utils.records import Fields, require, require_type
from ..utils.snapshot import updates_atomically
from ..utils.validation import check_boolean, check_option
from ..vectors.fitting import check_coverage, fit_vectors
from ..vectors.lookup import OOV_OPTIONS
from ..vectors.spelling import normalize_rows
from ..vectors.weights import WordWeights, compute_weights
from ..vectors.word_vectors import WordVectors
from .moments import Moments
from .pooling import TokenPooler
from .transformer import PoolingTransformer

type Poolers = Sequence[TokenPooler]

_COMMON_FIELDS = ("analyzer", "vectors", "coverage", "counts", "weights")


class BaseEmbedder(PoolingTransformer):
    """Pools the word vectors of each text, and postprocesses the result.

    Fitting has three steps, whose statistics can be computed on partitions and merged:
    `_start_fit`, `_add_counts` and `_set_moments`.
    """

    vectors: Any
    oov: str
    normalize: bool
    analyzer: Any

    coverage_: Any
    counts_: TermStatistics
    weights_: WordWeights
    _config: Fields  # the validated parameters at the time of `fit`
    _moments: Moments | None
    _has_diagonal_moments = False
    _postprocessing_fields: tuple[str, ...] = ()  # fitted attributes, without the underscore

    def _check_parameters(self) -> Fields:
        """Validate the parameters, and return those that `partial_fit` cannot change."""
        check_option("oov", self.oov, OOV_OPTIONS)
        normalize = check_boolean("normalize", self.normalize)
        return {"vectors": self.vectors, "oov": self.oov, "normalize": normalize}

    def _compute_weights(self, counts: TermStatistics) -> WordWeights:
        return compute_weights("count", counts, self.analyzer_.config.normalizer)

    @abstractmethod
    def _pool(self, poolers: Poolers, rows: slice, out: np.ndarray) -> np.ndarray:
        """Fill `out` for the texts `rows`, and return how many tokens of each have a vector."""

    def _fit_postprocessing(self, moments: Moments | None) -> None:
        """Set the attributes in `_postprocessing_fields`. `moments` needs `_uses_moments`."""

    def _postprocess(self, pooled: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
        """Return the final vectors, in place if possible. A text without tokens stays zero."""
        return pooled

    def _check_postprocessing(self) -> None:
        """Validate the loaded arrays that `_postprocess` passes to kernels."""

    @property
    def _uses_moments(self) -> bool:
        return False

    @property
    def _tables(self) -> list[WordVectors]:
        return self.vectors_ if isinstance(self.vectors_, list) else [self.vectors_]

    @property
    def _n_pooled_features(self) -> int:
        return self.vectors_.n_dimensions

    @property
    def _n_features_out(self) -> int:
        return self._n_pooled_features

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the word weights and the postprocessing.

        Parameters
        ----------
        X : iterable of texts, or Corpus
        y : ignored

        Returns
        -------
        self
        """
        corpus = as_corpus(X, self.analyzer, self.n_jobs, self.verbose)
        self._start_fit(corpus)
        return self._add_texts(corpus)

    @updates_atomically
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add texts to the training statistics. ``vectors=None`` learns from the first batch.

        Parameters
        ----------
        X : iterable of texts, or Corpus
            A batch is pooled with the current weights, so components and whitening equal those
            of one `fit` only with fixed `frequencies`.
        y : ignored

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            self._start_fit(X := as_corpus(X, self.analyzer, self.n_jobs, self.verbose))
        for name, value in self._check_parameters().items():
            if value != self._config[name]:
                raise ValueError(
                    f"{name} changed from {self._config[name]!r} to {value!r} after fitting, which "
                    "partial_fit cannot apply. Call fit, or restore the value."
                )
        return self._add_texts(as_corpus(X, self.analyzer_, self.n_jobs, self.verbose))

    @updates_atomically
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit on texts and embed them, reading them once.

        Parameters
        ----------
        X : iterable of texts, or Corpus
        y : ignored

        Returns
        -------
        ndarray of float32, of shape (n_texts, n_features)
        """
        self._start_fit(corpus := as_corpus(X, self.analyzer, self.n_jobs, self.verbose))
        return self._add_texts(corpus)._embed(corpus)

    def _start_fit(self, corpus: Corpus) -> None:
        corpus.check_has_tokens()
        for name in (*_COMMON_FIELDS, *self._postprocessing_fields):
            self.__dict__.pop(f"{name}_", None)
        self._config, self._moments = self._check_parameters(), None
        self.analyzer_, self.vectors_ = corpus.analyzer, self._fit_vectors(corpus)

    def _fit_vectors(self, corpus: Corpus) -> Any:
        return fit_vectors(self.vectors, corpus, self.n_jobs, self.verbose)

    def _add_texts(self, corpus: Corpus) -> Self:
        self._add_counts(TermStatistics.from_words(corpus))
        moments = self._compute_moments(corpus) if self._uses_moments else None
        self._set_moments(moments and Moments.merge(filter(None, [self._moments, moments])))
        return self

    def _add_counts(self, counts: TermStatistics) -> None:
        previous = getattr(self, "counts_", None)
        coverage = np.array([check_coverage(table, counts, not previous) for table in self._tables])
        if previous:
            n_known = coverage * counts.n_tokens + self.coverage_ * previous.n_tokens
            counts = TermStatistics.merge([previous, counts])
            coverage = n_known / counts.n_tokens
        self.coverage_ = coverage if isinstance(self.vectors_, list) else float(coverage[0])
        if not previous or getattr(self, "frequencies", None) is None:  # a file is read only once
            self.weights_ = self._compute_weights(counts)
        self.counts_ = counts

    def _set_moments(self, moments: Moments | None) -> None:
        self._fit_postprocessing(moments)
        self._moments = moments

    def _compute_moments(self, corpus: Corpus) -> Moments:
        def compute_block(poolers: Poolers, rows: slice) -> Moments:
            pooled = np.empty((rows.stop - rows.start, self._n_pooled_features), np.float32)
            if not (has_tokens := self._pool(poolers, rows, pooled) > 0).all():
                pooled = pooled[has_tokens]
            return Moments.from_vectors(pooled, self._has_diagonal_moments)

        return Moments.merge(self._map_blocks(compute_block, corpus, "Fitting"))

    def _make_poolers(self, tokens: TokenSequences) -> Poolers:
        oov = self._config["oov"]
        return [TokenPooler(tokens, table, oov, self.weights_) for table in self._tables]

    def _embed_block(self, poolers: Poolers, rows: slice, out: np.ndarray) -> None:
        pooled = out
        if (n_pooled := self._n_pooled_features) != out.shape[1]:
            pooled = np.empty((len(out), n_pooled), np.float32)
        token_counts = self._pool(poolers, rows, pooled)
        if self._moments and (result := self._postprocess(pooled, token_counts)) is not out:
            out[:] = result
        if self._config["normalize"]:
            normalize_rows(out, 1.0)

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        names = (*_COMMON_FIELDS, *self._postprocessing_fields)
        fields = {name: vars(self)[f"{name}_"] for name in names if f"{name}_" in vars(self)}
        return fields | {
            "config": self._config,
            "moments": self._moments and self._moments._asdict(),
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        names = (*_COMMON_FIELDS, *self._postprocessing_fields)
        self.__dict__.update({f"{name}_": fields[name] for name in names if name in fields})
        self._config = type(self)(**fields["config"])._check_parameters()
        self._moments = fields["moments"] and Moments(**fields["moments"])
        if self._moments is not None:
            require(np.ndim(self._moments.mean) <= 1, np.ndim(self._moments.scatter) <= 2)
        require_type(self.analyzer_, Analyzer)
        require_type(self.counts_, TermStatistics)
        require_type(self.weights_, WordWeights)
        for table in self._tables:
            require_type(table, WordVectors)
        self._check_postprocessing()
