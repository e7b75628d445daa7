"""A logistic model of the terms that two texts share and differ in."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ..text.analyzer import Analyzer
from ..utils.records import Fields, require, require_array, require_indices, require_type
from ..utils.snapshot import updates_atomically
from ..utils.validation import check_number
from ..vectorizers.base import BaseVectorizer
from ..vectorizers.bow import BowVectorizer
from ..weighting import compute_idf
from .correlation import check_similarities
from .inputs import as_estimator_list, split_pairs
from .similarity import PairSimilarity

_MAX_LENGTH_BINS, _MIN_BIN_SIZE = 20, 50
_N_STATISTICS = 9  # for each vectorizer
# The scale of these features relative to a differing term. A smaller one is penalized more.
_SHARED_TERM_SCALE = _STATISTIC_SCALE = 0.5


class _TermCounts(NamedTuple):
    """The rows of both texts of each pair. The last `n_unseen` columns are not from `fit`."""

    first: sparse.csr_array
    second: sparse.csr_array
    n_unseen: int


class DifferenceSimilarity(PairSimilarity):
    """The probability that two texts match, from the terms that they share and differ in.

    A logistic regression has one weight for each term that occurs more often in one text, and one
    for each shared term. It therefore learns that "please" may differ and "not" may not. It also
    has piecewise linear functions of the sum, maximum and number of the TF-IDF weights in the
    intersection and in each difference. Those include the terms that `fit` has not seen. Swapping
    the two texts has no effect.

    The pairs are weighted so that matches and non-matches balance at each text length. Length
    reflects how a data set was sampled, and would otherwise outweigh the terms: if no short pair
    matched in `fit`, two identical short texts would not match. The probability therefore assumes
    equally frequent classes.

    Parameters
    ----------
    estimator : sktext vectorizer or list of them, default=None
        They count the terms. None counts words; Han characters and other words; and the latter
        with their bigrams.
    alpha : float, default=4
        The L2 penalty.

    Attributes
    ----------
    estimators_ : list of vectorizers
        The fitted clones.
    coef_ : ndarray of shape (n_weights,)
        For each vectorizer, the weights of its differing terms and then of its shared terms. The
        weights of the statistics follow.
    intercept_ : float

    See Also
    --------
    PairClassifier : Uses this estimator by default, and tunes a threshold.
    RidgeSimilarity : A linear model that also takes embeddings.

    References
    ----------
    Tversky (1977). Features of similarity.
    Li, Morgan and Zaslavsky (2018). Balancing covariates via propensity score weighting.

    Examples
    --------
    >>> pairs = [("open it", "please open it"), ("open it", "do not open it")] * 9
    >>> model = DifferenceSimilarity().fit(pairs, [1, 0] * 9)
    >>> model.predict([("stop it", "please stop it"), ("stop it", "do not stop it")]).round()
    array([1., 0.])
    """

    def __init__(self, estimator: Any = None, *, alpha: float = 4) -> None:
        self.estimator = estimator
        self.alpha = alpha

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the vectorizers and the regression.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : array-like of shape (n_pairs,)
            1 for a match and 0 otherwise. Graded similarities are scaled to that range.

        Returns
        -------
        self : DifferenceSimilarity
        """
        alpha = check_number("alpha", self.alpha, above=True)
        vectorizers, (first, second) = self._make_vectorizers(), split_pairs(X)
        y = check_similarities(y, len(first))
        self.estimators_ = [vectorizer.fit(first + second) for vectorizer in vectorizers]
        counts, self._n_pairs = self._count_terms(first, second), len(first)
        self._pair_frequencies = [(c.first + c.second > 0).sum(axis=0) for c in counts]
        indicators, statistics = self._compare_counts(counts, is_training=True)
        scaler = StandardScaler().fit(statistics)
        self._means, self._scales = scaler.mean_, scaler.scale_
        features = self._combine_features(indicators, statistics)

        # A graded pair is one sample of each class, with complementary weights.
        targets = (y - y.min()) / np.ptp(y)
        lengths = np.minimum(counts[-1].first.sum(axis=1), counts[-1].second.sum(axis=1))
        weights = _balance_by_length(np.stack([1 - targets, targets]), lengths)
        labels, rows = weights.nonzero()
        model = LogisticRegression(alpha=alpha, solver="newton-cg")
        model.fit(features[rows], labels, sample_weight=weights[labels, rows])
        self.coef_, self.intercept_ = model.coef_[0], float(model.intercept_[0])
        return self

    def _make_vectorizers(self) -> list:
        if self.estimator is None:
            characters = Analyzer(chinese="chars")
            return [
                BowVectorizer(),
                BowVectorizer(analyzer=characters),
                BowVectorizer(analyzer=characters, ngram_range=(1, 2)),
            ]
        vectorizers = as_estimator_list(self.estimator)
        if not _are_vectorizers(vectorizers):
            raise ValueError(
                f"estimator must be a sktext vectorizer or a list of them; got "
                f"{self.estimator!r:.60}. For an embedder, use RidgeSimilarity."
            )
        return list(map(clone, vectorizers))

    def _count_terms(self, first: list, second: list) -> list[_TermCounts]:
        counts = []
        for vectorizer in self.estimators_:
            matrix, unseen_terms = vectorizer.transform_with_unseen(first + second)
            matrix = sparse.csr_array(matrix, dtype=np.float64)
            counts.append(
                _TermCounts(matrix[: len(first)], matrix[len(first) :], len(unseen_terms))
            )
        return counts

    def _compare_counts(
        self, counts: list[_TermCounts], is_training: bool
    ) -> tuple[list, np.ndarray]:
        """Return the indicator matrices of the known terms, and the statistics of all terms."""
        indicators, statistics = [], []
        for (a, b, n_unseen), frequencies in zip(counts, self._pair_frequencies, strict=True):
            # A training pair is left out of its own idf, so that it resembles a new pair.
            frequencies = np.pad(frequencies - is_training, (0, n_unseen)).clip(0)
            idf = compute_idf(frequencies, self._n_pairs)
            shared, known = a.minimum(b), slice(len(idf) - n_unseen)
            indicators += [(a != b)[:, known], (shared > 0)[:, known] * _SHARED_TERM_SCALE]
            differences = [_summarize_rows((side - shared) * idf) for side in (a, b)]
            statistics += [*np.sort(differences, axis=0), _summarize_rows(shared * idf)]
        return indicators, np.log1p(np.hstack(statistics))

    def _combine_features(self, indicators: list, statistics: np.ndarray) -> sparse.csr_array:
        scores = (statistics - self._means) * (_STATISTIC_SCALE / self._scales)
        return sparse.hstack([*indicators, scores, scores.clip(0)], "csr", np.float64)

    def _score_pairs(self, first: list, second: list) -> np.ndarray:
        counts = self._count_terms(first, second)
        features = self._combine_features(*self._compare_counts(counts, is_training=False))
        return expit(features @ self.coef_ + self.intercept_)

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "coef_"):
            return None
        return {
            "estimators": self.estimators_,
            "n_pairs": self._n_pairs,
            "pair_frequencies": self._pair_frequencies,
            "means": self._means,
            "scales": self._scales,
            "weights": self.coef_,
            "intercept": self.intercept_,
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.estimators_, self.intercept_ = fields["estimators"], float(fields["intercept"])
        require(_are_vectorizers(self.estimators_))
        self._n_pairs = require_type(fields["n_pairs"], int)
        self._pair_frequencies = [
            require_indices(array, "i8", len(vectorizer.vocabulary_), stop=self._n_pairs + 1)
            for array, vectorizer in zip(fields["pair_frequencies"], self.estimators_, strict=True)
        ]
        n_statistics = _N_STATISTICS * len(self.estimators_)
        self._means = require_array(fields["means"], "f8", n_statistics)
        self._scales = require_array(fields["scales"], "f8", n_statistics)
        n_terms = sum(map(len, self._pair_frequencies))
        self.coef_ = require_array(fields["weights"], "f8", 2 * (n_terms + n_statistics))


def _are_vectorizers(values: list) -> bool:
    return bool(values) and all(isinstance(value, BaseVectorizer) for value in values)


def _balance_by_length(weights: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Multiply each class's row of `weights` by the other class's fraction at a similar length."""
    n_bins = min(len(lengths) // _MIN_BIN_SIZE + 1, _MAX_LENGTH_BINS)
    bins = np.quantile(lengths, np.arange(1, n_bins) / n_bins).searchsorted(lengths)
    # Smoothing keeps a weight for a bin that contains only one class.
    totals = np.stack([np.bincount(bins, row) for row in weights])[:, bins] + 0.5
    return 2 * weights * totals[::-1] / totals.sum(axis=0)


def _summarize_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the sum, maximum and number of the positive entries of each row."""
    return np.column_stack([matrix.sum(1), matrix.max(1).toarray(), (matrix > 0).sum(1)])
