"""Vectors for out-of-vocabulary words, from hashed character n-grams and known subwords.

Stored models depend on these vectors, so they must not change between releases.
"""

from functools import lru_cache
from hashlib import shake_128
from typing import NamedTuple

import numpy as np

from ..text.spans import Spans
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays, as_read_only
from . import _spelling_kernels as kernels

_SUBWORD_WEIGHT = 1.5  # relative to 1 for the hashed n-grams


class OOVEncoder(NamedTuple):
    """Sums a word's hashed n-grams and the longest `words` inside it, and scales that to `norm`.

    Each subword is weighted by the fraction of the word that it covers.
    """

    words: Vocabulary
    matrix: np.ndarray
    norm: float
    ngram_column: int

    def encode_words(self, words: Spans) -> np.ndarray:
        out = np.empty((len(words.starts), self.matrix.shape[1]), np.float32)
        weight, noise = np.float32(_SUBWORD_WEIGHT / self.norm), _make_noise(out.shape[1])
        encoder = self.words.arrays, self.matrix, weight, noise, self.ngram_column, self.norm
        kernels.encode_words(encoder, tuple(map(as_read_only, words)), out)
        return out


def hash_words(words: Spans, out: np.ndarray, column: int = 0) -> np.ndarray:
    """Fill ``out[:, column:]`` with unit vectors whose cosines estimate n-gram overlap."""
    kernels.hash_words(tuple(map(as_read_only, words)), _make_noise(out.shape[1]), column, out)
    return out


def multiply_rows(csr: CSRArrays, rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return ``csr[rows] @ matrix`` in float32."""
    out = np.empty((len(rows), matrix.shape[1]), np.float32)
    kernels.multiply_rows(tuple(csr), rows.astype(np.int64), as_read_only(matrix), out)
    return out


def allocate_matrix(n_rows: int, n_dimensions: int) -> np.ndarray:
    """Return an uninitialized float32 matrix on a cache line, from which pooling is 20% faster."""
    buffer = np.empty((size := n_rows * n_dimensions) + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size].reshape(n_rows, n_dimensions)


def normalize_rows(matrix: np.ndarray, norm: float) -> np.ndarray:
    """Scale each nonzero row of a contiguous matrix to the L2 norm `norm`, in place."""
    kernels.normalize_rows(matrix, float(norm))
    return matrix


@lru_cache(maxsize=8)
def _make_noise(n_dimensions: int) -> np.ndarray:
    """Return uniform values in (-1, 1). NumPy's generators do not guarantee a stable stream."""
    stream = shake_128(b"sktext").digest(2 * (kernels.NOISE_WINDOWS + n_dimensions))
    return as_read_only((np.frombuffer(stream, "<i2").astype(np.float32) + 0.5) / 2**15)
