"""Scoring and tuning methods on pairs of texts."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..rankers.composition import fit_clone, is_ranker, unwrap_frozen
from ..rankers.unit_vectors import compute_paired_cosines
from ..utils.arrays import CSRArrays
from ..utils.cache import CORPUS_CACHE, QUERY_CACHE, cache_texts
from ..utils.records import Fields, StoredEstimatorMixin, require
from ..utils.snapshot import reads_snapshot, updates_atomically
from .correlation import spearman
from .inputs import PairInputMixin, split_pairs


class PairSimilarity(StoredEstimatorMixin, PairInputMixin, BaseEstimator):
    """Predict the similarity of two texts, so that GridSearchCV can tune any method on pairs.

    Parameters
    ----------
    estimator : transformer or ranker
        The similarity is the cosine of a transformer's vectors, or a ranker's ``score_pairs`` with
        the first text as the query. A ranker without that method indexes the second texts of each
        call, so its statistics depend on the batch.

    Attributes
    ----------
    estimator_ : transformer or ranker
        The fitted clone.

    See Also
    --------
    LearnedSimilarity : Also learn from the true similarities.
    PairClassifier : Decide whether two texts match.

    References
    ----------
    Cer et al. (2017). SemEval-2017 Task 1: Semantic textual similarity.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @updates_atomically
    @cache_texts(CORPUS_CACHE)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit `estimator` on the texts of both columns.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : ignored

        Returns
        -------
        self : PairSimilarity
        """
        if not _can_score_pairs(self.estimator):
            raise ValueError(
                f"estimator must transform or rank texts; got {self.estimator!r:.60}. Wrap a "
                "sentence encoder in CosineRanker, and a cross-encoder in Reranker."
            )
        if isinstance(unwrap_frozen(self.estimator), Pipeline) and is_ranker(self.estimator):
            raise ValueError(
                "estimator is a Pipeline that ends in a ranker, so it returns neighbors and cannot "
                "score pairs. Pass the ranker itself, and preprocess the texts with its analyzer."
            )
        first, second = split_pairs(X)
        self.estimator_ = fit_clone(self.estimator, first + second)
        self._counts_unseen = True
        return self

    @reads_snapshot
    @cache_texts(QUERY_CACHE)
    def predict(self, X: Any) -> np.ndarray:
        """Compute the similarity of each pair. Higher is more similar.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs

        Returns
        -------
        similarities : ndarray of shape (n_pairs,)
        """
        check_is_fitted(self)
        first, second = split_pairs(X)
        return self._score_pairs(first, second) if first else np.empty(0)

    def score(self, X: Any, y: Any) -> float:
        """Compute Spearman's correlation of the predictions with the true similarities.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : array-like of shape (n_pairs,)

        Returns
        -------
        correlation : float
        """
        return spearman(y, self.predict(X))

    def _score_pairs(self, first: list, second: list) -> np.ndarray:
        if hasattr(self.estimator_, "score_pairs"):
            return self.estimator_.score_pairs(first, second)
        if not is_ranker(self.estimator_):
            return compute_paired_cosines(self.estimator_, first, second, self._counts_unseen)
        ranker, n_pairs = clone(self.estimator_).fit(second), len(first)
        diagonal = CSRArrays(np.arange(n_pairs + 1), np.arange(n_pairs), np.zeros(n_pairs))
        scores = ranker.score_candidates(ranker.encode_queries(first), diagonal)
        # A correlation needs finite values, so -inf becomes a score below every match.
        lowest = scores[scores > -np.inf].min(initial=1)
        return np.nan_to_num(scores, neginf=0 if lowest > 0 else lowest - 1)

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "estimator_"):
            return None
        return {"estimator": self.estimator_, "counts_unseen_terms": self._counts_unseen}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.estimator_, self._counts_unseen = fields["estimator"], fields["counts_unseen_terms"]
        require(_can_score_pairs(self.estimator_))


def _can_score_pairs(estimator: Any) -> bool:
    return hasattr(estimator, "transform") or hasattr(estimator, "score_pairs")
