"""Mapping words to subword rows, as CSR arrays with one row for each word.

A word that has its own row (``word_rows[i] >= 0``) gets no subwords.
"""

import numpy as np
from numpy import ndarray, uint32

from ..utils.jit import as_unsigned, kernel

# Values of `token_rows` for the tokens that have no row.
SKIPPED, UNKNOWN = -1, -2


@kernel
def append_subwords(
    token_ids: ndarray, token_rows: ndarray, cache_ids: ndarray, cache: tuple, size: int
) -> int:
    """Append the rows of `token_ids`, in which -1 ends each word, and return the new `size`.

    A word with an unknown token gets no rows, because all such words would otherwise match.
    """
    spans, rows = cache
    index = 0
    for cache_id in cache_ids:
        spans[cache_id, 0], has_unknown = size, False
        while token_ids[index] >= 0:
            row = token_rows[token_ids[index]] if token_ids[index] < token_rows.size else UNKNOWN
            rows[size] = row
            size += row >= 0
            has_unknown |= row == UNKNOWN
            index += 1
        if has_unknown:
            size = spans[cache_id, 0]
        spans[cache_id, 1] = size
        index += 1
    return size


@kernel
def count_subwords(cache_ids: ndarray, word_rows: ndarray, spans: ndarray, offsets: ndarray) -> int:
    """Write the CSR offsets and return the last one, or -1 if a required span is missing."""
    size = offsets[0] = 0
    for word in range(word_rows.size):
        if word_rows[word] < 0:
            cache_id = as_unsigned(cache_ids[word])
            if spans[cache_id, 0] < 0:
                return -1
            size += spans[cache_id, 1] - spans[cache_id, 0]
        offsets[word + 1] = size
    return size


@kernel
def gather_subwords(cache_ids: ndarray, cache: tuple, out: tuple) -> None:
    """Write the CSR indices and values for the offsets from `count_subwords`."""
    spans, rows = cache
    offsets, indices, weights = out
    for word in range(cache_ids.size):
        shift = spans[as_unsigned(cache_ids[word]), 0] - offsets[word]
        for entry in range(offsets[word], offsets[word + 1]):
            indices[as_unsigned(entry)] = rows[as_unsigned(entry + shift)]
            weights[as_unsigned(entry)] = 1


@kernel
def hash_fasttext_ngrams(
    words: tuple, word_rows: ndarray, config: tuple, out: ndarray, offsets: ndarray
) -> None:
    """Write fastText's bucket of each n-gram of ``<word>``: FNV-1a over its signed bytes."""
    text, starts, ends = words
    min_n, max_n, n_buckets, first_row = config
    size = offsets[0] = 0
    for i in range(starts.size):
        start, end = starts[i], ends[i]
        for first in range(start - 1 if word_rows[i] < 0 else end, end):
            if first >= start and text[first] & 0xC0 == 0x80:
                continue
            key, n = uint32(2166136261), 0
            for last in range(first, end + 1):
                byte = 0x3C if last < start else 0x3E if last == end else np.int8(text[last])
                key = uint32((key ^ uint32(byte)) * uint32(16777619))
                if start <= last < end - 1 and text[last + 1] & 0xC0 == 0x80:
                    continue
                n += 1
                if n > max_n:
                    break
                if n >= min_n and last >= start:
                    out[size], size = first_row + np.int64(key) % n_buckets, size + 1
        offsets[i + 1] = size
