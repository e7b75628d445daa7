import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

from sktext import BM25Ranker, CosineRanker, FusionRanker, MeanEmbedder, TfidfVectorizer, fuse_hits
from tests.contract import check_text_contract, check_with_sklearn
from tests.rankers.samples import zipf_rows

DOCUMENTS, QUERIES = zipf_rows(200, 0, low=3), zipf_rows(12, 1, low=2, high=8)
RANKERS = [("short", BM25Ranker(b=1)), ("long", BM25Ranker(b=0, k1=3))]


@pytest.mark.parametrize("method", ["rrf", "score", "rerank"])
def test_estimator_contract(method):
    check_text_contract(FusionRanker(RANKERS, method=method))
    check_with_sklearn(FusionRanker(RANKERS, method=method))


@pytest.mark.parametrize("method", ["rrf", "score"])
@pytest.mark.parametrize("within", [None, range(0, 200, 3)])
def test_scores_equal_formula(method, within):
    fusion = FusionRanker(
        RANKERS, method=method, weights=[1, 2], scaling="minmax", rrf_k=5, depth=20
    ).fit(DOCUMENTS)
    expected = np.zeros((len(QUERIES), len(DOCUMENTS)))
    for (_, ranker), weight in zip(fusion.rankers_, [1, 2], strict=True):
        for row, top in zip(expected, ranker.search(QUERIES, 20, within=within), strict=True):
            for rank, (index, score) in enumerate(top, 1):
                spread = np.ptp(top.scores)
                scaled = (score - top.scores[-1]) / spread if spread else 1
                row[index] += weight * (1 / (5 + rank) if method == "rrf" else scaled)
    for ranking, row in zip(fusion.search(QUERIES, 5, within=within), expected, strict=True):
        np.testing.assert_allclose(ranking.scores, np.sort(row)[::-1][: len(ranking)])
        np.testing.assert_allclose(ranking.scores, row[ranking.indices])
    if within is None:
        np.testing.assert_allclose(fusion.similarity(QUERIES), expected)
        best = expected.argmax(axis=1)
        assert fusion.explain(QUERIES[0], best[0]).total == pytest.approx(expected[0].max())
        pairs = fusion.score_pairs(QUERIES, [DOCUMENTS[i] for i in best])
        assert (pairs >= expected.max(axis=1) - 1e-9).all()  # a pair wins its ties
        assert np.isclose(pairs, expected.max(axis=1)).mean() > 0.5


def test_rerank_scores_hits_of_first_ranker_by_second():
    fusion = FusionRanker(RANKERS, method="rerank", depth=7).fit(DOCUMENTS)
    (_, first), (_, second) = fusion.rankers_
    rows = zip(
        fusion.search(QUERIES, 7), first.search(QUERIES, 7), second.similarity(QUERIES), strict=True
    )
    for ranking, candidates, scores in rows:
        assert ranking.indices.tolist() == sorted(candidates.indices, key=lambda i: (-scores[i], i))
        np.testing.assert_array_equal(ranking.scores, scores[ranking.indices])


@pytest.mark.parametrize("method", ["rrf", "score", "rerank"])
def test_single_query_equals_its_batch_row(method):
    documents, queries = ([" ".join(row) for row in rows] for rows in (DOCUMENTS, [*QUERIES, []]))
    rankers = [RANKERS[0], ("mean", CosineRanker(MeanEmbedder()))]
    fusion = FusionRanker(rankers, method=method, depth=20).fit(documents)
    rows = zip(queries, fusion.search(queries), fusion.similarity(queries), strict=True)
    for query, ranking, scores in rows:
        np.testing.assert_array_equal(fusion.search(query).indices, ranking.indices)
        np.testing.assert_allclose(fusion.similarity(query)[0], scores, atol=1e-5)
    assert len(ranking) == len(fusion.search([])) == 0


def test_fusion_can_be_second_stage():
    inner = FusionRanker(RANKERS)
    outer = FusionRanker([("first", BM25Ranker()), ("inner", inner)], method="rerank").fit(
        DOCUMENTS
    )
    ranking = outer.search(QUERIES)[0]
    np.testing.assert_allclose(
        ranking.scores, inner.fit(DOCUMENTS).similarity(QUERIES)[0, ranking.indices]
    )


@pytest.mark.parametrize("method", ["rrf", "score", "rerank"])
def test_search_can_exceed_depth(method):
    assert len(FusionRanker(RANKERS, method=method, depth=3).fit(["a"] * 9).search("a", k=8)) == 8


@pytest.mark.parametrize("method", ["rrf", "score"])
@pytest.mark.parametrize("scaling", ["bound", "minmax"])
def test_search_beyond_depth_agrees_with_explain(method, scaling):
    fusion = FusionRanker(RANKERS, method=method, scaling=scaling, depth=3).fit(DOCUMENTS)
    for query, ranking in zip(QUERIES, fusion.search(QUERIES, 20), strict=True):
        explained = [fusion.explain(query, index).score for index in ranking.indices]
        np.testing.assert_allclose(ranking.scores, explained)
        np.testing.assert_allclose(ranking.scores, fusion.similarity([query])[0, ranking.indices])
        assert len(set(ranking.indices)) == len(fusion.rankers_[0][1].search([query], 20)[0])


