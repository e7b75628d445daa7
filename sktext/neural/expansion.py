"""Vocabulary expansion: a regression of the learned embeddings on the pretrained word vectors."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .architecture import INPUT_RMS, N_RESERVED, Weights

_BLOCK_WORDS = 4096


class NormalEquations(NamedTuple):
    """The design matrix is ``A = [input_vectors, 1]``, for the words that have a pretrained vector.

    The equations persist between calls of `partial_fit`, so only changed rows are multiplied.
    """

    embeddings: Weights
    gram: np.ndarray  # A.T @ A
    products: Weights  # A.T @ embeddings

    @classmethod
    def make_empty(cls, expansions: Weights, n_dimensions: int) -> Self:
        return cls(
            {name: np.zeros((N_RESERVED, matrix.shape[1])) for name, matrix in expansions.items()},
            np.zeros((n_dimensions + 1, n_dimensions + 1)),
            {name: np.zeros(matrix.shape) for name, matrix in expansions.items()},
        )

    def update_rows(
        self, weights: Weights, find_inputs: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> Self:
        """Return the equations for `weights`. `find_inputs` returns the known ids and vectors."""
        embeddings = {name: weights[name] for name in self.embeddings}
        gram, products = self.gram.copy(), {name: p.copy() for name, p in self.products.items()}
        n_old, n_rows = (len(next(iter(group.values()))) for group in (self.embeddings, embeddings))
        is_changed = np.arange(n_rows) >= n_old
        for name, old in self.embeddings.items():
            is_changed[:n_old] |= (embeddings[name][:n_old] != old).any(1)
        changed_ids = np.flatnonzero(is_changed[N_RESERVED:])
        for start in range(0, len(changed_ids), _BLOCK_WORDS):
            word_ids, inputs = find_inputs(changed_ids[start : start + _BLOCK_WORDS])
            design, rows = np.column_stack((inputs, np.ones(len(word_ids)))), N_RESERVED + word_ids
            first_new = np.searchsorted(rows, n_old)
            gram += design[first_new:].T @ design[first_new:]
            for name, old in self.embeddings.items():
                delta = embeddings[name][rows].astype(np.float64)
                delta[:first_new] -= old[rows[:first_new]]
                products[name] += design.T @ delta
        return type(self)(embeddings, gram, products)

    def solve(self, expansions: Weights) -> Weights:
        """Return the ridge solution that is regularized toward the previous `expansions`."""
        if not self.gram.any():
            return expansions
        n_dimensions = len(self.gram) - 1
        penalties = np.append(np.full(n_dimensions, INPUT_RMS**2 * n_dimensions), 0)
        inverse = np.linalg.inv(self.gram + np.diag(penalties))
        return {
            name: (old + inverse @ (self.products[name] - self.gram @ old)).astype(np.float32)
            for name, old in expansions.items()
        }
