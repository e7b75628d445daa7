"""The frequent pairs of adjacent words."""

from typing import NamedTuple, Self

import numpy as np

from ..text.dispatch import compile_once
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays, compute_offsets
from ..utils.records import Fields, require_indices, require_offsets, require_type
from ._bigram_kernels import find_bigrams

_MIN_COUNT = 2
_find_bigrams = compile_once(find_bigrams)


class BigramIndex(NamedTuple):
    """Word ``i`` starts the bigrams ``offsets[i]:offsets[i + 1]``, whose `second_ids` ascend."""

    words: Vocabulary
    offsets: np.ndarray
    second_ids: np.ndarray

    @classmethod
    def from_tokens(cls, tokens: TokenSequences, max_bigrams: int) -> Self:
        """Index the most frequent bigrams that occur at least twice."""
        rows = np.arange(len(tokens)).repeat(tokens.lengths)
        keys = tokens.ids[:-1].astype(np.int64) << 32 | tokens.ids[1:]
        keys, counts = np.unique(keys[rows[:-1] == rows[1:]], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:max_bigrams]
        keys = np.sort(keys[order[counts[order] >= _MIN_COUNT]])
        used, ids = np.unique(np.stack([keys >> 32, keys & 0xFFFFFFFF]), return_inverse=True)
        offsets = compute_offsets(np.bincount(ids[0], minlength=len(used)))
        return cls(tokens.vocabulary.take(used), offsets, ids[1].astype(np.int32))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        n_words = len(require_type(fields["words"], Vocabulary))
        second_ids = require_indices(fields["second_ids"], "i4", None, stop=n_words)
        require_offsets(fields["offsets"], len(second_ids), n_words)
        return cls(**fields)

    def find_bigrams(self, tokens: TokenSequences, word_ids: np.ndarray, rows: slice) -> CSRArrays:
        """Return the bigram counts of `rows`. `word_ids` is ``words.find(tokens.vocabulary)``."""
        offsets = tokens.offsets[rows.start : rows.stop + 1]
        out = np.empty(len(offsets), np.int64), np.empty(offsets[-1] - offsets[0], np.int32)
        _find_bigrams(tokens.ids, offsets, word_ids, self[1:], out)
        return CSRArrays(out[0], out[1][: out[0][-1]], np.ones(out[0][-1], np.float32))
