"""Combining several rankers."""

from collections.abc import Mapping, Sequence
from itertools import compress, permutations
from numbers import Real
from typing import Any, Self

import numpy as np

from ..index.fusion import sum_contributions
from ..index.scores import SparseScores
from ..text.ids import as_id_array
from ..utils.arrays import compute_offsets
from ..utils.validation import check_integer, check_number, check_option
from .base import BaseRanker
from .composition import unwrap_frozen
from .ensemble import BaseEnsemble, FusionConfig, Member
from .parsing import parse_ranking
from .results import Hits, Ranking


class FusionRanker(BaseEnsemble):
    """Combine the hits of several rankers.

    The candidates are the top `depth` documents of each ranker, or the top `k` if that is more.
    Under a filter, they are the top among the allowed documents. The operators of a member with a
    ``query_syntax`` are such a filter, and the other members read no excluded word.

    Parameters
    ----------
    rankers : list of (name, ranker) or (name, ranker, column)
        Their parameters are set as ``name__parameter``. A ``FrozenEstimator`` is not refitted. If
        the documents are a table, `column` names the one that a ranker indexes.
    method : {"rrf", "score", "rerank"}, default="rrf"
        "rrf" adds ``weight / (rrf_k + rank)``. "score" adds ``weight * score``, with the scores of
        each ranker scaled to [0, 1]. "rerank" takes two rankers, and equals `Reranker`.
    weights : list of float, default=None
        One for each ranker. None is all ones.
    scaling : {"bound", "minmax"}, default="bound"
        For "score". "bound" divides by the highest score that the query allows, so that a threshold
        can reject weak matches. "minmax" maps the first hit of each list to 1, and its last to 0.
    rrf_k : float, default=60
        Larger values reduce the advantage of the first ranks.
    depth : int, default=100
        The number of hits of each ranker. With "rrf" and "minmax", further hits score 0.
    n_neighbors : int, default=5
        The number of neighbors in the graph that `transform` returns.
    graph_distance : {"relative", "inverse"}, default="relative"
        The distance in that graph: a weighted mean of those of the rankers, or ``1 / score``.

    Attributes
    ----------
    rankers_ : list of (name, ranker)
        The fitted clones, without those of weight 0.

    See Also
    --------
    Reranker : Rescores the hits of one ranker.
    fuse_hits : Combines results from other systems.

    References
    ----------
    Cormack, Clarke and Büttcher (2009). Reciprocal rank fusion outperforms Condorcet and individual
    rank learning methods.

    Bruch, Gai and Ingber (2023). An analysis of fusion functions for hybrid retrieval.

    Examples
    --------
    >>> from sktext import Analyzer, BM25Ranker
    >>> characters = BM25Ranker(analyzer=Analyzer(chinese="chars"))
    >>> fusion = FusionRanker([("words", BM25Ranker()), ("chars", characters)])
    >>> fusion.fit(["如何退货", "退款多久到账", "营业时间"]).search("退款").indices.tolist()
    [1, 0]
    """

    _missing_parameters = {"scaling": "minmax", "graph_distance": "inverse"}  # noqa: RUF012

    def __init__(
        self,
        rankers: Sequence[tuple],
        *,
        method: str = "rrf",
        weights: Sequence[float] | None = None,
        scaling: str = "bound",
        rrf_k: float = 60,
        depth: int = 100,
        n_neighbors: int = 5,
        graph_distance: str = "relative",
    ) -> None:
        self.rankers = rankers
        self.method = method
        self.weights = weights
        self.scaling = scaling
        self.rrf_k = rrf_k
        self.depth = depth
        self.n_neighbors = n_neighbors
        self.graph_distance = graph_distance

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, as in scikit-learn. `deep` adds those of each named ranker."""
        parameters = super().get_params(deep=False)
        for name, ranker, _ in self._get_members() if deep else ():
            parameters[name] = ranker
            parameters |= {f"{name}__{key}": value for key, value in ranker.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, as in scikit-learn. The name of a ranker replaces that ranker."""
        self.rankers = parameters.pop("rankers", self.rankers)
        if parameters.keys() & {member.name for member in self._get_members()}:
            self.rankers = [
                (name, parameters.pop(name, old), *column) for name, old, *column in self.rankers
            ]
        return super().set_params(**parameters)

    def _get_members(self) -> list[Member]:
        entries = self.rankers if isinstance(self.rankers, list | tuple) else ()
        members = (Member(*e) for e in entries if isinstance(e, list | tuple) and len(e) in (2, 3))
        return [
            m
            for m in members
            if isinstance(m.name, str) and isinstance(unwrap_frozen(m.ranker), BaseRanker)
        ]

    def _validate_parameters(self) -> FusionConfig:
        check_option("method", self.method, ("rrf", "score", "rerank"))
        check_option("scaling", self.scaling, ("bound", "minmax"))
        names, reserved = {m.name for m in self._get_members()}, self.get_params(deep=False)
        if (
            not names
            or len(names) < len(self.rankers)
            or any("__" in n or n in reserved for n in names)
        ):
            raise ValueError(
                "rankers must be a list of (name, ranker), with distinct names that are not "
                "parameters and contain no '__'. Wrap a vectorizer or an embedder in CosineRanker."
            )
        if self.method == "rerank" and (len(names) != 2 or self.weights is not None):
            raise ValueError(
                "method='rerank' takes two rankers, the faster one first, and no weights."
            )
        return FusionConfig(
            self.scaling if self.method == "score" else self.method,
            _check_weights(self.weights, len(names)),
            check_number("rrf_k", self.rrf_k),
            check_integer("depth", self.depth, 1),
        )

    def _is_reranker(self) -> bool:
        return self.method == "rerank"


