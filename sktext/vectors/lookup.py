"""The vectors of the words in one vocabulary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..text.spans import take_spans
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays
from .spelling import OOVEncoder, hash_words, multiply_rows

OOV_OPTIONS = ("subword", "ignore")
_BLOCK_WORDS = 4096


@dataclass(eq=False)
class Lookup:
    """The result of `WordVectors.lookup`.

    Attributes
    ----------
    rows : ndarray of int32
        The row of each word in the embedding matrix, or -1.
    subwords : CSRArrays or None
        For a subword model, the weighted rows that sum to each word that has no row.
    """

    words: Vocabulary
    rows: np.ndarray
    subwords: CSRArrays | None
    has_tokenizer: bool
    keeps_unknown: bool
    encoder: OOVEncoder

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each word has a row or, for a Hugging Face model, only known tokens."""
        if self.has_tokenizer and self.subwords is not None:
            return (self.rows >= 0) | (self.subwords.row_lengths > 0)
        return self.rows >= 0

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each word has a vector. With ``oov="subword"``, every word has."""
        return self.known | self.keeps_unknown

    @cached_property
    def matrix(self) -> np.ndarray:
        """A new float32 array of the vectors, with zeros for words that are not present."""
        return self.gather_vectors(np.arange(len(self.rows)))

    def gather_vectors(self, word_ids: np.ndarray) -> np.ndarray:
        """Return ``matrix[word_ids]`` without computing the other rows."""
        rows = self.rows[word_ids]
        matrix = self.encoder.matrix.take(rows, axis=0)
        matrix[rows < 0] = 0
        composed = ((rows < 0) & self.present[word_ids]).nonzero()[0]
        for start in range(0, len(composed), _BLOCK_WORDS):
            block = composed[start : start + _BLOCK_WORDS]
            matrix[block] = self.compose(word_ids[block])
        return matrix

    def compose(self, word_ids: np.ndarray) -> np.ndarray:
        """Return the vectors of words that are present but have no row."""
        if (subwords := self.subwords) is None:
            return self.encoder.encode_words(take_spans(self.words.spans, word_ids))
        out = multiply_rows(subwords, word_ids, self.encoder.matrix)
        is_unknown = subwords.offsets[word_ids] == subwords.offsets[word_ids + 1]
        if is_unknown.any():
            spans = take_spans(self.words.spans, word_ids[is_unknown])
            out[is_unknown] = self.encoder.norm * hash_words(spans, out[is_unknown])
        return out
