"""Pseudo-relevance feedback by RM3, as Anserini defines it, for terms in any script."""

from typing import Any, NamedTuple

import numpy as np

from ..text.counts import TermVectors
from ..text.vocabulary import Vocabulary, intern
from ..utils.arrays import gather_rows, invert_index_map
from ..utils.validation import check_integer, check_number
from .bm25 import BM25Index
from .postings import find_scored_terms
from .scores import SparseScores
from .term_weights import add_weights, to_scores, to_term_vectors


class Feedback(NamedTuple):
    n_documents: int
    n_terms: int
    weight: float
    max_df: float

    @staticmethod
    def from_parameters(n_documents: Any, n_terms: Any, weight: Any, max_df: Any) -> Feedback:
        return Feedback(
            check_integer("feedback_docs", n_documents),
            check_integer("feedback_terms", n_terms, 1),
            check_number("feedback_weight", weight, 0, 1),
            check_number("feedback_max_df", max_df, 0, 1, above=True),
        )

    def expand(self, queries: TermVectors, hits: SparseScores, index: BM25Index) -> TermVectors:
        """Interpolate each query with the terms of the documents in its `hits`."""
        if not len(hits.indices):
            return _interpolate(queries, hits, queries.terms.vocabulary, self.weight)
        indices, rows = np.unique(hits.indices, return_inverse=True)
        documents = index.get_term_vectors(indices)
        terms, vocabulary = documents.terms, documents.terms.vocabulary
        # A term in no more documents than were read is not frequent, however small the index.
        max_frequency = max(self.max_df * len(index), self.n_documents)
        is_rare = index.find_terms(vocabulary)[1] <= max_frequency
        (eligible,) = (is_rare & find_scored_terms(vocabulary)).nonzero()
        # Numbering terms alphabetically breaks ties alike, however the index is split.
        alphabetical = vocabulary.argsort(eligible)
        term_ranks = invert_index_map(alphabetical, len(vocabulary))[terms.ids]
        counts = SparseScores(terms.offsets, term_ranks, documents.values)
        frequent = _select_terms(counts, term_ranks >= 0, self.n_terms)

        entries, offsets = gather_rows(frequent.offsets, rows)
        weights = np.maximum(hits.scores, 0).repeat(np.diff(offsets)) * frequent.scores[entries]
        totals = SparseScores(offsets[hits.offsets], frequent.indices[entries], weights)
        totals = totals.sum_duplicates()
        expansion = _select_terms(totals, totals.scores > 0, self.n_terms)
        expansion = expansion._replace(indices=alphabetical[expansion.indices])
        return _interpolate(queries, expansion, vocabulary, self.weight)


def _select_terms(rows: SparseScores, mask: np.ndarray, n_terms: int) -> SparseScores:
    return _normalize_rows(rows.filter_entries(mask).select_top_k(n_terms))


def _normalize_rows(rows: SparseScores) -> SparseScores:
    row_indices = rows.row_indices
    return rows._replace(values=rows.scores / np.bincount(row_indices, rows.scores)[row_indices])


def _interpolate(
    queries: TermVectors, expansion: SparseScores, expansion_vocabulary: Vocabulary, weight: float
) -> TermVectors:
    original = _normalize_rows(to_scores(queries))
    factors = np.where(expansion.row_lengths > 0, 1 - weight, 1.0)[original.row_indices]
    vocabulary, ids = intern(expansion_vocabulary.get_term_bytes(expansion.indices))
    added = SparseScores(expansion.offsets, ids, weight * expansion.scores)
    total = add_weights(TermVectors(queries.terms, factors * original.scores), added, vocabulary)
    kept = to_scores(total).filter_entries(total.values > 0)
    return to_term_vectors(kept, total.terms.vocabulary)
