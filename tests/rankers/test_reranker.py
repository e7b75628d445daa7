import numpy as np
import pytest
from sklearn.base import clone

from sktext import BM25Ranker, Corpus, FusionRanker, Reranker, load, save
from sktext.testing import check_ranker
from tests.contract import check_parameters

TEXTS = ["cat", "cat and dog", "a very long cat text", "dog"]


class LengthModel:
    """Prefers long texts, and returns logits as a cross-encoder does."""

    def predict(self, pairs):
        return np.array([len(text) - 10.0 for _, text in pairs])

    def __deepcopy__(self, memo):
        raise AssertionError("the model was copied")


@pytest.mark.parametrize("scorer", [LengthModel(), LengthModel().predict])
def test_search_rescores_only_top_candidates(scorer, tmp_path):
    reranker = clone(Reranker(BM25Ranker(), scorer, depth=2)).fit(TEXTS)
    save(reranker, tmp_path / "index")
    for ranker in (reranker, load(tmp_path / "index", models=scorer)):
        assert list(ranker.search("cat", k=2)) == [(1, 1), (0, -7)]
        assert list(ranker.search("cat", k=3, min_score=0)) == [(2, 10), (1, 1)]
        assert ranker.score_pairs("cat", "dog").tolist() == [-7]


def test_reranker_passes_checks():
    check_ranker(Reranker(BM25Ranker(), LengthModel()))
    check_parameters(Reranker(BM25Ranker(), BM25Ranker()))


def test_ranker_as_scorer_equals_fusion_rerank():
    first, second = BM25Ranker(), BM25Ranker(b=0, k1=3)
    fusion = FusionRanker([("a", first), ("b", second)], method="rerank").fit(TEXTS)
    assert list(Reranker(first, second).fit(TEXTS).search("cat dog")) == list(
        fusion.search("cat dog")
    )


@pytest.mark.parametrize(
    ("scorer", "documents", "message"),
    [
        ("model", TEXTS, "scorer must be a function"),
        (lambda pairs: np.ones((len(pairs), 2)), TEXTS, "one number for each of the 3 pairs"),
        (lambda pairs: [np.nan] * len(pairs), TEXTS, "without NaN"),
        (LengthModel(), Corpus(TEXTS), "reads raw texts"),
    ],
)
def test_invalid_scorer_raises(scorer, documents, message):
    with pytest.raises(ValueError, match=message):
        Reranker(BM25Ranker(), scorer).fit(documents).search("cat")
