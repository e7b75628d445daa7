"""A similarity learned from rated pairs of texts."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from scipy.linalg import blas, cholesky
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..rankers.unit_vectors import (
    TEXTS_PER_BATCH,
    as_texts,
    as_unit_rows,
    fit_unit_vectors,
    is_vector_transformer,
    multiply_rows,
    transform_texts,
)
from ..utils.parallel import map_blocks
from ..utils.records import Fields, require, require_array
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import check_integer, check_number
from .correlation import check_similarities
from .inputs import as_estimator_list, split_pairs
from .similarity import PairSimilarity

# Above this, each feature gets one weight, because the size of a linear map is quadratic.
_MAX_MAP_FEATURES = 1024
# A linear map has more parameters to overfit with, so its penalty is multiplied by this.
_MAP_PENALTY = 25
_EPSILON = 1e-12

# Maps parameters to the cosines of the pairs, and to the function that backpropagates a gradient.
type CosineModel = Callable[[np.ndarray], tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]]


class LearnedSimilarity(PairSimilarity):
    """A `PairSimilarity` that also learns from the true similarities of the training pairs.

    Dense vectors get a linear map, and sparse or high-dimensional ones a weight for each feature.
    Each starts as the identity, and L-BFGS maximizes the Pearson correlation of the cosines with
    `y`. With several transformers, the similarity is the mean of their cosines. They are fitted
    separately, because in a joint fit the one that overfits most would dominate.

    Parameters
    ----------
    estimator : transformer or list of them
        Vectorizers or embedders. A clone of each is fitted on the texts of both columns.
    alpha : float, default=1
        The L2 penalty on the deviation from the identity.
    max_iter : int, default=20
        The maximum number of L-BFGS iterations.

    Attributes
    ----------
    estimators_ : list of transformers
    maps_ : list of ndarray
        For each transformer, the matrix or the feature weights that multiply its vectors.

    See Also
    --------
    PairSimilarity : The similarity without supervision.

    References
    ----------
    Nguyen and Bai (2010). Cosine similarity metric learning for face verification.
    """

    def __init__(self, estimator: Any, *, alpha: float = 1, max_iter: int = 20) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.max_iter = max_iter

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformers and their maps.

        Parameters
        ----------
        X : two columns of texts, or iterable of pairs
        y : array-like of shape (n_pairs,)
            The true similarities, on any scale.

        Returns
        -------
        self : LearnedSimilarity
        """
        alpha = check_number("alpha", self.alpha, above=True)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        transformers = as_estimator_list(self.estimator)
        if not transformers or not all(map(is_vector_transformer, transformers)):
            raise ValueError(
                "estimator must be a vectorizer or an embedder, or a list of them; got "
                f"{self.estimator!r:.60}."
            )
        first, second = split_pairs(X)
        y = check_similarities(y, len(first))
        self.estimators_, self._counts_unseen = clone(transformers), True
        self.maps_ = [
            _fit_map(fit_unit_vectors(transformer, first + second), y, alpha, max_iter)
            for transformer in self.estimators_
        ]
        return self

    @reads_snapshot
    def transform(self, X: Any) -> Any:
        """Compute vectors whose cosines are the learned similarities, apart from unseen terms.

        Parameters
        ----------
        X : iterable of texts

        Returns
        -------
        vectors : ndarray or sparse matrix of shape (n_texts, n_features)
        """
        check_is_fitted(self)
        parts = [part / len(self.maps_) ** 0.5 for part in self._map_texts(as_texts(X), False)]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr")
        return np.hstack(parts)

    def _map_texts(self, texts: Any, counts_unseen: bool) -> Iterator[Any]:
        """Yield the mapped unit vectors of each transformer. Unseen terms have the weight 1."""
        for transformer, weights in zip(self.estimators_, self.maps_, strict=True):
            vectors = transform_texts(transformer, texts, counts_unseen).vectors
            if sparse.issparse(vectors):
                is_known = vectors.indices < len(weights)
                vectors.data[is_known] *= weights[vectors.indices[is_known]]
            else:
                vectors = vectors @ weights if weights.ndim == 2 else vectors * weights
            yield as_unit_rows(vectors, len(texts))

    def _score_pairs(self, first: list, second: list) -> np.ndarray:
        def score_block(start: int, stop: int) -> np.ndarray:
            a, b = (
                list(self._map_texts(x[start:stop], self._counts_unseen)) for x in (first, second)
            )
            ab, aa, bb = (
                sum(map(multiply_rows, *x, strict=True)) for x in ((a, b), (a, a), (b, b))
            )
            return (ab / np.sqrt(np.maximum(aa * bb, _EPSILON))).clip(-1, 1)

        return np.concatenate(map_blocks(score_block, len(first), TEXTS_PER_BATCH, 1))

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "maps_"):
            return None
        fields = {"estimators": self.estimators_, "maps": self.maps_}
        return fields | {"counts_unseen_terms": self._counts_unseen}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.estimators_, self.maps_ = fields["estimators"], fields["maps"]
        self._counts_unseen = fields["counts_unseen_terms"]
        require(len(self.estimators_) == len(self.maps_) > 0)
        for weights in self.maps_:
            require_array(weights, "f4", *[len(weights)] * (2 if np.ndim(weights) > 1 else 1))


