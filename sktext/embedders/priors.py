"""Predicting each token's vector from its features, which also adapts the unseen tokens."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ..vectors.spelling import normalize_rows
from .initialization import InitialVectors

_MAX_PASSAGES = 30_000  # enough for the parameters that all tokens share
_MAP_PENALTY = 1.0
_WEIGHT_PENALTY = 1.0
_N_WEIGHT_ITERATIONS = 8
_BLOCK_ROWS = 2**13


def fit_prior(
    counts: sparse.csr_array, initial: InitialVectors, weights: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``features @ mapping`` and ``weights * exp(features @ coefficients)`` for all rows.

    The sum of a text's weighted rows points to its unit target. `counts` has a column for each row.
    """
    counts, targets = counts[:_MAX_PASSAGES], targets[:_MAX_PASSAGES]
    used = counts.sum(axis=0).nonzero()[0]
    sources = [m for m in (initial.vectors.matrix, initial.input_embeddings) if m is not None]
    means = [normalize_rows(source[used], 1).sum(axis=0) / (len(used) + 1) for source in sources]

    def get_features(rows: np.ndarray) -> np.ndarray:
        units = [normalize_rows(source[rows], 1) for source in sources]
        centered = [normalize_rows(unit - mean, 1) for unit, mean in zip(units, means, strict=True)]
        return np.hstack(centered) * units[0].any(axis=1, keepdims=True)

    design, features = (counts[:, used] * weights[used]).tocsr(), get_features(used)
    default = np.eye(features.shape[1], targets.shape[1], dtype=np.float32) * initial.is_aligned
    mapping = _fit_mapping(design, features, features[:, : len(means[0])], targets, default)
    coefficients = np.zeros(features.shape[1], np.float32)
    if initial.is_aligned:  # on other features, such as hashed n-grams, the weights overfit
        coefficients = _fit_log_weights(design, features, features @ mapping, targets)
        design = (design * np.exp(features @ coefficients)).tocsr()
    mapping = _fit_mapping(design, features, features @ mapping, targets, default)

    matrix = np.empty((len(weights), targets.shape[1]), np.float32)
    factors = np.empty_like(weights)
    for rows in np.array_split(np.arange(len(weights)), len(weights) // _BLOCK_ROWS + 1):
        features = get_features(rows)
        matrix[rows], factors[rows] = features @ mapping, np.exp(features @ coefficients)
    return matrix, weights * factors


def compute_inverse_norms(matrix: np.ndarray) -> np.ndarray:
    """Return a column of the rows' inverse L2 norms, with 0 for a zero row."""
    norms = np.sqrt(np.vecdot(matrix, matrix))[:, None]
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-6)


def _fit_mapping(
    design: sparse.csr_array,
    features: np.ndarray,
    current: np.ndarray,
    targets: np.ndarray,
    default: np.ndarray,
) -> np.ndarray:
    """Return the ridge regression toward `default`, scaled to give rows of median norm 1.

    Each text is divided by the norm of its sum of the `current` rows.
    """
    sums = design @ features
    sums *= compute_inverse_norms(design @ current)
    gram = sums.T @ sums + _MAP_PENALTY * np.eye(features.shape[1])
    mapping = np.linalg.solve(gram, sums.T @ targets + _MAP_PENALTY * default).astype(np.float32)
    return mapping / (np.median(np.linalg.norm(features @ mapping, axis=1)) or 1)


def _fit_log_weights(
    design: sparse.csr_array, features: np.ndarray, matrix: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return the coefficients of the rows' log weights that maximize the cosines with `targets`."""
    transposed = design.T.tocsr()

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        weighted = matrix * np.exp(features @ coefficients.astype(np.float32))[:, None]
        units = design @ weighted
        units *= (scales := compute_inverse_norms(units))
        cosines = np.vecdot(units, targets)
        sum_gradients = (units * cosines[:, None] - targets) * scales
        gradient = np.vecdot(transposed @ sum_gradients, weighted) @ features
        loss = _WEIGHT_PENALTY * coefficients @ coefficients - cosines.sum(dtype=np.float64)
        return loss, gradient + 2 * _WEIGHT_PENALTY * coefficients

    start, options = np.zeros(features.shape[1]), {"maxiter": _N_WEIGHT_ITERATIONS}
    result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
    return result.x.astype(np.float32)
