"""Vectors from character n-grams. Word ``i`` is the UTF-8 in ``text[starts[i]:ends[i]]``."""

import numpy as np
from numpy import float32, ndarray, uint64

from ..text._vocabulary_kernels import find_id
from ..utils.jit import as_unsigned, hash_uint64, inline_kernel, kernel, kernel_with_options

# Only this prefix of a word is split into subwords and n-grams. The whole word is hashed.
_MAX_PREFIX_BYTES = 48
# A subword is at least three letters or one Han character.
_MIN_SUBWORD_BYTES, _MAX_SUBWORD_BYTES = 3, 15
NOISE_WINDOWS = 2**15
_BOUNDARY_MARKER = uint64(0xFF)
_SEED = uint64(0x243F6A8885A308D3)

# Reassociation lets sums use SIMD instructions.
_inner_sum_kernel = kernel_with_options(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True)


@inline_kernel
def _is_boundary(text: ndarray, position: int, end: int) -> bool:
    return position == end or text[as_unsigned(position)] & 0xC0 != 0x80


@inline_kernel
def _add_noise(key: uint64, noise: ndarray, out: ndarray) -> None:
    key = hash_uint64(key + _SEED)
    first = as_unsigned(key & uint64(NOISE_WINDOWS - 1))
    sign = float32(1) if key >> uint64(63) else float32(-1)
    for j in range(out.size):
        out[j] += sign * noise[first + as_unsigned(j)]


@_inner_sum_kernel
def _hash_word(
    text: ndarray, start: int, end: int, noise: ndarray, column: int, out: ndarray
) -> None:
    """Make `out` a unit vector: the sum of a window of `noise` for each feature of the word.

    The features are the whole word, each character of three bytes or more, and the n-grams that
    first reach three bytes and two characters, counting a marker at each end of the word.
    """
    row = out[column:]
    for j in range(out.size):
        out[j] = 0
    key = _SEED
    for position in range(start, end):
        key = hash_uint64(key ^ uint64(text[as_unsigned(position)]))
    _add_noise(key, noise, row)
    for first in range(start - 1, min(end, start + _MAX_PREFIX_BYTES)):
        if first >= start and not _is_boundary(text, first, end):
            continue
        ngram, n_characters = uint64(0), 0
        for last in range(first, end + 1):
            inside = start <= last < end
            if not inside and first >= start and text[as_unsigned(first)] >= 0xE0:
                break
            ngram = ngram << uint64(8) | (
                uint64(text[as_unsigned(last)]) if inside else _BOUNDARY_MARKER
            )
            if inside and not _is_boundary(text, last + 1, end):
                continue
            n_characters += 1
            if last - first >= 2:
                if first >= start or text[as_unsigned(start)] < 0xE0:
                    _add_noise(ngram, noise, row)
                if n_characters > 1:
                    break
    squared_norm = float32(1e-30)
    for j in range(row.size):
        squared_norm += row[j] * row[j]
    factor = float32(1) / np.sqrt(squared_norm)
    for j in range(row.size):
        row[j] *= factor


@_inner_sum_kernel
def _scale_to_norm(row: ndarray, norm: float) -> None:
    squared_norm = 0.0
    for j in range(row.size):
        squared_norm += np.float64(row[j]) * np.float64(row[j])
    if squared_norm > 0:
        factor = norm / np.sqrt(squared_norm)
        for j in range(row.size):
            row[j] *= factor


@_inner_sum_kernel
def _add_row(matrix: ndarray, row: int, weight: float32, out: ndarray) -> None:
    source = matrix[as_unsigned(row)]
    for j in range(out.size):
        out[j] += weight * source[j]


@_inner_sum_kernel
def _encode_word(encoder: tuple, text: ndarray, start: int, end: int, out: ndarray) -> None:
    """Write the vector that `OOVEncoder` defines. Subwords are matched greedily from the left."""
    known, matrix, subword_weight, noise, column, norm = encoder
    _hash_word(text, start, end, noise, column, out)
    first, stop = start, min(end, start + _MAX_PREFIX_BYTES)
    while first < stop:
        next_first = first + 1
        if _is_boundary(text, first, end):
            for last in range(
                min(stop, first + _MAX_SUBWORD_BYTES), first + _MIN_SUBWORD_BYTES - 1, -1
            ):
                row = find_id(known, text, first, last) if _is_boundary(text, last, end) else -1
                if row >= 0:
                    weight = float32((last - first) / (end - start)) * subword_weight
                    _add_row(matrix, row, weight, out)
                    next_first = last
                    break
        first = next_first
    _scale_to_norm(out, norm)


@kernel
def hash_words(words: tuple, noise: ndarray, column: int, out: ndarray) -> None:
    text, starts, ends = words
    for i in range(starts.size):
        _hash_word(text, starts[i], ends[i], noise, column, out[i])


@kernel
def encode_words(encoder: tuple, words: tuple, out: ndarray) -> None:
    text, starts, ends = words
    for i in range(starts.size):
        _encode_word(encoder, text, starts[i], ends[i], out[i])


@kernel_with_options(fastmath={"reassoc", "contract"})
def multiply_rows(csr: tuple, rows: ndarray, matrix: ndarray, out: ndarray) -> None:
    """Write the sparse-dense product ``csr[rows] @ matrix`` to `out`."""
    offsets, indices, values = csr
    for i in range(rows.size):
        target = out[i]
        for j in range(target.size):
            target[j] = 0
        for entry in range(offsets[rows[i]], offsets[rows[i] + 1]):
            _add_row(matrix, np.int64(indices[entry]), values[entry], target)


@kernel
def normalize_rows(matrix: ndarray, norm: float) -> None:
    """Scale each nonzero row to the L2 norm `norm`."""
    for i in range(matrix.shape[0]):
        _scale_to_norm(matrix[i], norm)
