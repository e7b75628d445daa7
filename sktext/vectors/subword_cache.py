"""The subword rows of the words that a tokenizer has already seen."""

from collections.abc import Callable

import numpy as np

from ..text.dispatch import compile_once
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from ..utils.arrays import CSRArrays
from . import _subword_kernels as kernels

# The library tokenizes longer inputs on threads, which are unsafe under fork.
_BLOCK_WORDS = 256
_append_subwords = compile_once(kernels.append_subwords)
_count_subwords = compile_once(kernels.count_subwords)
_gather_subwords = compile_once(kernels.gather_subwords)


class SubwordCache:
    """Word ``i`` has ``rows[slice(*spans[i])]``, or a span of -1 until it is tokenized.

    It is not thread-safe, and is invalid after an exception.
    """

    def __init__(self, token_rows: np.ndarray) -> None:
        self._token_rows, self._words, self._n_rows = token_rows, VocabularyBuilder(), 0
        self._spans, self._rows = np.empty((0, 2), np.int64), np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self._words)

    def get_subwords(
        self, words: Vocabulary, word_rows: np.ndarray, encode: Callable[[list[str]], np.ndarray]
    ) -> CSRArrays:
        """Return the rows of each word whose entry in `word_rows` is -1.

        `encode` returns the token ids of uncached words, with -1 after each word.
        """
        ids, offsets = self._words.add(words), np.empty(len(word_rows) + 1, np.int64)
        self._spans = _reserve_capacity(self._spans, len(self._words))
        while (size := _count_subwords(ids, word_rows, self._spans, offsets)) < 0:
            missing = ((word_rows < 0) & (self._spans[ids, 0] < 0)).nonzero()[0]
            for start in range(0, len(missing), _BLOCK_WORDS):
                block = missing[start : start + _BLOCK_WORDS]
                self._append_subwords(ids[block], encode(words.tolist(block)))
        out = offsets, np.empty(size, np.int32), np.empty(size, np.float32)
        _gather_subwords(ids, (self._spans, self._rows), out)
        return CSRArrays(*out)

    def _append_subwords(self, ids: np.ndarray, token_ids: np.ndarray) -> None:
        self._rows = _reserve_capacity(self._rows, self._n_rows + len(token_ids))
        cache = self._spans, self._rows
        self._n_rows = _append_subwords(token_ids, self._token_rows, ids, cache, self._n_rows)


def _reserve_capacity(array: np.ndarray, size: int) -> np.ndarray:
    """Return `array` with at least `size` rows. New rows are -1."""
    if size <= len(array):
        return array
    padding = np.full((2 * size - len(array), *array.shape[1:]), -1, array.dtype)
    return np.concatenate([array, padding])
