"""Additive term statistics, which vectorizers and embedders learn."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..utils.arrays import batch_rows
from ..utils.merging import append_and_merge
from ..utils.records import Fields, require_array, require_type
from .corpus import Corpus
from .counts import TermVectors
from .tokens import TokenSequences
from .vocabulary import Vocabulary, VocabularyBuilder

_BATCH_TOKENS = 2**20


class TermStatistics(NamedTuple):
    """`frequencies` has a row for each term: its document frequency and its total count."""

    vocabulary: Vocabulary
    frequencies: np.ndarray
    n_documents: int
    n_tokens: int

    @property
    def documents(self) -> np.ndarray:
        """The document frequency of each term."""
        return self.frequencies[:, 0]

    @property
    def occurrences(self) -> np.ndarray:
        """The total count of each term."""
        return self.frequencies[:, 1]

    @property
    def n_texts(self) -> int:
        return self.n_documents

    @classmethod
    def from_term_vectors(cls, vectors: TermVectors, n_jobs: int | None = None) -> Self:
        frequencies = vectors.compute_frequencies(n_jobs)
        return cls(
            vectors.terms.vocabulary, frequencies, len(vectors), int(frequencies[:, 1].sum())
        )

    @classmethod
    def from_words(cls, corpus: Corpus) -> Self:
        """Count the unstemmed words of `corpus`, which caches the result."""
        if "word statistics" not in corpus.cache:
            words = corpus.words
            ids, offsets, vocabulary = words.ids, words.offsets, words.vocabulary
            frequencies = np.zeros((len(vocabulary), 2), np.int64)
            for start, stop in batch_rows(offsets, max(_BATCH_TOKENS, 8 * len(vocabulary))):
                batch = TokenSequences(ids, offsets[start : stop + 1], vocabulary)
                frequencies += TermVectors.from_tokens(batch).compute_frequencies()
            corpus.cache["word statistics"] = cls(vocabulary, frequencies, len(corpus), len(ids))
        return corpus.cache["word statistics"]

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        first, *others = parts
        if not others:
            return first
        builder = VocabularyBuilder.starting_from(first.vocabulary)
        term_ids = [builder.add(part.vocabulary) for part in others]
        frequencies = np.zeros((len(builder), 2), np.int64)
        frequencies[: len(first.vocabulary)] = first.frequencies
        for ids, part in zip(term_ids, others, strict=True):
            frequencies[ids] += part.frequencies
        n_documents = sum(part.n_documents for part in parts)
        return cls(builder.build(), frequencies, n_documents, sum(part.n_tokens for part in parts))

    def append_to(self, parts: Sequence[Self]) -> tuple[Self, ...]:
        return append_and_merge(parts, self, lambda part: len(part.vocabulary), self.merge)

    def take(self, term_ids: np.ndarray) -> Self:
        frequencies = self.frequencies.take(term_ids, axis=0)
        return self._replace(vocabulary=self.vocabulary.take(term_ids), frequencies=frequencies)

    def reindex(self, vocabulary: Vocabulary) -> Self:
        """Return the statistics of the terms in `vocabulary`, with zeros for unseen terms."""
        term_ids = vocabulary.find(self.vocabulary)
        frequencies = np.zeros((len(vocabulary), 2), np.int64)
        frequencies[term_ids[term_ids >= 0]] = self.frequencies[term_ids >= 0]
        return self._replace(vocabulary=vocabulary, frequencies=frequencies)

    def to_record(self) -> Fields:
        return self._asdict()

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        n_terms = len(require_type(fields["vocabulary"], Vocabulary))
        require_array(fields["frequencies"], "i8", n_terms, 2)
        return cls(**fields)
