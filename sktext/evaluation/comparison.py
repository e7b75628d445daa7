"""Cross-validated comparison of estimators, with paired significance tests."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.model_selection import cross_validate
from sklearn.utils import _safe_indexing, indexable  # the first is public, despite its name
from sklearn.utils.parallel import Parallel, delayed

from ..pairwise.splits import make_splits
from ..rankers.composition import unwrap_frozen
from ..rankers.inputs import materialize_iterator
from ..utils.display import TableReprMixin
from ..utils.parallel import track_progress
from ..utils.validation import check_number
from .retrieval import Retrieval


class Comparison(TableReprMixin):
    """The result of `compare`. Each array has an entry for each estimator.

    Attributes
    ----------
    names : list of str
    scores : ndarray of shape (n_estimators, n_units)
        The held-out score on each unit.
    unit : {"query", "fold"}
    mean, low, high : ndarray
        The mean score and its confidence interval.
    difference, p_value : ndarray
        Against the first estimator, by a two-sided paired t-test. The p-values are not corrected
        for the number of estimators.
    fit_time, score_time : ndarray
        The mean time for one fold, in seconds.
    confidence : float
    """

    def __init__(
        self,
        names: list[str],
        scores: np.ndarray,
        times: np.ndarray,
        unit: str,
        inflation: float,
        confidence: float,
    ) -> None:
        self.names, self.scores, self.unit, self.confidence = names, scores, unit, confidence
        self.fit_time, self.score_time = times.T
        self.mean = scores.mean(axis=1)
        self.difference = self.mean - self.mean[0]
        t_distribution = stats.t(scores.shape[1] - 1)
        margin = t_distribution.ppf((1 + confidence) / 2) * stats.sem(scores, axis=1) * inflation
        self.low, self.high = self.mean - margin, self.mean + margin
        statistics = np.array(
            [np.nan, *(_compute_t_statistic(row, scores[0]) for row in scores[1:])]
        )
        self.p_value = 2 * t_distribution.sf(np.abs(statistics) / inflation)

    def _get_title(self) -> str:
        units = "queries" if self.unit == "query" else "folds"
        return f"Comparison over {self.scores.shape[1]} {units}, {self.confidence:.0%} intervals"

    def _get_columns(self) -> dict[str, Any]:
        names = ("mean", "low", "high", "difference", "p_value", "fit_time", "score_time")
        return {"name": self.names} | {name: getattr(self, name) for name in names}


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Comparison:
    """Cross-validate estimators on the same folds, and test each against the first.

    A search such as GridSearchCV is tuned inside each training fold, so its score is held out.

    `Retrieval` estimators are compared by query, and others by fold. Training sets overlap, so
    the variance over folds is corrected as in Nadeau and Bengio (2003).

    Parameters
    ----------
    estimators : mapping of name to estimator
        All for the same task: `Retrieval`, `PairSimilarity` or classifiers. The first is the
        baseline.
    X, y, groups
        As in ``cross_validate``.
    cv : int, splitter or iterable of splits, default=5
        An integer selects shuffled folds, stratified for classifiers.
    scoring : str or scorer, default=None
        None uses each estimator's ``score``. With a scorer, retrieval is also compared by fold.
    confidence : float, default=0.95
    random_state : int, default=0
        Seeds the shuffle.
    n_jobs : int, default=None
        Number of processes.
    verbose : int, default=0
        Show a progress bar.

    Returns
    -------
    comparison : Comparison
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError(f"estimators must be a nonempty dict by name; got {estimators!r:.60}.")
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one name or scorer; got {scoring!r}.")
    check_number("confidence", confidence, 0, 0.999999, above=True)
    X, y = indexable(materialize_iterator(X), materialize_iterator(y))
    stratify = all(map(is_classifier, estimators.values()))
    splits = make_splits(X, y, groups, cv, random_state, stratify)
    retrievals = [_find_retrieval(estimator) for estimator in estimators.values()]
    test_indices = np.concatenate([test for _, test in splits])
    by_query = (
        None not in retrievals and scoring is None and len(set(test_indices)) == len(test_indices)
    )
    if scoring is None:
        _check_same_metric(estimators, retrievals)
        by_query &= _get_scoring(next(iter(estimators.values()))) is None

    scores, times = [], []
    for estimator in track_progress(estimators.values(), verbose, "Comparing"):
        if by_query:
            values, seconds = _score_queries(estimator, X, y, splits, n_jobs)
        else:
            result = cross_validate(
                estimator, X, y, cv=splits, scoring=scoring, n_jobs=n_jobs, error_score="raise"
            )
            values = result["test_score"]
            seconds = result["fit_time"].mean(), result["score_time"].mean()
        scores.append(values)
        times.append(seconds)
    overlap = np.mean([len(test) / len(train) for train, test in splits]) * len(splits)
    return Comparison(
        list(map(str, estimators)),
        np.array(scores),
        np.array(times),
        "query" if by_query else "fold",
        1.0 if by_query else float(np.sqrt(1 + overlap)),
        confidence,
    )


