"""Metadata, filters and updates, which every ranker has."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from sktext import (
    Analyzer,
    BM25Ranker,
    Corpus,
    CosineRanker,
    FusionRanker,
    MeanEmbedder,
    Reranker,
    TfidfVectorizer,
    WMDSimilarity,
    WordVectors,
    load,
    save,
)
from tests.rankers.samples import OverlapRanker, count_shared_words

WORDS = [f"w{i}" for i in range(30)]
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(30, 8)))
SPARSE = CosineRanker(
    FrozenEstimator(TfidfVectorizer().fit([" ".join(WORDS[:i]) for i in (5, 20)]))
)
DENSE = CosineRanker(MeanEmbedder(VECTORS))
RANKERS = {
    "bm25": BM25Ranker(),
    "sparse": SPARSE,
    "dense": DENSE,
    "wmd": WMDSimilarity(VECTORS),
    "custom": OverlapRanker(),
    "rrf": FusionRanker([("bm25", BM25Ranker()), ("dense", DENSE)]),
    "score": FusionRanker([("bm25", BM25Ranker()), ("sparse", SPARSE)], method="score"),
    "reranker": Reranker(BM25Ranker(), count_shared_words),
}
QUERIES = ["w1 w2", "w25 w3 w7", "w29"]


@pytest.fixture(params=RANKERS)
def ranker(request):
    return clone(RANKERS[request.param])


def make_frame(rng, ids):
    return pd.DataFrame(
        {
            "text": [" ".join(rng.choice(WORDS, rng.integers(1, 7))) for _ in ids],
            "tenant": rng.choice(["a", "b", "c", None], len(ids)),
            "year": rng.integers(2018, 2024, len(ids)),
        },
        index=ids,
    )


def get_lists(hits):
    return [[(id_, round(score, 5)) for id_, score in ranking] for ranking in hits]


def test_random_updates_equal_a_fresh_fit(ranker, tmp_path):
    rng = np.random.default_rng(0)
    frame = make_frame(rng, [])
    ranker.fit([])
    for step in range(14):
        if step % 3 == 2:
            removed = frame.index if step == 8 else frame.index[rng.random(len(frame)) < 0.4]
            ranker.remove(removed)
            frame = frame.drop(removed)
        else:
            batch = make_frame(rng, [f"d{i}" for i in rng.choice(60, rng.integers(1, 25), False)])
            ranker.upsert(batch.text, ids=batch.index, metadata=batch)
            frame = pd.concat([frame.drop(batch.index, errors="ignore"), batch])
        if step % 4 == 0 and not isinstance(ranker, OverlapRanker):
            save(ranker, tmp_path / "index")
            models = [count_shared_words] if isinstance(ranker, Reranker) else []
            ranker = load(tmp_path / "index", mmap=True, models=models)
        fresh = clone(ranker).fit(frame.text, ids=frame.index)
        assert ranker.ids_.tolist() == frame.index.tolist()
        np.testing.assert_allclose(ranker.similarity(QUERIES), fresh.similarity(QUERIES), atol=1e-6)
        hits = ranker.search(QUERIES, 5, where={"tenant": ["a", "b"], "year": slice(2020, None)})
        allowed = frame.index[frame.tenant.isin(["a", "b"]) & (frame.year >= 2020)]
        assert get_lists(hits) == get_lists(fresh.search(QUERIES, 5, within=allowed))
        assert list(hits.metadata.get("text", [])) == frame.text[hits.ids].tolist()


@pytest.mark.parametrize(
    "unfitted",
    [
        *(ranker for name, ranker in RANKERS.items() if name != "custom"),
        BM25Ranker(positions=True, analyzer=Analyzer(stemmer="english", synonyms={"w1": "w2"})),
    ],
)
@pytest.mark.parametrize("n_kept", [1, 20], ids=["merged", "masked"])
def test_serialized_ranker_has_no_data_of_removed_documents(unfitted, n_kept, tmp_path):
    def serialize(secret):
        texts = [f"{secret}ing {secret}Name w2{len(secret)}", *WORDS[:n_kept]]
        ranker = clone(unfitted).fit(WORDS[20:21], ids=["first"], metadata={"text": ["x"]})
        ranker.upsert(texts, ids=["removed", *WORDS[:n_kept]], metadata={"text": texts})
        save(ranker.remove(["removed"]), tmp_path / "index")
        restored = pickle.loads(pickled := pickle.dumps(ranker))
        assert get_lists(restored.search(QUERIES)) == get_lists(ranker.search(QUERIES))
        return (tmp_path / "index").read_bytes(), pickled

    assert serialize("password") == serialize("diagnosis")


def test_threshold_search_equals_filtered_scores(ranker):
    frame = make_frame(np.random.default_rng(1), range(90))
    ranker.fit(frame.text[:70]).partial_fit(frame.text[70:]).remove([3, 80])
    scores = ranker.similarity(QUERIES)
    distinct = np.unique(scores[scores > 0].round(5))
    for min_score in distinct[[0, len(distinct) // 2, -1]] - 2e-5:
        hits = ranker.search(QUERIES, k=None, min_score=min_score)
        assert [sorted(r.indices) for r in hits] == [
            np.flatnonzero(row >= min_score).tolist() for row in scores
        ]
        top = ranker.search(QUERIES, k=3, min_score=min_score)
        assert get_lists(top) == get_lists(ranking[:3] for ranking in hits)


def test_empty_index_returns_no_hits(ranker):
    for empty in (clone(ranker).fit([]), ranker.fit(["w1"]).remove([0])):
        assert len(empty.search("w1")) == 0
        assert len(empty.search(iter(QUERIES), k=None, min_score=0)) == 3
        assert empty.similarity(QUERIES).shape == empty.transform(QUERIES).shape == (3, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": ["a", "a"]}, "'a' is repeated"),
        ({"ids": ["a"]}, "1 ids for 2 texts"),
        ({"ids": None}, "upsert needs the ids"),
        ({"X": []}, "2 ids for 0 texts"),
        ({"metadata": None}, "lacks the column 'year'"),
        ({"metadata": {"year": [1]}}, "'year' has 1 values for 2"),
        ({"metadata": {"year": ["1", "2"]}}, "'year' has the type number"),
        ({"metadata": {"year": [1, "2"]}}, "'year' must contain only"),
        ({"metadata": {"year": [1, 2], "tag": [1, 2]}}, "unknown column 'tag'"),
        ({"metadata": [{"year": 1}, {"year": 2}]}, "DataFrame or a dict"),
    ],
)
def test_invalid_upsert_changes_nothing(ranker, arguments, message):
    ranker.fit(["w1", "w1 w2"], ids=["a", "b"], metadata={"year": [2020, 2021]})
    expected = ranker.search("w1").to_frame()
    with pytest.raises(ValueError, match=message):
        ranker.upsert(
            **{"X": ["w3", "w4"], "ids": ["a", "c"], "metadata": {"year": [1, 2]}} | arguments
        )
    pd.testing.assert_frame_equal(ranker.search("w1").to_frame(), expected)


def test_upsert_takes_ids_from_a_corpus():
    fusion = clone(RANKERS["rrf"]).fit(Corpus(["w1", "w2"], ids=["a", "b"]))
    fusion.upsert(Corpus(["w3"], ids=["a"]))
    assert fusion.search("w3").ids[0] == fusion.rankers_[0][1].search("w3").ids[0] == "a"


def test_explain_takes_an_id():
    ranker = BM25Ranker().fit(["w1", "w1 w1 w2", "w3"], ids=["a", 0, 1])
    scores = dict(ranker.search("w1"))
    assert ranker.explain("w1", "a").score == ranker.explain("w1", 0).score == scores["a"]
    assert ranker.explain("w1", id=0).score == scores[0]
    with pytest.raises(ValueError, match="'b', which is the id of no"):
        ranker.explain("w1", "b")


def test_ranking_slices_keep_metadata():
    ranking = (
        BM25Ranker().fit(["w1", "w1 w2", "w1 w2 w3"], metadata={"id": list("xyz")}).search("w1")
    )
    assert ranking[-1] == list(ranking)[-1]
    assert ranking[1:].to_frame()[["id", "metadata_id"]].values.tolist() == [[1, "y"], [2, "z"]]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("rrf", {"bm25__k1": 0.1}), ("dense", {"transformer__normalize": True}), ("wmd", {"a": 1})],
)
def test_update_after_set_params_raises(name, parameters):
    ranker = clone(RANKERS[name]).fit(["w1"]).set_params(n_neighbors=2).partial_fit(["w2"])
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} has changed since fit"):
        ranker.set_params(**parameters).partial_fit(["w3"])


def test_fusion_updates_a_frozen_member():
    member = BM25Ranker().fit(["w1", "w2", "w3"], metadata={"year": [1, 2, 3]}).remove([2])
    fusion = FusionRanker([("frozen", FrozenEstimator(member))]).fit(["w1", "w2"])
    assert fusion.partial_fit(["new", "new"]).remove([2]).search("new").ids.tolist() == [3]
    assert member.n_documents_ == 2


def test_one_long_id_does_not_widen_the_others():
    ranker = BM25Ranker().fit(["w1"] * 500, ids=list(map(str, range(500))))
    assert ranker.partial_fit(["w1"], ids=["x" * 2000]).ids_.nbytes < 10_000


def test_min_score_of_one_finds_equal_float32_vectors():
    vectors = np.random.default_rng(0).random((300, 16), np.float32)
    hits = CosineRanker("precomputed").fit(vectors).search(vectors, k=None, min_score=1)
    assert hits.indices.tolist() == list(range(300))
