"""A linear model of the features that two texts share and differ in."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from ..rankers.composition import fit_clone
from ..rankers.unit_vectors import is_vector_transformer
from ..utils.records import Fields, require_array
from ..utils.snapshot import updates_atomically
from ..utils.validation import check_number
from .correlation import check_similarities
from .inputs import split_pairs
from .similarity import PairSimilarity


class RidgeSimilarity(PairSimilarity):
    """Ridge regression on ``abs(a - b)`` and ``a * b``, for the vectors of the two texts.

    With binary term vectors, it learns which terms may differ between similar texts, and which
    change the meaning. A feature that was not seen in `fit` has no weight, so combine this
    estimator with a cosine in a `PairClassifier`.

    Parameters
    ----------
    estimator : transformer
        A vectorizer or an embedder. Its vectors are not normalized.
    alpha : float, default=10
        The L2 penalty.

    Attributes
    ----------
    estimator_ : transformer
        The fitted clone.
    coef_ : ndarray of shape (2, n_features)
        The weights of the differences and of the products.
    intercept_ : float

    See Also
    --------
    LearnedSimilarity : A learned cosine, which can also be searched.

    References
    ----------
    Tai, Socher and Manning (2015). Improved semantic representations from tree-structured LSTMs.
    """

    def __init__(self, estimator: Any, *, alpha: float = 10) -> None:
        self.estimator = estimator
        self.alpha = alpha

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer and the regression.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : array-like of shape (n_pairs,)
            The true similarities, on any scale.

        Returns
        -------
        self : RidgeSimilarity
        """
        ridge = Ridge(check_number("alpha", self.alpha, above=True))
        if not is_vector_transformer(self.estimator):
            raise ValueError(
                f"estimator must be a vectorizer or an embedder; got {self.estimator!r:.60}."
            )
        first, second = split_pairs(X)
        y = check_similarities(y, len(first))
        self.estimator_ = fit_clone(self.estimator, first + second)
        ridge.fit(self._compute_features(first, second), y)
        self.coef_, self.intercept_ = ridge.coef_.reshape(2, -1), float(ridge.intercept_)
        return self

    def _compute_features(self, first: list, second: list) -> Any:
        vectors, n_pairs = self.estimator_.transform(first + second), len(first)
        is_sparse = sparse.issparse(vectors)
        vectors = (sparse.csr_array if is_sparse else np.asarray)(vectors, dtype=np.float64)
        a, b = vectors[:n_pairs], vectors[n_pairs:]
        return (sparse.hstack if is_sparse else np.hstack)([abs(a - b), a * b])

    def _score_pairs(self, first: list, second: list) -> np.ndarray:
        return self._compute_features(first, second) @ self.coef_.ravel() + self.intercept_

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "coef_"):
            return None
        return {"estimator": self.estimator_, "weights": self.coef_, "intercept": self.intercept_}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.estimator_ = fields["estimator"]
        self.coef_ = require_array(fields["weights"], "f8", 2, None)
        self.intercept_ = float(fields["intercept"])