def _fit_map(vectors: Any, y: np.ndarray, alpha: float, max_iter: int) -> np.ndarray:
    n_features = vectors.shape[1]
    is_linear_map = not sparse.issparse(vectors) and n_features <= _MAX_MAP_FEATURES
    model = _make_linear_model(vectors) if is_linear_map else _make_diagonal_model(vectors)
    penalty = alpha * (_MAP_PENALTY if is_linear_map else 1) / len(y)
    target = (y - y.mean()) / np.linalg.norm(y - y.mean())

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        cosines, backward = model(parameters)
        centered = cosines - cosines.mean(dtype=np.float64)
        norm = np.linalg.norm(centered) + _EPSILON
        correlation = centered @ target / norm
        gradient = (correlation * centered / norm - target) / norm
        loss = penalty * np.square(parameters).sum() / 2 - correlation
        return loss, backward(gradient) + penalty * parameters

    x0 = np.zeros(n_features ** (2 if is_linear_map else 1))
    options = {"maxiter": max_iter, "maxcor": 5}
    x = optimize.minimize(compute_loss, x0, jac=True, method="L-BFGS-B", options=options).x
    weights = np.eye(n_features) + x.reshape(n_features, -1) if is_linear_map else np.exp(x)
    return weights.astype(np.float32)


def _make_linear_model(vectors: np.ndarray) -> CosineModel:
    """Model the cosines after a linear map. Row ``i`` is paired with row ``n_pairs + i``.

    Cosines depend only on ``M @ M.T``, so triangular and symmetric products halve the work. All
    use SciPy's BLAS, as L-BFGS does: the threads of NumPy's BLAS would compete with it.
    """
    pairs = vectors.astype(np.float32, copy=False).reshape(2, len(vectors) // 2, -1)
    n_features = pairs.shape[2]

    def forward(parameters: np.ndarray) -> tuple[np.ndarray, Callable]:
        matrix = np.eye(n_features) + parameters.reshape(n_features, n_features)
        factor = cholesky(blas.dsyrk(1, matrix) + 1e-9 * np.eye(n_features))
        mapped = blas.strmm(1, factor, pairs.reshape(-1, n_features).T).T.reshape(pairs.shape)
        norms = np.sqrt(np.vecdot(mapped, mapped))
        norms[norms == 0] = 1
        values = (np.vecdot(*mapped) / norms.prod(axis=0)).clip(-1, 1)

        def backward(gradient: np.ndarray) -> np.ndarray:
            # With a and b divided by their mapped L2 norms, a cosine c has the gradient
            # ((1 - c) * outer(a + b, a + b) - (1 + c) * outer(a - b, a - b)) @ M / 2.
            # Each pair contributes one outer product to add and one to subtract.
            signs = np.sign(gradient) * [[1], [-1]]
            magnitudes = np.sqrt(abs(gradient) * (1 - signs * values) / 2)
            scales = np.stack([magnitudes / norms[0], magnitudes * signs / norms[1]], 2, dtype="f4")
            np.matmul(scales.swapaxes(0, 1), pairs.swapaxes(0, 1), out=mapped.swapaxes(0, 1))
            added, subtracted = (blas.ssyrk(1, rows.T) for rows in mapped)
            return blas.dsymm(1, added - subtracted, matrix).ravel()

        return values, backward

    return forward


def _make_diagonal_model(vectors: Any) -> CosineModel:
    """Model the cosines after each feature is multiplied by the exponential of its parameter."""
    vectors, n_pairs = sparse.csr_array(vectors), vectors.shape[0] // 2
    a, b = vectors[:n_pairs], vectors[n_pairs:]
    ab, aa, bb = a * b, a * a, b * b

    def forward(parameters: np.ndarray) -> tuple[np.ndarray, Callable]:
        squares = np.exp(2 * parameters.clip(-20, 20))
        first, second = aa @ squares + _EPSILON, bb @ squares + _EPSILON
        norms = np.sqrt(first * second)
        values = ab @ squares / norms

        def backward(gradient: np.ndarray) -> np.ndarray:
            norm_gradient = (gradient * values / first) @ aa + (gradient * values / second) @ bb
            return squares * ((2 * gradient / norms) @ ab - norm_gradient)

        return values, backward

    return forward
