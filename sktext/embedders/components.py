"""The principal components of sentence vectors, and whitening."""

import numpy as np
from scipy.linalg import eigh

from ..utils.validation import check_integer, is_auto
from .moments import Moments

# An eigenvalue this far below the largest is float32 rounding error.
_EIGENVALUE_TOLERANCE = 1e-11
# With fewer texts, the leading component represents a few similar texts, not all of them.
_TEXTS_PER_COMPONENT = 10


def check_n_components(n_components: int | str) -> int | str:
    if is_auto(n_components):
        return n_components
    return check_integer('n_components, unless it is "auto",', n_components)


def compute_principal_components(
    moments: Moments, n_components: int | str, n_default: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading uncentered right singular vectors as rows, and their eigenvalues.

    ``"auto"`` is `n_default`, or fewer if the number or the rank of the texts is too low.
    """
    n_requested = n_default if isinstance(n_components, str) else n_components
    eigenvalues, components = _compute_eigenpairs(moments.gram_matrix, n_requested + 2)
    rank = int((eigenvalues > _EIGENVALUE_TOLERANCE * eigenvalues[0]).sum())
    # If only one dimension remains, every cosine is 1 or -1.
    max_components = max(rank - 2, 0)
    if isinstance(n_components, str):
        n_components = min(n_default, max_components, moments.n_texts // _TEXTS_PER_COMPONENT)
    elif n_components > max_components:
        raise ValueError(
            f"n_components={n_components} would erase all variation: the vectors "
            f"of the {moments.n_texts} sample(s) span only {rank} dimension(s). Fit on more "
            f'texts, or set n_components to "auto" or at most {max_components}.'
        )
    return components[:n_components], eigenvalues[:n_components]


def compute_whitening(moments: Moments, removed: np.ndarray, n_axes: int | None) -> np.ndarray:
    """Return the map from centered vectors to unit variance, without the `removed` components.

    An axis along which the training texts do not vary gets a column of zeros.
    """
    n_remaining = len(moments.mean) - len(removed)
    n_axes = n_remaining if n_axes is None else n_axes
    if n_axes > n_remaining:
        raise ValueError(
            f"whiten={n_axes}, but only {n_remaining} dimensions remain. Use fewer axes."
        )
    projection = np.eye(len(moments.mean)) - removed.T @ removed
    covariance = projection @ moments.scatter @ projection / max(moments.n_texts, 1)
    variances, axes = _compute_eigenpairs(covariance, n_axes)
    threshold = _EIGENVALUE_TOLERANCE * max(variances[0], moments.mean @ moments.mean)
    variances, axes = variances[:n_axes], axes[:n_axes]
    if moments.n_texts <= n_axes + 1 or (variances > threshold).sum() < min(n_axes, 2):
        raise ValueError(
            f"Whitening {n_axes} axes requires more than {n_axes + 1} different texts, but got "
            f"{moments.n_texts} sample(s). Fit on more, or set whiten to fewer axes or to False."
        )
    scales = np.where(variances > threshold, variances, np.inf) ** -0.5
    return (projection @ axes.T * scales).astype(np.float32)


def _compute_eigenpairs(matrix: np.ndarray, n_leading: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at least `n_leading`, descending. Each vector's largest entry is positive."""
    size, values = len(matrix), np.empty(0)
    if n_leading < size // 8:
        values, columns = eigh(matrix, subset_by_index=(size - n_leading, size - 1))
    if len(values) < n_leading:  # LAPACK can also return too few, if many are equal
        values, columns = np.linalg.eigh(matrix)
    rows = columns.T[::-1]
    largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=1)[:, None], axis=1)
    return values[::-1], rows * np.sign(largest)
