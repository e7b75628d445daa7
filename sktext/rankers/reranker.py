"""Rescoring the hits of a fast ranker with a slower model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..index.documents import DocumentTable
from ..utils.arrays import CSRArrays
from ..utils.records import Fields, require_type
from ..utils.validation import check_integer
from .base import BaseRanker, StoredRankerMixin
from .composition import SharedModelMixin, unwrap_frozen
from .ensemble import BaseEnsemble, FusionConfig, Member
from .inputs import check_same_length
from .results import Explanation
from .unit_vectors import as_strings

_PAIRS_PER_CALL = 2**12


class Reranker(SharedModelMixin, BaseEnsemble):
    """Rescore the top hits of a ranker with a cross-encoder, a function or another ranker.

    Parameters
    ----------
    ranker : ranker
        Finds the candidates.
    scorer : callable, model with ``predict``, or ranker
        A callable, or ``predict``, takes a list of (query, text) and returns a score for each,
        where higher is better. Clones share it, and `load` takes it again as `models`.
    depth : int, default=100
        The number of candidates for each query, also for ``k=None``, or `k` if that is larger. The
        `similarity` of other documents is ``-inf``.
    column : str, default=None
        The column that `scorer` reads, if the documents are a table.
    n_neighbors : int, default=5
        The number of neighbors in the graph that `transform` returns.

    Attributes
    ----------
    rankers_ : list of (name, ranker)
        The two fitted stages.

    See Also
    --------
    FusionRanker : Combines the scores of several rankers.

    References
    ----------
    Nogueira and Cho (2019). Passage re-ranking with BERT.

    Examples
    --------
    >>> from sktext import BM25Ranker
    >>> reranker = Reranker(BM25Ranker(), lambda pairs: [len(text) for _, text in pairs])
    >>> list(reranker.fit(["a cat", "a dog", "the black cat"]).search("cat"))
    [(2, 13.0), (0, 5.0)]
    """

    _model_parameters = ("scorer",)

    def __init__(
        self,
        ranker: Any,
        scorer: Any,
        *,
        depth: int = 100,
        column: Any = None,
        n_neighbors: int = 5,
    ) -> None:
        self.ranker = ranker
        self.scorer = scorer
        self.depth = depth
        self.column = column
        self.n_neighbors = n_neighbors

    def _get_members(self) -> list[Member]:
        is_ranker = isinstance(unwrap_frozen(self.scorer), BaseRanker)
        scorer = self.scorer if is_ranker else PairFunctionRanker(self.scorer)
        return [Member("ranker", self.ranker), Member("scorer", scorer, self.column)]

    def _validate_parameters(self) -> FusionConfig:
        if not isinstance(unwrap_frozen(self.ranker), BaseRanker):
            raise ValueError(
                f"ranker must be a ranker, such as BM25Ranker(); got {self.ranker!r:.60}."
            )
        return FusionConfig("rerank", [1.0, 1.0], 0, check_integer("depth", self.depth, 1))

    def _is_reranker(self) -> bool:
        return True


class PairFunctionRanker(SharedModelMixin, StoredRankerMixin, BaseRanker):
    """The second stage of a `Reranker`: it stores the texts, and scores them by `scorer`."""

    _model_parameters = ("scorer",)

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer

    def build_index(self, X: Any) -> int:
        if not callable(self._get_function()):
            raise ValueError(
                "scorer must be a function of a list of (query, text), a model with predict, or a "
                f"ranker; got {self.scorer!r:.60}."
            )
        self._table = _make_text_table(X, 0)
        return len(self._table)

    def add_documents(self, X: Any) -> int:
        if len(added := _make_text_table(X, self._table.history.n_added)):
            self._table = self._table.extend(added)
        return len(added)

    def delete_documents(self, indices: np.ndarray) -> None:
        self._table = self._table.delete(indices)

    def encode_queries(self, X: Any) -> list[str]:
        return as_strings(X, "A scorer function")

    def score_documents(self, queries: list[str]) -> np.ndarray:
        rows, indices = np.indices(shape := (len(queries), len(self._table))).reshape(2, -1)
        return self._score_indexed(queries, rows, indices).reshape(shape)

    def score_candidates(self, queries: list[str], candidates: CSRArrays) -> np.ndarray:
        return self._score_indexed(queries, candidates.row_indices, candidates.indices)

    def score_text_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        queries, texts = (
            as_strings(texts1, "A scorer function"),
            as_strings(texts2, "A scorer function"),
        )
        check_same_length(len(queries), len(texts))
        scores = np.asarray(
            self._get_function()(list(zip(queries, texts, strict=True))) if texts else [], float
        )
        if scores.shape not in ((len(texts),), (len(texts), 1)) or np.isnan(scores).any():
            raise ValueError(
                f"scorer must return one number for each of the {len(texts)} pairs, without NaN; "
                f"got shape {scores.shape}. For a classifier, return the column of one class."
            )
        return scores.ravel()

    def explain_document(self, query: list[str], index: int) -> Explanation:
        scores = self._score_indexed(query, np.zeros(1, int), np.array([index]))
        return Explanation(scores[0], {"ranker": ["scorer"], "contribution": scores})

    def compute_distances(self, scores: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, -scores)  # scores may be logits

    def _get_function(self) -> Callable:
        return getattr(self.scorer, "predict", self.scorer)

    def _score_indexed(
        self, queries: list[str], rows: np.ndarray, indices: np.ndarray
    ) -> np.ndarray:
        scores = np.empty(len(rows))
        for start in range(0, len(rows), _PAIRS_PER_CALL):
            batch = slice(start, start + _PAIRS_PER_CALL)
            texts = self._table.get_metadata(indices[batch])["text"]
            scores[batch] = self.score_text_pairs([queries[i] for i in rows[batch].tolist()], texts)
        return scores

    def _get_fitted_fields(self) -> Fields | None:
        return {"documents": self._documents, "texts": self._table} if self._is_built() else None

    def _set_fitted_fields(self, fields: Fields) -> None:
        self._documents = require_type(fields["documents"], DocumentTable)
        self._table = require_type(fields["texts"], DocumentTable)


def _make_text_table(X: Any, first_id: int) -> DocumentTable:
    texts = as_strings(X, "A scorer function")
    return DocumentTable.from_ids(None, len(texts), first_id).add_metadata({"text": texts})
