"""The base class of rankers that combine the hits of other rankers."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..index.documents import DocumentTable
from ..index.fusion import compute_contributions, sum_contributions
from ..index.scores import SparseScores
from ..utils.arrays import CSRArrays
from ..utils.records import Fields, require, require_type
from ..utils.snapshot import copy_snapshot
from ..utils.validation import check_integer, check_option
from .base import BaseRanker, StoredRankerMixin
from .composition import detach_estimators, fit_clone, reuse_fit, unwrap_frozen
from .graph import GRAPH_DISTANCES
from .inputs import (
    as_text_column,
    find_corpus_ids,
    is_table,
    materialize_iterator,
    select_column,
    take_rows,
)
from .operators import (
    ConstrainedQueries,
    evaluate_operators,
    find_constrained_rows,
    remove_operators,
)
from .results import Explanation


class Member(NamedTuple):
    """A ranker, and the column of the documents that it indexes, or None for all of `X`."""

    name: str
    ranker: Any
    column: Any = None


class FusionConfig(NamedTuple):
    """`method` is "rerank", "rrf", or a scaling of scores: "minmax" or "bound"."""

    method: str
    weights: list[float]
    rrf_k: float
    depth: int


@dataclass
class MemberQueries:
    """The same queries `X`, as each ranker encoded them, and the operators to enforce on all."""

    rankers: list[Any]
    parts: list[Any]
    X: Any
    constrained: list[ConstrainedQueries]

    def __len__(self) -> int:
        return len(self.parts[0])

    @cached_property
    def score_bounds(self) -> list[np.ndarray]:
        pairs = zip(self.rankers, self.parts, strict=True)
        return [np.maximum(ranker.compute_score_bounds(part), 1e-300) for ranker, part in pairs]


class BaseEnsemble(StoredRankerMixin, BaseRanker):
    """Uses only the public interface of its members, which all index the same documents."""

    _reads_text_lists, _has_fixed_parameters = False, True

    rankers_: list[tuple[str, Any]]

    @abstractmethod
    def _get_members(self) -> list[Member]:
        """Return the well-formed members. The parameters are validated only in `fit`."""

    @abstractmethod
    def _validate_parameters(self) -> FusionConfig:
        """Return the configuration, with a weight for each member."""

    @abstractmethod
    def _is_reranker(self) -> bool: ...

    @property
    def no_match_score(self) -> float:  # type: ignore[override]
        return -np.inf if self._config.method == "rerank" else 0.0

    def build_index(self, X: Any, ids: Any = None, is_batch: bool = False) -> int:
        config, X = self._validate_parameters(), materialize_iterator(X)
        check_option("graph_distance", self.graph_distance, GRAPH_DISTANCES)
        members = list(compress(self._get_members(), config.weights))
        self.rankers_, self._columns = [], [member.column for member in members]
        for name, ranker, column in members:
            if isinstance(ranker, FrozenEstimator):
                check_is_fitted(ranker)
                fitted = detach_estimators(unwrap_frozen(ranker))
            elif is_batch:
                fitted = clone(ranker).partial_fit(select_column(X, column), ids=ids)
            else:
                texts = select_column(X, column)
                fitted = reuse_fit(partial(fit_clone, ranker, texts, ids=ids), ranker, texts, ids)
            self.rankers_.append((name, fitted))
        self._config = config._replace(weights=[*filter(None, config.weights)])
        return self._rankers[0].n_documents_

    def add_documents(self, X: Any, ids: Any = None) -> int:
        X, n_before = materialize_iterator(X), self._rankers[0].n_documents_
        ids = _get_corpus_ids(X) if ids is None else ids
        self.rankers_ = [
            (name, copy_snapshot(ranker).partial_fit(select_column(X, column), ids=ids))
            for (name, ranker), column in zip(self.rankers_, self._columns, strict=True)
        ]
        return self._rankers[0].n_documents_ - n_before

    def delete_documents(self, indices: np.ndarray) -> None:
        ids = self._documents.get_ids(indices)
        self.rankers_ = [
            (name, copy_snapshot(ranker).remove(ids)) for name, ranker in self.rankers_
        ]

    def encode_queries(self, X: Any) -> MemberQueries:
        X = materialize_iterator(X)
        pairs = zip(self._rankers, self._route_queries(X), strict=True)
        parts = [ranker.encode_queries(texts) for ranker, texts in pairs]
        queries = MemberQueries(self._rankers, parts, X, [])
        # The first stage of a reranking enforces its own operators on all candidates.
        if self._config.method != "rerank" or self._rankers[1]._parses_queries():
            queries.constrained = self._list_constrained_queries(queries)
        return queries

    def search_top_k(self, queries: MemberQueries, k: int, mask: np.ndarray | None) -> SparseScores:
        method, _, _, depth = self._config
        lists = self._search_members(queries, max(k, depth), mask)
        hits = self._fuse(queries, lists).select_top_k(k)
        if k <= depth or method in ("rerank", "bound"):
            return hits
        # Scores must not depend on k, so the hits beyond depth only extend the ranking.
        head = self._fuse(queries, [each.truncate(depth) for each in lists]).select_top_k(k)
        hits.scores[:] = 0
        return SparseScores.concatenate_columns([head, hits]).sum_duplicates().truncate(k)

    def search_threshold(
        self, queries: MemberQueries, min_score: float, mask: np.ndarray | None
    ) -> CSRArrays | None:
        if self._config.method == "bound":
            return None
        hits = self._fuse(queries, self._search_members(queries, self._config.depth, mask))
        return hits.filter_entries(hits.scores >= min_score).select_top_k(
            len(self._rankers) * self._config.depth
        )

    def score_documents(self, queries: MemberQueries) -> np.ndarray:
        if self._config.method == "bound":
            scores = (
                r.score_documents(part)
                for r, part in zip(self._rankers, queries.parts, strict=True)
            )
            rows = np.arange(len(queries))[:, None]
            return sum(self._scale(queries, scores, rows)) * _find_allowed(queries, rows)
        hits = self._fuse(queries, self._search_members(queries, self._config.depth))
        matrix = np.full((len(queries), self.n_documents_), self.no_match_score)
        matrix[hits.row_indices, hits.indices] = hits.scores
        return matrix

    def score_candidates(self, queries: MemberQueries, candidates: CSRArrays) -> np.ndarray:
        if self._config.method == "bound":
            return sum(self._scale_candidates(queries, candidates)[1])  # type: ignore[return-value]
        hits = self._fuse(queries, self._search_members(queries, self._config.depth))
        hit_keys, keys = (
            (each.row_indices * self.n_documents_ + each.indices).tolist()
            for each in (hits, candidates)
        )
        scores, default = (
            dict(zip(hit_keys, hits.scores.tolist(), strict=True)),
            self.no_match_score,
        )
        return np.array([scores.get(key, default) for key in keys], float)

    def compute_score_bounds(self, queries: MemberQueries) -> np.ndarray:
        method, weights, rrf_k, _ = self._config
        if method == "rerank":
            return super().compute_score_bounds(queries)
        return np.full(len(queries), sum(weights) / (rrf_k + 1 if method == "rrf" else 1))

    @available_if(lambda ensemble: ensemble._supports("score_pairs"))
    def score_text_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        """Implement `score_pairs`. Each second text is ranked among the hits of its query."""
        texts1, texts2 = materialize_iterator(texts1), materialize_iterator(texts2)
        method, weights, rrf_k, depth = self._config
        members = list(zip(self._rankers, self._route_queries(texts1), self._columns, strict=True))
        pair_scores = [
            ranker.score_pairs(texts, select_column(texts2, column))
            for ranker, texts, column in members[method == "rerank" :]
        ]
        if method == "rerank":
            return pair_scores[0]
        queries = self.encode_queries(texts1)

        def score_texts(part: ConstrainedQueries) -> np.ndarray:
            texts = reduce(select_column, part.columns, texts2)
            return part.ranker._score_texts(part.queries, texts)

        is_allowed = evaluate_operators(queries.constrained, score_texts, np.arange(len(queries)))
        if method == "bound":
            return sum(self._scale(queries, pair_scores, np.arange(len(queries)))) * is_allowed
        totals, lists = np.zeros(len(queries)), self._search_members(queries, depth)
        for ranker, scores, hits, weight in zip(
            self._rankers, pair_scores, lists, weights, strict=True
        ):
            # A pair wins its ties, and may round differently from the same document in the index.
            is_above = hits.scores - scores[hits.row_indices] > 1e-6 * abs(hits.scores)
            ranks = np.bincount(hits.row_indices, is_above, len(queries))
            (rows,) = ((ranks < depth) & (scores != ranker.no_match_score)).nonzero()
            entries = (rows, ranks[rows], scores[rows])
            totals[rows] += weight * compute_contributions(hits, method, rrf_k, entries)
        return totals * is_allowed

    @available_if(lambda ensemble: not ensemble._is_reranker() or ensemble._supports("explain"))
    def explain_document(self, query: MemberQueries, index: int) -> Explanation:
        """Implement `explain`, with a row for each ranker. The rank is 0 beyond `depth`."""
        method, weights, rrf_k, depth = self._config
        if method == "rerank":
            return self._rankers[1].explain_document(query.parts[1], index)
        if method == "bound":
            candidate = SparseScores(np.array([0, 1]), np.array([index]), np.zeros(1))
            scores, contributions = self._scale_candidates(query, candidate)
        rows: list[tuple] = []
        for i, hits in enumerate(self._search_members(query, depth)):
            rank = next(iter((hits.indices == index).nonzero()[0].tolist()), -1)
            if method == "bound" and contributions[i] > 0:
                rows.append((self.rankers_[i][0], rank + 1, scores[i][0], contributions[i][0]))
            elif method != "bound" and rank >= 0:
                contribution = weights[i] * compute_contributions(hits, method, rrf_k)[rank]
                rows.append((self.rankers_[i][0], rank + 1, hits.scores[rank], contribution))
        names = ("ranker", "rank", "own_score", "contribution")
        columns = {name: [row[i] for row in rows] for i, name in enumerate(names)}
        return Explanation(sum(columns["contribution"]), columns)

    def transform(self, X: Any) -> Any:
        # Every neighbor needs a real score, so the depth covers the whole row.
        if not (ensemble := copy_snapshot(self))._is_built():
            return super(BaseEnsemble, ensemble).transform(X)
        depth = max(ensemble._config.depth, check_integer("n_neighbors", self.n_neighbors, 1) + 1)
        ensemble._config = ensemble._config._replace(depth=depth)
        return super(BaseEnsemble, ensemble).transform(X)

    @property
    def _rankers(self) -> list[Any]:
        return [ranker for _, ranker in self.rankers_]

    def _supports(self, method: str) -> bool:
        return all(hasattr(m.ranker, method) for m in self._get_members()[self._is_reranker() :])

    def _build(self, X: Any, ids: Any, is_batch: bool) -> tuple[int, Any]:
        frozen = [m.ranker for m in self._get_members() if isinstance(m.ranker, FrozenEstimator)]
        ids = _get_corpus_ids(X) if ids is None else ids
        if frozen and ids is None and frozen[0].ids_.tolist() != [*range(frozen[0].n_documents_)]:
            ids = frozen[0].ids_
        n_documents = self.build_index(X, ids, is_batch)
        if frozen:
            documents = self._read_ids(X, ids, n_documents, 0)
            expected_ids = documents.get_ids(np.arange(n_documents)).tolist()
            for ranker in self._rankers:
                if ranker.ids_.tolist() != expected_ids:
                    raise ValueError(
                        "A frozen ranker has other ids than the documents in X. Fit it on the same "
                        "documents, in the same order."
                    )
                # The copy drops its own metadata and id counter, so that it follows the updates.
                ranker._documents = documents
        return n_documents, ids

    def _add(self, X: Any, ids: Any) -> int:
        return self.add_documents(X, ids)

    def _parses_queries(self) -> bool:
        return any(ranker._parses_queries() for ranker in self._rankers)

    def _list_constrained_queries(self, queries: MemberQueries) -> list[ConstrainedQueries]:
        return [
            each._replace(columns=(column, *each.columns))
            for ranker, part, column in zip(
                self._rankers, queries.parts, self._columns, strict=True
            )
            for each in ranker._list_constrained_queries(part)
        ]

    def _route_queries(self, X: Any) -> list[Any]:
        """Return the queries of each ranker."""
        has_operators = self._config.method != "rerank" and self._parses_queries()
        columns = [select_column(X, column) if is_table(X) else X for column in self._columns]
        return [
            remove_operators(texts) if has_operators and not ranker._parses_queries() else texts
            for ranker, texts in zip(self._rankers, columns, strict=True)
        ]

    def _search_members(
        self, queries: MemberQueries, depth: int, mask: np.ndarray | None = None
    ) -> list[SparseScores]:
        """Return the hits of each ranker among the documents that satisfy the operators."""
        if not queries.constrained:
            return self._search_within(queries, depth, mask)
        if len(queries) == 1:
            (is_allowed,) = _find_allowed(queries, np.zeros((1, 1), int))
            mask = is_allowed if mask is None else is_allowed & mask
            return self._search_within(queries, depth, mask)
        # A mask applies to a whole batch, so each query with operators is a batch of its own.
        rows, X = find_constrained_rows(queries.constrained), as_text_column(queries.X)
        bounds = np.unique(np.concatenate(([0, len(queries)], rows, rows + 1)))
        batches = (self.encode_queries(take_rows(X, np.arange(*pair))) for pair in pairwise(bounds))
        results = [self._search_members(batch, depth, mask) for batch in batches]
        return list(map(SparseScores.concatenate, zip(*results, strict=True)))

    def _search_within(
        self, queries: MemberQueries, depth: int, mask: np.ndarray | None
    ) -> list[SparseScores]:
        """Return the hits of each ranker, but not of the second stage of a reranking."""
        k = int(min(depth, self.n_documents_ or 1))
        rankers = self._rankers[:1] if self._config.method == "rerank" else self._rankers
        pairs = zip(rankers, queries.parts, strict=False)
        return [SparseScores(*ranker.search_top_k(part, k, mask)) for ranker, part in pairs]

    def _fuse(self, queries: MemberQueries, lists: list[SparseScores]) -> SparseScores:
        """Return the combined score of each document in `lists`, unsorted."""
        method, weights, rrf_k, _ = self._config
        if method == "rerank":
            hits, scores = lists[0], self._rankers[1].score_candidates(queries.parts[1], lists[0])
        elif method == "bound":
            hits = SparseScores.concatenate_columns(lists).sum_duplicates()
            scores = self.score_candidates(queries, hits)
        else:
            return sum_contributions(lists, weights, method, rrf_k)
        return hits._replace(values=scores).filter_entries(scores > self.no_match_score)

    def _rescore(self, queries: MemberQueries, candidates: CSRArrays) -> list[np.ndarray]:
        pairs = zip(self._rankers, queries.parts, strict=True)
        return [ranker.score_candidates(part, candidates) for ranker, part in pairs]

    def _scale_candidates(self, queries: MemberQueries, candidates: CSRArrays) -> tuple[list, list]:
        """Return each ranker's scores, and its contributions to the fused scores."""
        scores, rows = self._rescore(queries, candidates), candidates.row_indices
        is_allowed = evaluate_operators(
            queries.constrained,
            lambda part: part.ranker.score_candidates(part.queries, candidates),
            rows,
        )
        return scores, [each * is_allowed for each in self._scale(queries, scores, rows)]

    def _scale(
        self, queries: MemberQueries, scores: Iterable[np.ndarray], rows: Any
    ) -> list[np.ndarray]:
        """Return the weighted scores of each ranker as fractions of the bounds of the `rows`."""
        parts = zip(self._config.weights, scores, queries.score_bounds, strict=True)
        return [
            weight * (each.clip(0, bounds[rows]) / bounds[rows]) for weight, each, bounds in parts
        ]

    def _compute_graph_distances(self, X: Any, hits: SparseScores) -> tuple[np.ndarray, float]:
        method, weights, _, _ = self._config
        if method == "rerank":
            return self._rankers[1]._compute_graph_distances(X, hits)
        if self.graph_distance == "inverse":
            return super()._compute_graph_distances(X, hits)
        # Fused scores depend on ranks, so equal texts would not be at distance 0.
        scores = self._rescore(self.encode_queries(X), hits)
        similarities = []
        for ranker, texts, values in zip(
            self._rankers, self._route_queries(X), scores, strict=True
        ):
            distances, padding = ranker._compute_graph_distances(
                texts, hits._replace(values=values)
            )
            similarities.append(1 / (1 + np.append(distances, padding)))
        distances = np.maximum(1 / np.average(similarities, axis=0, weights=weights) - 1, 0)
        return distances[:-1], distances[-1]

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        fields = {"documents": self._documents, "rankers": self.rankers_, "columns": self._columns}
        return fields | self._config._asdict()

    def _set_fitted_fields(self, fields: Fields) -> None:
        self._documents = require_type(fields.pop("documents"), DocumentTable)
        self.rankers_, self._columns = fields.pop("rankers"), fields.pop("columns")
        self._config = FusionConfig(**fields)
        require(*(ranker.n_documents_ == len(self._documents) for ranker in self._rankers))


def _find_allowed(queries: MemberQueries, rows: np.ndarray) -> np.ndarray:
    """Return whether each document satisfies the operators of each query. `rows` is a column."""
    return evaluate_operators(
        queries.constrained, lambda part: part.ranker.score_documents(part.queries), rows
    )


def _get_corpus_ids(X: Any) -> np.ndarray | None:
    return None if (block := find_corpus_ids(X)) is None else np.asarray(block.ids)
