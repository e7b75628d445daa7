"""Term weights as pure formulas on arrays. ``n`` is the number of documents."""

from typing import Any, NamedTuple

import numpy as np

from .utils.validation import check_number, check_option


def compute_idf(df: np.ndarray, n: int, smooth: bool = True) -> np.ndarray:
    """Return scikit-learn's ``log((1 + n) / (1 + df)) + 1``, or ``log(n / df) + 1``."""
    with np.errstate(divide="ignore"):
        return np.log((n + smooth) / (df + float(smooth))) + 1


def compute_textbook_idf(df: np.ndarray, n: int) -> np.ndarray:
    """Return ``log(n / (df + 1))``, which is negative for a term in every document."""
    return np.log(n / (df + 1.0))


def sublinear_tf(tf: np.ndarray) -> np.ndarray:
    return 1 + np.log(tf)


def compute_sif_weights(probability: np.ndarray, a: float) -> np.ndarray:
    """Return the smooth inverse frequency, ``a / (a + p)``."""
    return a / (a + probability)


def compute_usif_constant(probabilities: np.ndarray, length: float) -> float:
    """Return uSIF's ``a``. At least one word is frequent and one is rare, so 0 < a < inf."""
    size = max(len(probabilities), 2)
    n_frequent = int((probabilities > 1 - (1 - 1 / size) ** length).sum())
    alpha = min(max(n_frequent, 1), size - 1) / size
    return 2 * (1 - alpha) / (alpha * size)


def compute_usif_weights(probability: np.ndarray, a: float) -> np.ndarray:
    return a / (probability + a / 2)


def _compute_robertson_idf(df: np.ndarray, n: int) -> np.ndarray:
    return np.log((n - df + 0.5) / (df + 0.5))


# Each takes df >= 1, n and epsilon.
BM25_IDFS = {
    "smooth": lambda df, n, epsilon: np.log((n + 1) / (df + 0.5)),
    "robertson": lambda df, n, epsilon: _compute_robertson_idf(df, n),
    "floor": lambda df, n, epsilon: np.maximum(_compute_robertson_idf(df, n), 0.0),
    "epsilon": lambda df, n, epsilon: np.maximum(_compute_robertson_idf(df, n), epsilon),
    "atire": lambda df, n, epsilon: np.log(n / df),
    "plus": lambda df, n, epsilon: np.log((n + 1) / df),
}
# Each variant's published idf and delta.
_BM25_VARIANTS = {"okapi": ("smooth", 0.0), "bm25l": ("smooth", 0.5), "bm25+": ("plus", 1.0)}


def normalize_term_frequency(
    tf: np.ndarray, length: np.ndarray | int, mean_length: np.ndarray | float, b: np.ndarray | float
) -> np.ndarray:
    """Return ``tf / (1 - b + b * length / mean_length)``, and 0 where tf is 0."""
    return tf / np.maximum(1 - b + b * length / mean_length, 1e-300)


class BM25Formula(NamedTuple):
    """A BM25 variant, excluding its document length normalization."""

    variant: str
    k1: float
    delta: float
    idf_name: str
    epsilon: float

    @staticmethod
    def from_parameters(variant: str, k1: Any, delta: Any, idf: str, epsilon: Any) -> BM25Formula:
        check_option("variant", variant, _BM25_VARIANTS)
        check_option("idf", idf, ("auto", *BM25_IDFS))
        default_idf, default_delta = _BM25_VARIANTS[variant]
        return BM25Formula(
            variant,
            check_number("k1", k1),
            default_delta if delta is None else check_number("delta", delta),
            default_idf if idf == "auto" else idf,
            check_number("epsilon", epsilon, above=True),
        )

    def idf(self, df: np.ndarray, n: int) -> np.ndarray:
        """Return the idf. A document frequency of 0 is treated as 1."""
        return BM25_IDFS[self.idf_name](np.maximum(df, 1), max(n, 1), self.epsilon)

    def saturate(self, frequency: np.ndarray) -> np.ndarray:
        """Return the term part of a score, from the normalized frequency of a present term."""
        if self.variant == "bm25l":
            frequency = frequency + self.delta
        component = (self.k1 + 1) * (frequency / (self.k1 + frequency))
        return component + self.delta if self.variant == "bm25+" else component


def saturate_query_frequency(tf: np.ndarray, k3: float) -> np.ndarray:
    """Return ``(k3 + 1) * tf / (k3 + tf)``."""
    return (k3 + 1) * tf / (k3 + tf)
