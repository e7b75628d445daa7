"""Retrieval metrics, equal to trec_eval's. All work with ``make_scorer(metric, k=...)``."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import compress, count, islice, pairwise
from numbers import Number
from typing import Any

import numpy as np

from ..rankers.parsing import parse_ranking, parse_rows
from ..rankers.results import Hits
from ..utils.validation import check_integer
from .judgments import parse_judgments

# Takes the ranks and grades of the relevant hits, all relevant grades, k and the number of hits.
type QueryMetric = Callable[[list[int], list[float], Collection[float], int | None, int], float]

_SHARED_DOCSTRING = """

Parameters
----------
y_true : list
    For each query, ``{id: grade}`` or the relevant ids. A grade above 0 is relevant.
y_pred : Hits or list
    For each query, ids in rank order, ``{id: score}`` or (id, score) pairs. As in trec_eval,
    equal scores are ordered by descending id as text.
k : int, default=None
    The cutoff. The default is the depth of the search for `Hits`, and no cutoff for a list.
average : bool, default=True

Returns
-------
score : float, or ndarray of shape (n_queries,) if `average` is False
    A query with no relevant document scores 0.
"""


def _add_shared_docstring[Metric: Callable](metric: Metric) -> Metric:
    metric.__doc__ = f"{metric.__doc__}{_SHARED_DOCSTRING}"
    return metric


@_add_shared_docstring
def ndcg(y_true: Any, y_pred: Any, *, k: int | None = None, average: bool = True) -> Any:
    """Compute the normalized discounted cumulative gain, where the gain is the grade."""

    def score_query(ranks: list, grades: list, relevant: Collection, k: int | None, _: int) -> Any:
        ideal = sorted(relevant, reverse=True)[:k]
        return _compute_dcg(grades, ranks) / _compute_dcg(ideal, count(1))

    return _evaluate(score_query, y_true, y_pred, k, average)


@_add_shared_docstring
def mean_average_precision(
    y_true: Any, y_pred: Any, *, k: int | None = None, average: bool = True
) -> Any:
    """Sum the precision at each relevant hit, and divide by the number of relevant documents."""

    def score_query(ranks: list, grades: list, relevant: Collection, *_: Any) -> float:
        return sum([i / rank for i, rank in enumerate(ranks, 1)]) / len(relevant)

    return _evaluate(score_query, y_true, y_pred, k, average)


@_add_shared_docstring
def mean_reciprocal_rank(
    y_true: Any, y_pred: Any, *, k: int | None = None, average: bool = True
) -> Any:
    """Compute the reciprocal of the rank of the first relevant hit."""
    return _evaluate(lambda ranks, *_: 1 / ranks[0], y_true, y_pred, k, average)


@_add_shared_docstring
def recall(y_true: Any, y_pred: Any, *, k: int | None = None, average: bool = True) -> Any:
    """Compute the fraction of the relevant documents that are among the hits."""

    def score_query(ranks: list, grades: list, relevant: Collection, *_: Any) -> float:
        return len(ranks) / len(relevant)

    return _evaluate(score_query, y_true, y_pred, k, average)


@_add_shared_docstring
def precision(y_true: Any, y_pred: Any, *, k: int | None = None, average: bool = True) -> Any:
    """Divide the number of relevant hits by `k`, even if there are fewer than `k` hits."""

    def score_query(ranks: list, grades: list, relevant: Any, k: int | None, n_hits: int) -> float:
        return len(ranks) / (k or n_hits)

    return _evaluate(score_query, y_true, y_pred, k, average)


def _compute_dcg(grades: list, ranks: Iterable[int]) -> float:
    return sum([grade / math.log2(rank + 1) for grade, rank in zip(grades, ranks, strict=False)])


def _evaluate(metric: QueryMetric, y_true: Any, y_pred: Any, k: int | None, average: bool) -> Any:
    """Apply `metric` to each query that has a relevant hit. The other queries score 0."""
    k = None if k is None else check_integer("k", k, 1)
    if not isinstance(y_pred, Hits):
        y_pred = parse_rows(y_pred, "ranking", "From a run, pass [run[id] for id in query_ids].")
    elif k is None:
        k = y_pred.k
    elif y_pred.k is not None and k > y_pred.k:
        raise ValueError(
            f"The metric has k={k}, but the search returned only the top {y_pred.k}. Increase k "
            "in Retrieval or search."
        )
    judgments = parse_judgments(y_true)
    if len(judgments) != len(y_pred) or not judgments:
        raise ValueError(
            f"Got judgments for {len(judgments)} queries and rankings for {len(y_pred)}. Pass one "
            "of each for every query."
        )
    values = []
    for row, (ids, scores) in zip(judgments, _iterate_rankings(y_pred), strict=True):
        if (ignored_id := getattr(row, "ignored_id", None)) is not None and ignored_id in ids:
            index, scores = ids.index(ignored_id), list(scores)
            del ids[index], scores[index]
        relevant = {id_: grade for id_, grade in row.items() if grade > 0}
        ranks, grades = _find_relevant_hits(relevant, ids, scores, k or len(ids))
        values.append(metric(ranks, grades, relevant.values(), k, len(ids)) if ranks else 0)
    if not any(values):
        _check_id_types(judgments, [ids for ids, _ in _iterate_rankings(y_pred)])
    return math.fsum(values) / len(values) if average else np.array(values, float)


def _iterate_rankings(rows: Any) -> Iterator[tuple[list, Sequence]]:
    if not isinstance(rows, Hits):
        return map(parse_ranking, rows)
    ids, scores = rows.ids, np.asarray(rows.scores, float).data  # few of the scores are read
    return ((ids[i:j].tolist(), scores[i:j]) for i, j in pairwise(rows.offsets.tolist()))


def _find_relevant_hits(relevant: dict, ids: list, scores: Sequence, k: int) -> tuple[list, list]:
    """Return the ranks, from 1 to `k`, and grades of relevant hits. Only their ties are sorted."""
    ranks, grades, stop, n_hits = [], [], 0, len(ids)
    for start in compress(count(), map(relevant.__contains__, ids)):
        if start < stop:
            continue
        score, stop = scores[start], start + 1
        while start and scores[start - 1] == score:
            start -= 1
        if start >= k:
            break
        while stop < n_hits and scores[stop] == score:
            stop += 1
        if stop - start == 1:
            ranks.append(stop)
            grades.append(relevant[ids[start]])
            continue
        for rank, id_ in enumerate(sorted(ids[start:stop], key=str, reverse=True), start + 1):
            if id_ in relevant and rank <= k:
                ranks.append(rank)
                grades.append(relevant[id_])
    return ranks, grades


def _check_id_types(judgments: list[dict], rankings: list[list]) -> None:
    judged, retrieved = (
        {(isinstance(i, str), isinstance(i, Number)): i for row in rows for i in islice(row, 3)}
        for rows in (judgments, rankings)
    )
    if judged and retrieved and not judged.keys() & retrieved.keys():
        raise ValueError(
            f"Judged ids such as {judged.popitem()[1]!r} can never match document ids such as "
            f"{retrieved.popitem()[1]!r}. Use one type of id, as in Corpus(texts, ids=ids)."
        )
