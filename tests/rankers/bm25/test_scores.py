import math

import bm25s
import numpy as np
import pandas as pd
import pytest
import rank_bm25
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, BM25Ranker, BowVectorizer, Corpus, TfidfVectorizer
from sktext.evaluation import Retrieval, load_beir
from sktext.index.postings import Postings
from tests.contract import TEXTS, check_text_contract, check_with_sklearn
from tests.rankers.samples import zipf_rows

WHOLE_WORDS = Analyzer(subwords=False)
DOCUMENTS, QUERIES = zipf_rows(300, 0, low=1), zipf_rows(20, 1, low=1, high=8)


def compute_bm25s_scores(**parameters):
    peer = bm25s.BM25(dtype="float64", **parameters)
    peer.index(DOCUMENTS, show_progress=False)
    return np.array([peer.get_scores(query) for query in QUERIES])


def compute_scores(queries=QUERIES, **parameters):
    return BM25Ranker(analyzer=WHOLE_WORDS, **parameters).fit(DOCUMENTS).similarity(queries)


@pytest.mark.parametrize("ranker", [BM25Ranker(), BM25Ranker(feedback_docs=2)], ids=repr)
def test_estimator_contract(ranker):
    check_text_contract(ranker)
    check_with_sklearn(ranker)
    assert not hasattr(ranker, "score")


def test_similarity_matches_formula():
    ranker = BM25Ranker().fit(["a a b", "b"])
    expected = math.log(3 / 1.5) * 2.5 * 2 / (2 + 1.5 * (0.25 + 0.75 * 3 / 2))
    np.testing.assert_allclose(ranker.similarity(["a"]), [[expected, 0]])


@pytest.mark.parametrize(
    ("method", "idf", "factor"),
    [("lucene", "smooth", 2.2), ("robertson", "floor", 2.2), ("atire", "atire", 1)],
)
def test_similarity_matches_bm25s(method, idf, factor):
    expected = factor * compute_bm25s_scores(method=method, k1=1.2, b=0.6)
    np.testing.assert_allclose(compute_scores(idf=idf, k1=1.2, b=0.6), expected, rtol=1e-6)


@pytest.mark.parametrize("variant", ["bm25l", "bm25+"])
def test_variants_match_bm25s_for_present_terms(variant):
    peer = bm25s.BM25(method=variant, delta=0.7, dtype="float64")
    peer.index(DOCUMENTS, show_progress=False)
    for term in ("w0", "w3", "w20"):
        present = np.array([term in document for document in DOCUMENTS])
        actual = compute_scores([term], variant=variant, delta=0.7)[0]
        np.testing.assert_allclose(actual, peer.get_scores([term]) * present, rtol=1e-6)


def test_similarity_matches_rank_bm25_for_positive_idf():
    peer = rank_bm25.BM25Okapi(DOCUMENTS)
    rare = [[t for t in query if sum(t in d for d in DOCUMENTS) < 150] for query in QUERIES]
    expected = [peer.get_scores(query) for query in rare]
    np.testing.assert_allclose(compute_scores(rare, idf="robertson"), expected)


def test_idf_of_frequent_term():
    def score(**parameters):
        return BM25Ranker(k1=0, **parameters).fit(["a", "a", "a", "b"]).search("a").scores[0]

    assert score(idf="robertson") == pytest.approx(math.log(1.5 / 3.5))
    assert score(idf="floor") == 0
    assert score(idf="epsilon", epsilon=0.2) == pytest.approx(0.2)


@pytest.mark.parametrize(("k3", "factor"), [(None, 3), (0, 1), (1, 1.5)])
def test_query_saturation(k3, factor):
    np.testing.assert_allclose(compute_scores(["w5 w5 w5"], k3=k3), factor * compute_scores(["w5"]))


def test_bm25f_matches_formula():
    table = pd.DataFrame({"title": ["a", "b c d", None], "body": ["a a b b", "a b", "c c c"]})
    ranker = BM25Ranker(k1=1.2, fields={"title": 3, "body": 1}, b={"title": 0.5, "body": 1}).fit(
        table
    )
    frequencies = np.array([3 / (0.5 + 0.5 * 1 / (4 / 3)) + 2 / (4 / 3), 1 / (2 / 3), 0])
    expected = math.log(4 / 2.5) * 2.2 * frequencies / (1.2 + frequencies)
    np.testing.assert_allclose(ranker.similarity("a")[0], expected)
    np.testing.assert_allclose(ranker.score_pairs(["a"] * 3, table), expected)
    assert ranker.transform(table).shape == (3, 3)


def test_bm25f_without_normalization_equals_concatenated_fields():
    titles = zipf_rows(300, 2, high=5)
    fields = {"title": Corpus(titles), "body": Corpus(DOCUMENTS), "unused": ["w1"] * 300}
    ranker = BM25Ranker(fields={"title": 2, "body": 1, "unused": 0}, b=0).fit(fields)
    joined = BM25Ranker(b=0).fit([2 * t + d for t, d in zip(titles, DOCUMENTS, strict=True)])
    np.testing.assert_allclose(ranker.similarity(QUERIES), joined.similarity(QUERIES))