def test_frozen_ranker_is_not_refitted():
    texts, ids = ["cat", "cat dog", "dog"], ["a", "b", "c"]
    fitted = BM25Ranker().fit(texts, ids=ids)
    fusion = FusionRanker([("new", BM25Ranker()), ("old", FrozenEstimator(fitted))]).fit(texts)
    fitted.remove(["a"])
    assert fusion.search("cat").ids.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="other ids"):
        fusion.fit(texts, ids=ids)


def test_score_pairs_ranks_external_texts_among_hits():
    queries, texts = ["zebra", "cat", "cat", "cat"], ["zebra", "cat x y z", "cat cat", "dog"]
    rankers = [("only", BM25Ranker())]
    documents = ["cat a", "cat b c", "dog"]
    scores = FusionRanker(rankers, rrf_k=0).fit(documents).score_pairs(queries, texts)
    np.testing.assert_allclose(scores, [1, 1 / 3, 1, 0])
    scores = (
        FusionRanker(rankers, method="score", scaling="minmax")
        .fit(documents)
        .score_pairs(queries, texts)
    )
    np.testing.assert_allclose(scores, [1, 0, 1, 0])


def test_set_params_reaches_nested_rankers():
    fusion = FusionRanker([("a", BM25Ranker()), ("b", BM25Ranker())])
    fusion.set_params(a__k1=0.5, b=BM25Ranker(b=0), b__k1=2, depth=3)
    parameters = fusion.get_params()
    assert [parameters[name] for name in ("a__k1", "b__b", "b__k1", "depth")] == [0.5, 0, 2, 3]


@pytest.mark.parametrize(
    ("fusion", "message"),
    [
        (FusionRanker([("a", TfidfVectorizer())]), "CosineRanker"),
        (FusionRanker([RANKERS[0]] * 2), "distinct names"),
        (FusionRanker(RANKERS, weights=[1]), "2 numbers"),
        (FusionRanker(RANKERS[:1], method="rerank"), "two rankers"),
    ],
)
def test_fit_rejects_invalid_parameters(fusion, message):
    with pytest.raises(ValueError, match=message):
        fusion.fit(DOCUMENTS)


def test_bound_scaling_gives_scores_that_a_threshold_can_reject():
    documents = ["reset your password", "change your email", "your order status"]
    rankers = [("bm25", BM25Ranker()), ("tfidf", CosineRanker(TfidfVectorizer()))]
    fusion = FusionRanker(rankers, method="score").fit(documents)
    good, weak = fusion.search(["reset your password", "is your dog a good swimmer"])
    assert len(good) == 3
    assert good.scores[-1] > 0
    # Every document has the mean length, so each term has the impact 1 of at most k1 + 1.
    assert good.scores[0] == pytest.approx(1 / 2.5 + 1)
    assert weak.scores[0] < good.scores[0] / 3


def test_member_indexes_one_column_of_a_table():
    table = {"title": ["refunds", "parcels"], "body": ["five days", "lost items"]}
    rankers = [("all", BM25Ranker(fields=["title", "body"])), ("body", BM25Ranker(), "body")]
    fusion = FusionRanker(rankers, rrf_k=0).fit(table, ids=["a", "b"])
    fusion.upsert({"title": ["gifts"], "body": ["parcels"]}, ids=["a"])
    assert dict(fusion.search("parcels")) == {"a": 2, "b": 0.5}
    assert fusion.transform(["parcels"]).shape == (1, 2)
    with pytest.raises(ValueError, match="column 'text'"):
        FusionRanker([("a", BM25Ranker(), "text")]).fit(table)


@pytest.mark.parametrize("method", ["rrf", "score"])
def test_fuse_hits_equals_fusion_ranker(method):
    fusion = FusionRanker(RANKERS, method=method, scaling="minmax", weights=[1, 2]).fit(DOCUMENTS)
    first, second = (ranker.search(QUERIES, 100) for _, ranker in fusion.rankers_)
    fused = fuse_hits([first, [dict(ranking) for ranking in second]], method, weights=[1, 2], k=5)
    np.testing.assert_allclose(fused.scores, fusion.search(QUERIES, 5).scores)
    np.testing.assert_allclose(
        fused.scores, fusion.similarity(QUERIES)[fused.matches.row_indices, fused.ids]
    )


@pytest.mark.parametrize("pair_type", [tuple, list])
def test_fuse_hits_takes_pairs_with_integer_scores(pair_type):
    first, second = [pair_type(("a", 3)), pair_type(("b", 2))], [pair_type(("b", 9))]
    assert list(fuse_hits([first, second], rrf_k=0)) == [("b", 1.5), ("a", 1)]


def test_fuse_hits_rejects_one_id_in_two_types():
    with pytest.raises(ValueError, match="'7' as a string"):
        fuse_hits([{"7": 0.9, "8": 0.5}, {7: 3.0}])
    assert fuse_hits([[7, "7"], [7, "7"]]).ids.tolist() == [7, "7"]


def test_fuse_hits_takes_lists_of_ids():
    assert list(fuse_hits([[["a", "b"]], [["b"]]], rrf_k=0)[0]) == [("b", 1.5), ("a", 1)]
    assert list(fuse_hits([[("a", 0.9), ("b", 0.8)], ["b"]], rrf_k=0)) == [("b", 1.5), ("a", 1)]
    with pytest.raises(ValueError, match="same queries"):
        fuse_hits([[["a"]], [["a"], ["b"]]])