def _score_queries(
    estimator: Any, X: Any, y: Any, splits: list[tuple], n_jobs: int | None
) -> tuple[np.ndarray, tuple]:
    """Return the nDCG of each test query, and the mean fit and score times of a fold."""
    test_indices = np.concatenate([test for _, test in splits])
    # A bare Retrieval learns nothing from the queries, so one fit serves all folds.
    folds = [(test_indices, test_indices)] if type(estimator) is Retrieval else splits
    jobs = (delayed(_score_fold)(clone(estimator), X, y, *fold) for fold in folds)
    values, fit_times, score_times = zip(*Parallel(n_jobs if folds[1:] else 1)(jobs), strict=True)
    seconds = np.mean(fit_times), sum(score_times) / len(splits)
    return np.concatenate(values)[test_indices.argsort()], seconds


def _score_fold(estimator: Any, X: Any, y: Any, train: Any, test: Any) -> tuple:
    start = perf_counter()
    estimator.fit(_safe_indexing(X, train), _safe_indexing(y, train))
    fit_end = perf_counter()
    while not isinstance(estimator := unwrap_frozen(estimator), Retrieval):
        estimator = estimator.best_estimator_
    values = estimator.score(_safe_indexing(X, test), _safe_indexing(y, test), average=False)
    return values, fit_end - start, perf_counter() - fit_end


def _find_retrieval(estimator: Any) -> Retrieval | None:
    while not isinstance(estimator, Retrieval) and hasattr(estimator, "estimator"):
        estimator = estimator.estimator
    return estimator if isinstance(estimator, Retrieval) else None


def _check_same_metric(estimators: Mapping[str, Any], retrievals: list[Retrieval | None]) -> None:
    depths = {retrieval and retrieval.k for retrieval in retrievals}
    scorers = {repr(_get_scoring(estimator)) for estimator in estimators.values()}
    if len(depths) > 1 or any(map(_tunes_k, estimators.values())) or len(scorers) > 1:
        raise ValueError(
            "The estimators use different metrics, because their task, k or scoring differ. Set "
            "equal values, or pass scoring to compare."
        )


def _get_scoring(estimator: Any) -> Any:
    """Return the metric of ``estimator.score``, or None for the default of a non-classifier."""
    # This method ignores `scoring`, which only selects the threshold of a PairClassifier.
    if getattr(type(estimator), "score", None) is ClassifierMixin.score:
        return "accuracy"
    return getattr(estimator, "scoring", None) or ("accuracy" if is_classifier(estimator) else None)


def _tunes_k(estimator: Any) -> bool:
    space = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", {}))
    return any("k" in part for part in ([space] if isinstance(space, Mapping) else space))


def _compute_t_statistic(scores: np.ndarray, baseline: np.ndarray) -> float:
    differences = scores - baseline
    if np.ptp(differences) < 1e-12:
        return 0.0 if abs(differences[0]) < 1e-12 else np.inf
    return float(stats.ttest_rel(scores, baseline).statistic)
