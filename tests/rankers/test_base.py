import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktext import BM25Ranker, Corpus, CosineRanker, FusionRanker, TfidfVectorizer

TEXTS = ["cat cat", "cat dog", "dog", "fish"]


@pytest.fixture
def ranker():
    return BM25Ranker(n_neighbors=2).fit(TEXTS, ids=["a", "<b>", "猫", "\x1b[31m"])


def test_transform_pads_rows_with_few_matches(ranker):
    graph = ranker.transform(["dog", "unknown"])
    assert graph.indices[:2].tolist() == [2, 1]
    assert [len(set(row)) for row in graph.indices.reshape(2, 3)] == [3, 3]
    scores = ranker.search("dog").scores  # the first hit is the query's own text
    np.testing.assert_allclose(graph.data[:2], scores[0] / scores - 1)
    np.testing.assert_allclose(graph.data[2:], 100)
    inverse = ranker.set_params(graph_distance="inverse").transform(["dog"])
    np.testing.assert_allclose(inverse.data, [*(1 / scores), 1e9])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_transform_spreads_padding_over_labels(weights):
    texts, labels = ["spam"] * 30 + ["other"] * 28 + ["refund", "refund now"], [0] * 30 + [1] * 30
    classifier = KNeighborsClassifier(metric="precomputed", weights=weights)
    assert make_pipeline(BM25Ranker(), classifier).fit(texts, labels).predict(["refund"]) == [1]


def test_mask_is_never_read_as_ids():
    ranker = BM25Ranker().fit(["cat"] * 4)
    mask = np.array([False, False, True, True])
    assert ranker.search("cat", within=mask.astype(object)).ids.tolist() == [2, 3]
    for numbers in (mask.astype(int), mask.astype("float32")):
        with pytest.raises(ValueError, match="astype"):
            ranker.search("cat", within=numbers)
    with pytest.raises(ValueError, match="got booleans"):
        ranker.remove(mask)
    with pytest.raises(ValueError, match="fillna"):
        ranker.search("cat", within=pd.Series([True, None, True, False], dtype="boolean"))


def test_fit_rejects_corpus_slice_with_repeated_ids():
    with pytest.raises(ValueError, match="is repeated"):
        BM25Ranker().fit(Corpus(TEXTS, ids=list("abcd"))[[0, 0, 1]])


@pytest.mark.filterwarnings("error")
def test_grid_search_tunes_ranker_before_classifier():
    texts, labels = ["cat purrs", "dog barks", "cat naps", "dog runs"] * 3, [0, 1] * 6
    model = make_pipeline(BM25Ranker(n_neighbors=3), KNeighborsClassifier(3, metric="precomputed"))
    search = GridSearchCV(model, {"bm25ranker__k1": [1.2, 2.0]}, cv=2).fit(texts, labels)
    assert search.predict(["a cat", "the dog"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "within",
    [
        {"猫", "a"},
        ["猫", "a"],
        np.array(["a", "猫"]),
        [True, False, True, False],
        pd.Series([True, False] * 2),
    ],
)
def test_search_applies_filter(ranker, within):
    assert ranker.search("dog fish", within=within).ids.tolist() == ["猫"]


def test_invalid_arguments_raise(ranker):
    assert len(ranker.search("dog", within=[])) == 0
    for call, message in [
        (lambda: ranker.search("dog", within=[0]), "id of no indexed document"),
        (lambda: ranker.search("dog", within=[True]), "each of the 4 documents"),
        (lambda: ranker.search("dog", k=0), "k must be"),
        (lambda: ranker.explain("dog", 9), "id=9"),
        (lambda: ranker.score_pairs(["a"], ["a", "b"]), "row by row"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_hits_support_indexing_and_frames(ranker):
    hits = ranker.search(["dog", "", "cat"])
    assert hits[-1].ids.tolist() == ["a", "<b>"]
    assert [len(ranking) for ranking in hits[1:]] == [0, 2]
    frame = hits.to_frame()
    assert frame[["query", "rank", "index"]].values.tolist() == [
        [0, 1, 2],
        [0, 2, 1],
        [2, 1, 0],
        [2, 2, 1],
    ]


def test_repr_escapes_user_text(ranker):
    ranking = ranker.search("dog fish")
    assert repr(ranking).splitlines() == [
        "Ranking (hits: 3)",
        "rank  index        id   score",
        "   1      3  \\x1b[31m  1.4164",
        "   2      2        猫  0.8155",
        "   3      1       <b>  0.6027",
    ]
    assert "&lt;b&gt;" in ranking._repr_html_()
    assert "<b>" not in ranking._repr_html_()
    assert "dog" in repr(ranker.explain("dog", 2))
    assert len(repr(ranker.search(["dog"] * 500)).splitlines()) < 30


def test_explain_accepts_numpy_string(ranker):
    assert ranker.explain(np.array(["dog"])[0], 2).score == ranker.search("dog").scores[0]


GRAPH_RANKERS = [
    BM25Ranker(),
    CosineRanker(TfidfVectorizer()),
    *(
        FusionRanker([("a", BM25Ranker()), ("b", CosineRanker(TfidfVectorizer()))], method=method)
        for method in ("rrf", "score", "rerank")
    ),
]


@pytest.mark.parametrize("ranker", GRAPH_RANKERS)
def test_graph_clusters_equal_texts(ranker):
    graph = clone(ranker).fit_transform(["the red apple pie"] * 5 + ["the fast car"] * 5)
    np.testing.assert_allclose(graph.data.reshape(10, 6)[:, :5], 0, atol=1e-9)
    assert DBSCAN(metric="precomputed").fit_predict(graph).tolist() == [0] * 5 + [1] * 5


@pytest.mark.parametrize("ranker", GRAPH_RANKERS)
def test_graph_with_empty_text_embeds(ranker):
    texts = [f"common w{i % 3} x{i % 4}" for i in range(12)] + [""]
    graph = clone(ranker).set_params(n_neighbors=12).fit_transform(texts)
    assert graph.data.max() <= 100
    assert np.isfinite(Isomap(n_neighbors=11, metric="precomputed").fit_transform(graph)).all()
