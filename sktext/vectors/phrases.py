"""Merging consecutive words into the multi-word tokens of a model."""

import numpy as np

from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from .index import normalize_words

# Normalization does not change a word that has only the other bytes.
_MAY_CHANGE = ~np.isin(np.arange(256), list(b"abcdefghijklmnopqrstuvwxyz0123456789'.-"))


class PhraseMatcher:
    """Replaces the leftmost longest matches of `phrases`, whose words are separated by spaces."""

    def __init__(self, phrases: Vocabulary) -> None:
        builder = VocabularyBuilder()
        self._phrases = {
            tuple(builder.add(normalized.split()).tolist()): normalized
            for normalized in Vocabulary(normalize_words(phrases.get_term_bytes()))
        }
        self._words, self._max_words = builder.build(), max(map(len, self._phrases))
        # These have a last element for the code -1 of all other words.
        codes, keys = np.arange(len(self._words) + 1), [k for k in self._phrases if len(k) > 1]
        self._is_first, self._is_second = (np.isin(codes, [key[i] for key in keys]) for i in (0, 1))

    def merge_phrases(self, tokens: TokenSequences) -> TokenSequences:
        words, ids = tokens.vocabulary, tokens.ids
        codes = self._find_words(words)
        if not np.count_nonzero(is_first := self._is_first[codes]):
            return tokens
        starts = is_first.take(ids[:-1]).nonzero()[0]
        starts = starts[self._is_second[codes[ids[starts + 1]]]]
        row_ends = tokens.offsets[tokens.offsets.searchsorted(starts, "right")]
        matches, removed = {}, [-1]
        for start, row_end in zip(starts.tolist(), row_ends.tolist(), strict=True):
            key = tuple(codes[ids[start : min(start + self._max_words, row_end)]].tolist())
            while len(key) > 1 and key not in self._phrases:
                key = key[:-1]
            if len(key) > 1 and start > removed[-1]:
                matches[start] = self._phrases[key]
                removed += range(start + 1, start + len(key))
        if not matches:
            return tokens
        ids, builder = ids.copy(), VocabularyBuilder.starting_from(words)
        ids[list(matches)] = builder.add(list(matches.values()))
        offsets = tokens.offsets - np.searchsorted(removed[1:], tokens.offsets)
        return TokenSequences(np.delete(ids, removed[1:]), offsets, builder.build())

    def _find_words(self, words: Vocabulary) -> np.ndarray:
        """Return the id in `_words` of each word's normal form, or -1."""
        codes = self._words.find(words)
        if len(positions := _MAY_CHANGE.take(words.text).nonzero()[0]):
            ids = np.unique(words.offsets.searchsorted(positions, "right") - 1)
            codes[ids] = self._words.find(normalize_words(words.get_term_bytes(ids)))
        return codes
