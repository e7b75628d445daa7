"""BM25 scoring over the segments of a live index."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from operator import or_
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.counts import TermVectors
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays
from ..utils.immutable import Immutable
from ..utils.parallel import map_blocks
from ..utils.records import Fields, require, require_type
from ..weighting import BM25Formula
from ._constraint_kernels import CONTINUE, EXCLUDE_PHRASE
from .exhaustive import add_term_scores, find_exhaustive_queries, search_exhaustively
from .expansion import TermPattern
from .postings import Postings, find_scored_terms
from .scores import SparseScores
from .segments import Segment, SegmentList, check_live_mask, search_segments
from .term_cache import (
    NO_CONSTRAINTS,
    ImpactModel,
    Queries,
    TermCache,
    argsort_by_weight,
)
from .term_weights import add_weights, to_scores

# Updates change the mean lengths. Up to this drift, cached bounds are widened and not recomputed.
_MAX_DRIFT = 1.02


class BM25Parameters(NamedTuple):
    """The formula, with a weight and a b for each field."""

    formula: BM25Formula
    field_weights: tuple[float, ...]
    field_b: tuple[float, ...]

    def add_subword_fields(self, weight: float) -> BM25Parameters:
        """Append a field for the subwords of each field, with `weight` times its weight."""
        weights = self.field_weights + tuple(weight * each for each in self.field_weights)
        return self._replace(field_weights=weights, field_b=2 * self.field_b)


class ImpactFunction(NamedTuple):
    """Defines a term's *impact* on a document's score, which is multiplied by its query weight."""

    parameters: BM25Parameters
    mean_lengths: tuple[float, ...]

    def to_model(self) -> ImpactModel:
        (variant, k1, delta, *_), weights, b = self.parameters
        inner, outer = (float(delta) * (variant == name) for name in ("bm25l", "bm25+"))
        fields = np.column_stack((weights, b, self.mean_lengths)).astype(np.float64)
        return ImpactModel(fields, (float(k1), inner, outer), k1 + 1 + outer)


@dataclass(slots=True)
class WeightedQueries:
    """`rows` has each query's ids in `terms` and their weights, in descending order of weight.

    `constraints` has ids in `terms` and the operators of `_constraint_kernels`, or no rows.
    """

    rows: CSRArrays
    constraints: CSRArrays
    terms: Vocabulary
    document_frequencies: np.ndarray
    segment_term_ids: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.rows.offsets) - 1

    def for_segment(self, segment_index: int) -> Queries:
        return self.remap_terms(self.segment_term_ids[segment_index])

    def remap_terms(self, new_ids: np.ndarray) -> Queries:
        """Return the queries with the term ids of one segment, which are -1 for absent terms."""
        (offsets, term_ids, weights), constraints = self.rows, self.constraints
        if len(constraints.indices):
            constraints = constraints._replace(indices=new_ids[constraints.indices])
        return Queries(CSRArrays(offsets, new_ids[term_ids], weights), constraints)


class PostingsSegment(Segment[Postings]):
    """Its methods take queries with the term ids of its own vocabulary."""

    def get_total_lengths(self) -> np.ndarray:
        return self._total_lengths

    def get_term_vectors(self, indices: np.ndarray) -> TermVectors:
        return self.block.get_term_vectors(self.get_rows(indices))

    def find_terms(self, terms: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
        """Return the id of each term or -1, and the number of live documents that contain it."""
        term_ids, lists = self.block.vocabulary.find(terms), self.block.lists
        if self.live_mask is None:
            return term_ids, lists.document_frequencies[term_ids]
        frequencies = self._live_frequencies
        if len(missing := term_ids[frequencies[term_ids] < 0]):
            frequencies[missing] = lists.count_entries(missing, self.live_mask)[:, 0]
        return term_ids, frequencies[term_ids]

    def match_patterns(self, patterns: list[TermPattern]) -> list[dict[str, int]]:
        return [pattern.find_matches(self.block.vocabulary) for pattern in patterns]

    def search(self, options: tuple, queries: Queries, k: int, row_mask: Any) -> SparseScores:
        impacts, n_jobs, verbose = options
        cache, model, drift = self._get_cache(impacts)
        is_exhaustive = find_exhaustive_queries(queries, lists := self.block.lists)

        def search_block(start: int, stop: int) -> SparseScores:
            block = queries.get_range(start, stop)
            if is_exhaustive is not None and is_exhaustive[start]:
                return search_exhaustively(lists, cache, model, block, k, row_mask)
            return cache.search(model, block, k, row_mask, drift)

        n_queries = len(queries.rows.offsets) - 1
        size = self._get_block_size(queries, k) if is_exhaustive is None else 1
        return SparseScores.concatenate(
            map_blocks(search_block, n_queries, size, n_jobs, verbose, "Searching")
        )

    def score_all(self, options: tuple, queries: Queries) -> np.ndarray:
        (impacts, n_jobs, verbose), lists = options, self.block.lists
        scores = np.zeros((len(queries.rows.offsets) - 1, len(self.block)))

        def score_block(start: int, stop: int) -> None:
            rows, _ = queries.get_range(start, stop)
            add_term_scores(lists, impacts.to_model(), rows, scores[start:stop])

        if len(queries.constraints.indices):
            hits = self.search(options, queries, len(self.block) or 1, None)
            scores[hits.row_indices, hits.indices] = hits.scores
        else:
            block_size = 2**24 // (len(self.block) + 1) + 1
            map_blocks(score_block, len(scores), block_size, n_jobs, verbose, "Scoring")
        return scores if self.live_mask is None else scores[:, self.live_mask]

    def score_pairs(
        self, impacts: ImpactFunction, queries: Queries, rows: np.ndarray, indices: np.ndarray
    ) -> np.ndarray:
        """Return the score of document ``indices[i]`` for the query ``rows[i]``."""
        cache, model, _ = self._get_cache(impacts)
        return cache.score_pairs(model, queries, rows, self.get_rows(indices))

    def get_term_impacts(self, impacts: ImpactFunction, query: Queries, index: int) -> tuple:
        """Return which of the terms contribute to a document, their impacts and frequencies."""
        term_ids, (cache, model, _) = query.rows.indices, self._get_cache(impacts)
        (known,), row = (term_ids >= 0).nonzero(), int(self.get_rows(index))
        is_constrained = len(query.constraints.indices)
        if is_constrained and not cache.score_pairs(model, query, np.array([0]), np.array([row])):
            known = known[:0]
        frequencies = cache.find_frequencies(term_ids[known], row)
        present = known[frequencies > 0]
        values = cache.find_impacts(model, term_ids[present], row)
        return present, values, frequencies[frequencies > 0]

    def to_fields(self) -> Fields:
        return {"postings": self.block, "live_mask": self.live_mask}

    @classmethod
    def from_fields(cls, fields: Fields, n_fields: int) -> Self:
        postings = require_type(fields["postings"], Postings)
        require(postings.lists.lengths.shape[1] == n_fields > 0)
        return cls(postings, check_live_mask(fields["live_mask"], len(postings)))

    @cached_property
    def _total_lengths(self) -> np.ndarray:
        is_live = True if self.live_mask is None else self.live_mask
        columns = self.block.lists.lengths.T  # summing along the first axis is ten times slower
        return np.array([column.sum(dtype=np.int64, where=is_live) for column in columns])

    @cached_property
    def _live_frequencies(self) -> np.ndarray:
        """-1 until a term is first used. The last item is for the term id -1."""
        return -np.sign(self.block.lists.document_frequencies)

    @cached_property
    def _get_cache(self) -> Callable[[ImpactFunction], tuple[TermCache, ImpactModel, float]]:
        # Two entries, because searches of the previous snapshot may still be running.
        return lru_cache(2)(partial(_find_cache, self.block))

    def _get_block_size(self, queries: Queries, k: int) -> int:
        """Bound the memory for hits, the imbalance of threads, and the delay of an interrupt."""
        offsets, term_ids, _ = queries.rows
        cost = (len(self.block) + 1) * (len(term_ids) // len(offsets) + 1)
        return max(1, min(2**18 // k, 2**28 // cost, 256))


class BM25Index(Immutable):
    """Segments, scored with the statistics of all their live documents."""

    segments: SegmentList[PostingsSegment]
    impacts: ImpactFunction
    n_tokens: int

    def __init__(self, segments: SegmentList, parameters: BM25Parameters) -> None:
        totals = sum(segments.map_segments(PostingsSegment.get_total_lengths))
        # An empty field counts as one token in all, which keeps the scores of other texts finite.
        mean_lengths = np.maximum(totals, 1) / max(len(segments), 1)
        impacts = ImpactFunction(parameters, tuple(mean_lengths.tolist()))
        self._set(segments=segments, impacts=impacts, n_tokens=int(np.sum(totals)))

    def __len__(self) -> int:
        return len(self.segments)

    def find_terms(self, terms: Vocabulary) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the ids of `terms` in each segment, and their document frequencies."""
        results = self.segments.map_segments(PostingsSegment.find_terms, terms)
        term_ids, (first, *others) = zip(*results, strict=True)
        return list(term_ids), sum(others, first.astype(np.int64))

    def get_term_vectors(self, indices: np.ndarray) -> TermVectors:
        """Return the terms of one or more documents, with their frequencies."""
        return self.segments.gather(
            PostingsSegment.get_term_vectors, indices, TermVectors.concatenate
        )

    def match_patterns(self, patterns: list[TermPattern]) -> list[dict[str, int]]:
        """Return the edit distance of each term that each pattern matches, even if deleted."""
        results = self.segments.map_segments(PostingsSegment.match_patterns, patterns)
        return [reduce(or_, matches) for matches in zip(*results, strict=True)]

    def compute_idf(self, document_frequencies: np.ndarray) -> np.ndarray:
        return self.impacts.parameters.formula.idf(document_frequencies, len(self))

    def weight_queries(
        self, queries: TermVectors, constraints: TermVectors | None = None
    ) -> WeightedQueries:
        """Multiply the `queries` by idf. The values of `constraints` are operators."""
        clauses = NO_CONSTRAINTS
        if constraints is not None and len(constraints.values):
            queries, clauses = _add_constraints(queries, constraints)
        terms, (offsets, ids, values) = queries.terms.vocabulary, to_scores(queries)
        term_ids, frequencies = self.find_terms(terms)
        weights = values * self.compute_idf(frequencies)[ids]
        order = argsort_by_weight(offsets, weights)
        rows = CSRArrays(offsets, ids[order], weights[order])
        return WeightedQueries(rows, clauses, terms, frequencies, term_ids)

    def compute_score_bounds(self, queries: WeightedQueries) -> np.ndarray:
        """Return a score for each query that no document can exceed."""
        weights = np.maximum(queries.rows.values, 0) * self.impacts.to_model().max_impact
        return np.bincount(queries.rows.row_indices, weights, len(queries))

    def search(
        self, queries: WeightedQueries, k: int, mask: Any = None, n_jobs: Any = 1, verbose: int = 0
    ) -> SparseScores:
        options = ((self.impacts, n_jobs, verbose),)
        return search_segments(self.segments, options, queries.for_segment, k, mask)

    def score_all(self, queries: WeightedQueries, n_jobs: int | None, verbose: int) -> np.ndarray:
        tasks = [(i, queries.for_segment(i)) for i in range(len(self.segments.sizes))]
        options = (self.impacts, n_jobs, verbose)
        parts = self.segments.map_segments(PostingsSegment.score_all, options, tasks=tasks)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def score_candidates(self, queries: WeightedQueries, candidates: CSRArrays) -> np.ndarray:
        rows, groups = candidates.row_indices, self.segments.locate(candidates.indices)
        tasks = [(i, queries.for_segment(i), rows[entries], local) for i, entries, local in groups]
        parts = self.segments.map_segments(PostingsSegment.score_pairs, self.impacts, tasks=tasks)
        scores = np.empty(len(rows))
        for (_, entries, _), part in zip(groups, parts, strict=True):
            scores[entries] = part
        return scores

    def score_external(self, queries: WeightedQueries, documents: Postings) -> np.ndarray:
        """Score row ``i`` of `documents`, which are not in the index, for query ``i``."""
        local_queries = queries.remap_terms(documents.vocabulary.find(queries.terms))
        rows = np.arange(len(documents))
        return PostingsSegment(documents).score_pairs(self.impacts, local_queries, rows, rows)

    def get_term_contributions(self, query: WeightedQueries, index: int) -> tuple[np.ndarray, ...]:
        """Return the matching ids of ``query.terms``, their contributions and frequencies."""
        ((i, _, local_index),) = self.segments.locate(np.array([index]))
        task = (i, query.for_segment(i), local_index.item())
        ((present, impacts, frequencies),) = self.segments.map_segments(
            PostingsSegment.get_term_impacts, self.impacts, tasks=[task]
        )
        term_ids, weights = query.rows.indices[present], query.rows.values[present]
        is_scored = find_scored_terms(query.terms)[term_ids]
        return term_ids[is_scored], (weights * impacts)[is_scored], frequencies[is_scored]


def _find_cache(
    postings: Postings, impacts: ImpactFunction
) -> tuple[TermCache, ImpactModel, float]:
    """Return a cache whose bounds hold for `impacts`, the exact model, and the drift."""
    model, cache = impacts.to_model(), postings.cache.get("terms")
    if cache is None or cache.get_drift(model) > _MAX_DRIFT:
        cache = postings.cache["terms"] = TermCache(postings.lists, model)
    return cache, model, cache.get_drift(model)


def _add_constraints(queries: TermVectors, constraints: TermVectors) -> tuple:
    """Return both with one vocabulary. Required terms join the queries with a weight of 0."""
    (offsets, ids, operators), vocabulary = to_scores(constraints), constraints.terms.vocabulary
    is_start = operators != CONTINUE
    is_required = (operators[is_start] != EXCLUDE_PHRASE)[is_start.cumsum() - 1]
    required = SparseScores(offsets, ids, np.zeros(len(ids))).filter_entries(is_required)
    queries = add_weights(queries, required, vocabulary)
    return queries, CSRArrays(offsets, queries.terms.vocabulary.find(vocabulary)[ids], operators)