def test_subwords_are_a_field_of_half_weight():
    ranker = BM25Ranker(k1=1.2, b=0).fit(["read_csv", "read", "other"])
    whole, part = 2.2 / 2.2, 2.2 * 0.5 / 1.7
    rare, frequent = math.log(4 / 1.5), math.log(4 / 2.5)
    expected = [
        [frequent * part, frequent * whole, 0],
        [rare * whole + 0.5 * (frequent + 2 * rare) * part, 0.5 * frequent * whole, 0],
    ]
    np.testing.assert_allclose(ranker.similarity(["read", "read_csv"]), expected)


def test_feedback_matches_rm3_formula():
    texts = ["猫 鱼 鱼 水", "猫 猫 奶", "鱼 虾", "奶 茶", "狗"]
    texts = Corpus(texts, analyzer=WHOLE_WORDS)
    plain = BM25Ranker().fit(texts)
    first, second = plain.similarity("猫")[0, :2]
    # Each document keeps its two most frequent terms; 水 comes before 猫 in the tie.
    model = {"鱼": first * 2 / 3, "水": first / 3, "猫": second * 2 / 3, "奶": second / 3}
    kept = dict(sorted(model.items(), key=lambda item: -item[1])[:2])
    expected = 0.7 * plain.similarity("猫")
    for term, weight in kept.items():
        expected += 0.3 * weight / sum(kept.values()) * plain.similarity(term)
    ranker = BM25Ranker(feedback_docs=2, feedback_terms=2, feedback_weight=0.3).fit(texts)
    np.testing.assert_allclose(ranker.similarity("猫"), expected)
    assert ranker.search("猫").indices.tolist() == [1, 0, 2]
    assert len(ranker.search("unknown")) == 0


def test_feedback_skips_frequent_terms():
    texts = ["the cat purrs", *(f"the w{i}" for i in range(30))]
    assert BM25Ranker(feedback_docs=1).fit(texts).search("cat").indices.tolist() == [0]


def test_fit_accepts_count_matrix():
    counter = BowVectorizer().fit(DOCUMENTS)
    ranker = BM25Ranker().fit(counter.transform(DOCUMENTS))
    np.testing.assert_allclose(ranker.similarity(counter.transform(QUERIES)), compute_scores())
    with pytest.raises(ValueError, match="fitted on counts"):
        ranker.search("w1")
    with pytest.raises(ValueError, match="integer counts"):
        make_pipeline(TfidfVectorizer(), BM25Ranker()).fit(TEXTS)


@pytest.mark.parametrize(
    "parameters",
    [
        {"k1": -1},
        {"b": 5},
        {"k1": math.nan},
        {"variant": "x"},
        {"idf": "x"},
        {"k3": -1},
        {"feedback_weight": 2},
        {"fields": "title"},
        {"fields": ["title"]},
        {"b": {"title": 1}},
    ],
    ids=str,
)
def test_fit_rejects_invalid_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        BM25Ranker(**parameters).fit(TEXTS)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("cranfield", 0.3729), ("scifact", 0.6863), ("nfcorpus", 0.3230), ("cmrc2018", 0.9654)],
)
def test_quality_matches_bm25s(data_dir, name, reference):
    data = load_beir(data_dir / name)
    analyzer = None if name == "cmrc2018" else Analyzer(stop_words="english", stemmer="english")
    retrieval = Retrieval(BM25Ranker(), Corpus(data.texts, ids=data.ids, analyzer=analyzer)).fit()
    assert retrieval.score(data.queries, data.relevance) >= reference - 0.005


@pytest.mark.parametrize(("name", "documented"), [("scifact", 0.7035), ("cmrc2018", 0.9884)])
def test_grid_search_reproduces_documented_ndcg(data_dir, name, documented, monkeypatch):
    data = load_beir(data_dir / name)
    analyzer = None if name == "cmrc2018" else Analyzer(stop_words="english", stemmer="english")
    corpus = Corpus(data.texts, ids=data.ids, analyzer=analyzer)
    retrieval = Retrieval(BM25Ranker(), corpus).fit()
    # Each candidate must reuse the postings of the corpus, and use the pruning kernel.
    monkeypatch.setattr(Postings, "__init__", None)
    monkeypatch.setattr(BM25Ranker, "score_documents", None)
    grid = {"ranker__k1": [1.5, 0.9], "ranker__b": [0.75, 0.4]}
    search = GridSearchCV(retrieval, grid, cv=KFold(3), error_score="raise")
    scores = search.fit(data.queries, data.relevance).cv_results_["mean_test_score"]
    assert scores[0] == pytest.approx(documented, abs=2e-4)
    assert len(set(scores)) == 4