def fuse_hits(
    results: Sequence[Any],
    method: str = "rrf",
    *,
    weights: Sequence[float] | None = None,
    rrf_k: float = 60,
    k: int | None = None,
) -> Any:
    """Combine search results from any systems by document id.

    Parameters
    ----------
    results : list
        The results of each system: `Hits`, or a list with a ranking for each query. A ranking is a
        `Ranking`, an ``{id: score}`` mapping, a list of (id, score), or a list of ids, best first.
        For one query, each system's result can be a ranking itself.
    method : {"rrf", "score"}, default="rrf"
        As in `FusionRanker`, with ``scaling="minmax"``.
    weights, rrf_k
        As in `FusionRanker`.
    k : int, default=None
        The number of hits for each query. None keeps all.

    Returns
    -------
    hits : Hits, or Ranking for one query
        Its `indices` number the distinct ids in order of appearance, which also breaks ties.

    Examples
    --------
    >>> fuse_hits([{"a": 0.9, "b": 0.8}, {"b": 12.0, "c": 7.0}]).ids.tolist()
    ['b', 'a', 'c']
    """
    check_option("method", method, ("rrf", "score"))
    weights = _check_weights(weights, len(results := list(results)))
    is_single = any(map(_is_one_ranking, results))
    systems = [list(map(parse_ranking, [result] if is_single else result)) for result in results]
    if len(sizes := set(map(len, systems))) > 1:
        raise ValueError(
            f"The results cover {sorted(sizes)} queries. Pass the same queries for each system."
        )
    _check_id_types(systems)
    indices: dict[Any, int] = {}
    lists = [
        SparseScores(
            compute_offsets([len(ids) for ids, _ in rankings]),
            np.array(
                [indices.setdefault(id_, len(indices)) for ids, _ in rankings for id_ in ids],
                np.int64,
            ),
            np.array([score for _, scores in rankings for score in scores], float),
        )
        for rankings in compress(systems, weights)
    ]
    fused = sum_contributions(lists, [*filter(None, weights)], method, check_number("rrf_k", rrf_k))
    k = int(fused.row_lengths.max(initial=1)) if k is None else check_integer("k", k, 1)
    offsets, top, scores = fused.select_top_k(k)
    hits = Hits(offsets, top, as_id_array(list(indices))[top], scores, k)
    return hits[0] if is_single else hits


def _check_id_types(systems: list[list[tuple]]) -> None:
    """Reject ids that one system returns as integers and another as their strings."""
    id_sets = [{id_ for ids, _ in rankings for id_ in ids} for rankings in systems]
    for first, second in permutations(id_sets, 2):
        string_ids = {str(id_) for id_ in first - second if not isinstance(id_, str)}
        if mismatched := string_ids & (second - first):
            raise ValueError(
                f"results contains the id {min(mismatched)!r} as a string for one system, and as "
                "another type for a second. Convert the ids to one type."
            )


def _is_one_ranking(result: Any) -> bool:
    if isinstance(result, list | tuple) and result:
        first = result[0]
        is_pair = (
            isinstance(first, tuple | list)
            and len(first) == 2
            and isinstance(first[1], Real if isinstance(first[0], str) else float | np.floating)
        )
        return is_pair or np.isscalar(first)
    return isinstance(result, Ranking | Mapping)


def _check_weights(weights: Any, n_rankers: int) -> list[float]:
    weights = [1.0] * n_rankers if weights is None else weights
    if np.shape(weights) != (n_rankers,) or not any(weights):
        raise ValueError(f"weights needs {n_rankers} numbers, not all 0; got {weights!r}.")
    return [check_number("Each weight", weight) for weight in weights]
