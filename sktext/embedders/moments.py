"""The additive statistics of sentence vectors."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """The count, the mean and the scatter matrix of vectors.

    `scatter` may be only the diagonal. The moments of several parts `merge` exactly.
    """

    n_texts: int
    mean: np.ndarray
    scatter: np.ndarray

    @staticmethod
    def from_vectors(vectors: np.ndarray, diagonal: bool = False) -> Moments:
        deviations = vectors.astype(np.float64)
        mean = deviations.sum(axis=0) / max(len(vectors), 1)
        deviations -= mean
        if diagonal:
            return Moments(len(vectors), mean, np.einsum("ij,ij->j", deviations, deviations))
        return Moments(len(vectors), mean, deviations.T @ deviations)

    @staticmethod
    def merge(parts: Iterable[Moments]) -> Moments:
        return reduce(_merge_two, parts)

    @property
    def gram_matrix(self) -> np.ndarray:
        """``V.T @ V`` for the matrix ``V`` of the vectors."""
        return self.scatter + self.n_texts * np.outer(self.mean, self.mean)


def _merge_two(a: Moments, b: Moments) -> Moments:
    n_texts, difference = a.n_texts + b.n_texts, b.mean - a.mean
    fraction = b.n_texts / max(n_texts, 1)
    product = np.outer if a.scatter.ndim == 2 else np.multiply
    correction = product(a.n_texts * fraction * difference, difference)
    return Moments(n_texts, a.mean + fraction * difference, a.scatter + b.scatter + correction)
