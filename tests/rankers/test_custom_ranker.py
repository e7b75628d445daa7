"""A ranker with only the two required methods works wherever a built-in one does."""

import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktext import (
    BM25Ranker,
    CosineRanker,
    FusionRanker,
    MeanEmbedder,
    TfidfVectorizer,
    WMDSimilarity,
)
from sktext.evaluation import Retrieval
from sktext.rankers import base
from sktext.testing import check_ranker
from tests.rankers.samples import OverlapRanker

TEXTS = ["red apple pie", "green apple", "red car", "fast green car"]


class IgnoresMask(OverlapRanker):
    def search_top_k(self, queries, k, mask):
        return super().search_top_k(queries, k, None)


class ReversesScores(OverlapRanker):
    def score_candidates(self, queries, candidates):
        return -super().score_candidates(queries, candidates)


class DependsOnBatch(OverlapRanker):
    def score_documents(self, queries):
        return super().score_documents(queries) * len(queries)


@pytest.mark.parametrize(
    "ranker",
    [
        OverlapRanker(),
        BM25Ranker(),
        BM25Ranker(feedback_docs=2),
        CosineRanker(TfidfVectorizer()),
        CosineRanker(MeanEmbedder()),
        WMDSimilarity(),
        *(
            FusionRanker([("overlap", OverlapRanker()), ("bm25", BM25Ranker())], method=method)
            for method in ("rrf", "score", "rerank")
        ),
        FusionRanker([("bm25", BM25Ranker()), ("overlap", OverlapRanker())], method="rerank"),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_check_ranker_accepts_consistent_rankers(ranker):
    check_ranker(ranker)


@pytest.mark.parametrize(
    ("ranker", "message"),
    [(IgnoresMask(), "mask"), (ReversesScores(), "score_candidates"), (DependsOnBatch(), "batch")],
)
def test_check_ranker_rejects_inconsistent_rankers(ranker, message):
    with pytest.raises(AssertionError, match=message):
        check_ranker(ranker)


def test_search_provides_ids_filters_and_batching(monkeypatch):
    monkeypatch.setattr(base, "_BATCH_SCORES", 1)
    ranker = OverlapRanker().fit(TEXTS, ids=list("abcd"))
    hits = ranker.search(["red apple", "zebra", "car"], within=["b", "c", "d"])
    assert list(map(list, hits)) == [[("b", 1), ("c", 1)], [], [("c", 1), ("d", 1)]]
    assert not hasattr(ranker, "explain")
    assert not hasattr(ranker, "score_pairs")


def test_search_rejects_scores_of_wrong_shape():
    ranker = OverlapRanker().fit(TEXTS)
    ranker.word_sets_ = ranker.word_sets_[:2]
    with pytest.raises(ValueError, match=r"must return an array of shape \(1, 4\)"):
        ranker.search("red")


def test_retrieval_tunes_a_fusion_with_custom_ranker():
    fusion = FusionRanker([("overlap", OverlapRanker()), ("bm25", BM25Ranker())])
    queries, relevant = ["apple pie", "fast car"], [[0], [3]]
    assert Retrieval(OverlapRanker(), TEXTS).fit().score(queries, relevant) == 1
    search = GridSearchCV(Retrieval(fusion, TEXTS), {"ranker__rrf_k": [1, 60]}, cv=2)
    assert search.fit(queries, relevant).best_score_ == 1


def test_pipeline_classifies_with_custom_ranker():
    model = make_pipeline(OverlapRanker(), KNeighborsClassifier(1, metric="precomputed"))
    assert model.fit(TEXTS, [0, 0, 1, 1]).predict(["pie", "fast"]).tolist() == [0, 1]


def test_custom_ranker_receives_lists_of_texts():
    frame = pd.DataFrame({"text": ["red", None, "green"]})
    assert OverlapRanker().fit(frame).search(frame).indices.tolist() == [0, 2]
    with pytest.raises(ValueError, match="dict"):
        OverlapRanker().fit(TEXTS).search({"query": "red"})
