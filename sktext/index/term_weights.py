"""Arithmetic on the weighted terms of queries."""

import numpy as np

from ..text.counts import TermVectors
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from .scores import SparseScores


def to_scores(vectors: TermVectors) -> SparseScores:
    return SparseScores(vectors.terms.offsets, vectors.terms.ids, vectors.values)


def to_term_vectors(rows: SparseScores, vocabulary: Vocabulary) -> TermVectors:
    terms = TokenSequences(rows.indices.astype(np.int32), rows.offsets, vocabulary)
    return TermVectors(terms, rows.values)


def add_weights(first: TermVectors, second: SparseScores, vocabulary: Vocabulary) -> TermVectors:
    """Add two sets of rows. The whole `vocabulary` of `second` is appended to that of `first`."""
    builder = VocabularyBuilder.starting_from(first.terms.vocabulary)
    second = second._replace(indices=builder.add(vocabulary)[second.indices])
    total = SparseScores.concatenate_columns([to_scores(first), second]).sum_duplicates()
    return to_term_vectors(total, builder.build())
