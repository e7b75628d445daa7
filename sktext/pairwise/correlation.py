"""Correlation of predicted with true similarities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats


def pearson(y_true: Any, y_pred: Any) -> float:
    """Compute the linear correlation of predicted with true similarities.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_pairs,)

    Returns
    -------
    correlation : float
        0 if `y_pred` is constant.
    """
    return _compute_correlation(stats.pearsonr, y_true, y_pred)


def spearman(y_true: Any, y_pred: Any) -> float:
    """Compute the rank correlation of predicted with true similarities.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_pairs,)

    Returns
    -------
    correlation : float
        0 if `y_pred` is constant.
    """
    return _compute_correlation(stats.spearmanr, y_true, y_pred)


def check_similarities(y: Any, n_pairs: int) -> np.ndarray:
    """Return the true similarities, if a correlation with them is defined."""
    y = _check_scores("true", y, n_pairs)
    if n_pairs < 2 or y.min() == y.max():
        raise ValueError(
            "A correlation requires at least two different true similarities. If the pairs are "
            "sorted by label, shuffle the folds: cv=KFold(shuffle=True, random_state=0)."
        )
    return y


def _check_scores(name: str, values: Any, n_pairs: int) -> np.ndarray:
    values = np.asarray(values, np.float64)
    if values.shape not in ((n_pairs,), (n_pairs, 1)):
        raise ValueError(
            f"The {name} similarities have the shape {values.shape}. Pass one number for each of "
            f"the {n_pairs} pairs."
        )
    values = values.ravel()
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise ValueError(f"The {name} similarity of pair {row} is {values[row]}. Drop that pair.")
    return values


def _compute_correlation(function: Callable, y_true: Any, y_pred: Any) -> float:
    y_pred = _check_scores("predicted", y_pred, len(y_pred))
    y_true = check_similarities(y_true, len(y_pred))
    return 0.0 if y_pred.min() == y_pred.max() else float(function(y_true, y_pred).statistic)
