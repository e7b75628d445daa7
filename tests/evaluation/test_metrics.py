import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pytrec_eval

from sktext import BM25Ranker
from sktext.evaluation import mean_average_precision, mean_reciprocal_rank, ndcg, precision, recall
from tests.evaluation.samples import make_token_rows


@pytest.mark.parametrize(
    ("metric", "measure", "k"),
    [
        (ndcg, "ndcg_cut", 5),
        (ndcg, "ndcg_cut", 20),
        (mean_average_precision, "map_cut", 10),
        (recall, "recall", 10),
        (precision, "P", 20),
        (mean_reciprocal_rank, "recip_rank", None),
    ],
)
def test_metric_equals_trec_eval_with_ties(metric, measure, k):
    rng, ids = np.random.default_rng(0), [f"d{i}" for i in range(60)]
    hits = (
        BM25Ranker(b=0)
        .fit(make_token_rows(60, 0), ids=ids)
        .search(make_token_rows(50, 1, 1, 3), k=20)
    )
    relevance = [
        {str(id_): int(rng.integers(0, 4)) for id_ in rng.choice(ids, rng.integers(1, 30))}
        for _ in hits
    ]
    evaluator = pytrec_eval.RelevanceEvaluator(
        {str(q): row for q, row in enumerate(relevance)}, {f"{measure}.{k}" if k else measure}
    )
    run = [dict(ranking) for ranking in hits]
    results = evaluator.evaluate({str(q): row for q, row in enumerate(run) if row})
    expected = [sum(results.get(str(q), {}).values()) for q in range(len(hits))]
    reversed_run = [dict(reversed(row.items())) for row in run]
    lists = [sorted(row, key=lambda id_: (row[id_], id_), reverse=True) for row in run]
    for predicted in (hits, list(hits), run, reversed_run, lists):
        np.testing.assert_allclose(metric(relevance, predicted, k=k, average=False), expected)
    assert metric(relevance, hits, k=k) == pytest.approx(np.mean(expected))


def test_judgments_accept_ids_without_grades():
    assert recall([{1, 2}, [3], 4], [[2, 9], [9], [4]], average=False).tolist() == [0.5, 0, 1]


def test_metric_rejects_invalid_input():
    hits = BM25Ranker().fit(["cat"]).search(["cat"], k=3)
    for arguments, options, message in [
        (([{"0": 1}], hits), {}, "can never match"),
        (([{0: 1}], hits), {"k": 10}, "only the top 3"),
        (([{0: 1}] * 2, hits), {}, "for 2 queries"),
        (({"q": {0: 1}}, hits), {}, "From qrels"),
        ((np.array([[1, 0, 0]]), hits), {}, "flatnonzero"),
        (([{0: np.nan}], hits), {}, "finite numbers"),
        (([{0: "1"}], hits), {}, "finite numbers"),
        (([{0: 1}], [{0: np.nan}]), {}, "must be numbers"),
        (([{0: 1}], [[0, 0]]), {}, "distinct ids"),
    ]:
        with pytest.raises(ValueError, match=message):
            ndcg(*arguments, **options)


@pytest.mark.parametrize(
    "judgments",
    [
        {10: 2, 20: 1},
        pd.Series({10: 2, 20: 1}),
        pd.Series({10: 2.0, 20: 1.0}),
        pd.DataFrame({"id": [10, 20], "grade": [2, 1]}).set_index("id")["grade"],
        [(10, 2), (20, 1)],
        np.array([20, 10]),
        pl.Series([20, 10]),
    ],
)
def test_ndcg_accepts_every_container_with_integer_ids(judgments):
    ranking = BM25Ranker().fit(["cat", "cat dog", "dog"], ids=[10, 20, 30]).search("cat")
    for row in (
        ranking,
        list(ranking),
        list(ranking)[::-1],
        ranking.ids,
        pd.Series(dict(ranking)),
        pd.Series(ranking.ids),
        pa.array(ranking.ids),
    ):
        assert ndcg([judgments], [row]) == 1


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ([pd.Series([2, 1])], [[0, 1]], "ambiguous"),
        ([{5: 1}], [pd.Series([5, 6], index=[3, 4], name="id")], "ambiguous"),
        ([{0: 1}], [[0.9, 0.1]], "floats"),
        ([{0: 1}], [{0, 1}], "list of ids"),
        ([{0: 1}], [pd.DataFrame({"id": [0], "score": [1]})], "shape"),
        (pd.DataFrame({"id": [0]}), [[0]], "DataFrame"),
        ([{("a", 1): 1}], [[("a", 1), ("b", 2)]], "can never match"),
    ],
)
def test_metric_rejects_ambiguous_containers(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        ndcg(y_true, y_pred)
