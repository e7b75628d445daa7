"""Binary decisions on pairs of texts."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ..rankers.composition import reuse_fit
from ..utils.cache import CORPUS_CACHE, QUERY_CACHE, cache_texts
from ..utils.records import Fields, StoredEstimatorMixin, require, require_array, require_type
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import is_integer
from .difference import DifferenceSimilarity
from .inputs import PairInputMixin, as_estimator_list, split_pairs
from .similarity import PairSimilarity
from .splits import make_splits

_MAX_THRESHOLDS = 200


class PairClassifier(StoredEstimatorMixin, PairInputMixin, ClassifierMixin, BaseEstimator):
    """Decide whether two texts match, by a threshold on one similarity or a weighted mean.

    Logistic regression finds the weights, and the threshold maximizes `scoring`. Both are fitted on
    out-of-fold similarities. The estimators are then fitted on all pairs.

    Parameters
    ----------
    estimator : estimator or list of them, default=None
        Each is a vectorizer, an embedder or a ranker, as in `PairSimilarity`, or an estimator whose
        ``predict`` returns the similarities of pairs. None is `DifferenceSimilarity`.
    scoring : str or scorer, default="balanced_accuracy"
        A metric of predicted labels, such as "f1". It receives ``classes_[1]`` as the label 1.
    cv : int, splitter or iterable of splits, default=5
        An integer selects shuffled, stratified folds, and fewer if a class has fewer pairs.
    random_state : int, default=0
        Seeds the shuffle.
    n_jobs : int, default=None
        Number of processes for the folds.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    estimators_ : list of estimators
    weights_ : ndarray of shape (n_estimators,)
        Their absolute values sum to 1.
    threshold_ : float
        A weighted similarity above it predicts ``classes_[1]``. With one estimator and matches
        labeled 1 or True, it is on that estimator's scale, and can be a ranker's ``min_score``.

    See Also
    --------
    PairSimilarity : Predict graded similarities.
    sklearn.calibration.CalibratedClassifierCV : Convert `decision_function` to probabilities.

    References
    ----------
    Wolpert (1992). Stacked generalization.

    Examples
    --------
    >>> from sktext import TfidfVectorizer
    >>> pairs = [("red car", "a red car"), ("red car", "blue sky")] * 2
    >>> classifier = PairClassifier(TfidfVectorizer()).fit(pairs, [True, False] * 2)
    >>> classifier.predict([("blue sky", "a blue sky")]).tolist()
    [True]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: Any = "balanced_accuracy",
        cv: Any = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    @updates_atomically
    @cache_texts(CORPUS_CACHE)
    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Fit the estimators, their weights and the threshold.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : array-like of shape (n_pairs,)
            Two classes, each with at least two pairs.
        groups : array-like of shape (n_pairs,), default=None
            For a group splitter as `cv`.

        Returns
        -------
        self : PairClassifier
        """
        estimators, scorer = self._make_estimators(), _check_scoring(self.scoring)
        pairs = list(zip(*(columns := split_pairs(X)), strict=True))
        check_classification_targets(y := column_or_1d(y, warn=True))
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) != 2 or counts.min() < 2:
            raise ValueError(
                "Only binary classification is supported, with at least 2 pairs in each class; got "
                f"the counts {counts.tolist()!r:.60}. For graded labels, use LearnedSimilarity."
            )
        cv = min(self.cv, counts.min()) if is_integer(self.cv) else self.cv

        def fit_decision() -> tuple[np.ndarray, float, list]:
            splits = make_splits(pairs, labels, groups, cv, self.random_state, stratify=True)
            predict = partial(cross_val_predict, X=pairs, y=labels, cv=splits, n_jobs=self.n_jobs)
            similarities = np.column_stack(list(map(predict, estimators)))
            fitted = [clone(estimator).fit(pairs, labels) for estimator in estimators]
            weights = _fit_weights(similarities, labels)
            return weights, _select_threshold(similarities @ weights, labels, scorer), fitted

        unfitted = type(self)(**self.get_params(deep=False))
        # A search over the threshold of an outer estimator repeats this fit for each candidate.
        weights, self.threshold_, self.estimators_ = reuse_fit(
            fit_decision, unfitted, columns, labels, groups
        )
        self.weights_ = weights.copy()
        return self

    @reads_snapshot
    @cache_texts(QUERY_CACHE)
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the weighted similarity minus `threshold_`.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs

        Returns
        -------
        margins : ndarray of shape (n_pairs,)
            Positive for ``classes_[1]``.
        """
        check_is_fitted(self)
        pairs = list(zip(*split_pairs(X), strict=True))
        similarities = np.column_stack([estimator.predict(pairs) for estimator in self.estimators_])
        return similarities @ self.weights_ - self.threshold_

    @reads_snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each pair.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs

        Returns
        -------
        labels : ndarray of shape (n_pairs,)
        """
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _make_estimators(self) -> list:
        if self.estimator is None:
            return [DifferenceSimilarity()]
        if not (estimators := as_estimator_list(self.estimator)):
            raise ValueError("estimator is an empty list. Pass at least one estimator, or None.")
        return [
            e if hasattr(e, "predict") and hasattr(e, "get_params") else PairSimilarity(e)
            for e in estimators
        ]

    def _get_fitted_fields(self) -> Fields | None:
        names = ("classes", "estimators", "weights", "threshold")
        return {n: getattr(self, f"{n}_") for n in names} if hasattr(self, "classes_") else None

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.classes_ = require_type(fields["classes"], np.ndarray)
        self.estimators_, self.threshold_ = fields["estimators"], float(fields["threshold"])
        self.weights_ = require_array(fields["weights"], "f8", len(self.estimators_))
        require(self.classes_.shape == (2,), *(hasattr(e, "predict") for e in self.estimators_))


class _IdentityClassifier(ClassifierMixin, BaseEstimator):
    """Passes given predictions to a scorer, which takes an estimator."""

    classes_ = np.arange(2)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _check_scoring(scoring: Any) -> Any:
    scorer, labels = get_scorer(scoring), np.arange(2)
    try:
        float(scorer(_IdentityClassifier(), labels, labels))
    except (AttributeError, TypeError) as error:
        raise ValueError(
            "scoring must be one metric of predicted labels, such as 'f1', because it selects the "
            f"threshold; got {scoring!r}. Pass metrics such as 'roc_auc' to cross_val_score."
        ) from error
    return scorer


def _fit_weights(similarities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    scaler = StandardScaler()
    model = LogisticRegression().fit(scaler.fit_transform(similarities), labels)
    weights = model.coef_[0].astype(np.float64) / scaler.scale_
    weights = weights if weights.any() else np.ones_like(weights)
    return weights / abs(weights).sum()


def _select_threshold(scores: np.ndarray, labels: np.ndarray, scorer: Any) -> float:
    """Return the best midpoint between adjacent scores. Of several, return the median."""
    values = np.unique(scores)
    thresholds = np.concatenate(
        [np.nextafter(values[:1], -np.inf), (values[1:] + values[:-1]) / 2, values[-1:]]
    )
    if len(thresholds) > _MAX_THRESHOLDS:
        # Quantiles within each class, so that a rare class is resolved as finely as a frequent one.
        levels = np.linspace(0, 1, _MAX_THRESHOLDS // 2)
        quantiles = [np.quantile(scores[labels == i], levels, method="lower") for i in (0, 1)]
        thresholds = thresholds[np.union1d(values.searchsorted(quantiles), len(values))]
    results = [scorer(_IdentityClassifier(), (scores > t).astype(int), labels) for t in thresholds]
    best = thresholds[results == np.nanmax(results)]
    return float(best[len(best) // 2])
