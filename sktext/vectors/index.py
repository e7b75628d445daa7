"""Finding a word's row: its exact entry, or one with the same normal form."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.corpus import Corpus
from ..text.normalization import DEFAULT_NORMALIZER, Normalizer
from ..text.spans import Spans, decode, delimit, take_spans
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from .validation import as_words

type WordFilter = Callable[[Spans], np.ndarray]

_BLOCK_WORDS = 2**14


class WordIndex(NamedTuple):
    """`aliases` are the normal forms that are not in `words`. Each has its first entry's row."""

    words: Vocabulary
    aliases: Vocabulary
    alias_rows: np.ndarray
    normalizer: Normalizer = DEFAULT_NORMALIZER

    @classmethod
    def from_words(cls, words: Vocabulary) -> Self:
        builder, rows = VocabularyBuilder(), [np.empty(0, np.int32)]
        for start in range(0, len(words), _BLOCK_WORDS):
            block = np.arange(start, min(start + _BLOCK_WORDS, len(words)), dtype=np.int32)
            normalized = normalize_words(words.get_term_bytes(block))
            new, size = (words.find(normalized) < 0).nonzero()[0], len(builder)
            alias_ids = builder.add(take_spans(normalized, new))
            rows.append(block[new[find_first_occurrences(alias_ids, size)]])
        return cls(words, builder.build(), np.concatenate(rows))

    def find_rows(self, words: Vocabulary) -> np.ndarray:
        """Return the row of each word, or -1."""
        rows = self.words.find(words)
        missing = (rows < 0).nonzero()[0]
        for start in range(0, len(missing), _BLOCK_WORDS):
            ids = missing[start : start + _BLOCK_WORDS]
            normalized = normalize_words(words.get_term_bytes(ids), self.normalizer)
            rows[ids], aliases = self.words.find(normalized), self.aliases.find(normalized)
            rows[ids[aliases >= 0]] = self.alias_rows[aliases[aliases >= 0]]
        return rows


def normalize_words(words: Spans, normalizer: Normalizer = DEFAULT_NORMALIZER) -> Spans:
    """Return the normal form of words whose buffer has `END` after each one."""
    return delimit(normalizer.normalize_texts(decode(words.buffer)).buffer)


def find_first_occurrences(ids: np.ndarray, n_seen: int = 0) -> np.ndarray:
    """Return the first index of each new id. New ids are consecutive from `n_seen` on."""
    return (ids > np.maximum.accumulate(np.append(n_seen - 1, ids[:-1]))).nonzero()[0]


def make_word_filter(vocabulary: Any) -> WordFilter:
    """Return a function that marks the entries that the words in `vocabulary` can match."""
    if isinstance(vocabulary, Corpus):
        vocabulary = vocabulary.words.vocabulary
    words = Vocabulary(as_words("vocabulary", vocabulary))
    requested = Vocabulary(normalize_words(words.get_term_bytes()))
    return lambda entries: requested.find(normalize_words(entries)) >= 0
