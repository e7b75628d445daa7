import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction import text as sklearn_text
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from sktext import (
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    CosineRanker,
    FusionRanker,
    MeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    WordVectors,
    load,
    save,
)
from sktext.evaluation import Retrieval
from sktext.index import cosine as cosine_index
from sktext.index import dense as dense_search
from sktext.rankers import cosine, unit_vectors
from tests.contract import TEXTS, check_text_contract, check_with_sklearn, dense

RNG = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(200)]
VECTORS = WordVectors(WORDS, RNG.normal(size=(200, 37)))
DOCUMENTS = [" ".join(RNG.choice(WORDS, size)) for size in RNG.integers(0, 9, 250)] * 2
QUERIES = ["", "zebra", *(" ".join(RNG.choice(WORDS, size)) for size in RNG.integers(1, 5, 30))]
TRANSFORMERS = {
    "sparse": TfidfVectorizer(),
    "dense": SIFEmbedder(VECTORS, oov="ignore"),
    "signed sparse": sklearn_text.HashingVectorizer(n_features=64),
    "integer": make_pipeline(sklearn_text.CountVectorizer(), FunctionTransformer(dense)),
    "union": make_union(TfidfVectorizer(), MeanEmbedder(VECTORS, normalize=True)),
}


@pytest.fixture(params=TRANSFORMERS)
def ranker(request, monkeypatch):
    monkeypatch.setattr(cosine_index, "_TILE_SIZE", 1000)
    monkeypatch.setattr(dense_search, "_TILE_SIZE", 1000)
    monkeypatch.setattr(dense_search, "_MIN_QUANTIZED_PAIRS", 1000)
    for module in (cosine, unit_vectors):
        monkeypatch.setattr(module, "TEXTS_PER_BATCH", 13)
    return CosineRanker(TRANSFORMERS[request.param], unseen_terms="ignore").fit(DOCUMENTS)


def compute_cosines(ranker):
    vectors = [dense(ranker.transformer_.transform(t)).astype(float) for t in (QUERIES, DOCUMENTS)]
    return cosine_similarity(*vectors)


@pytest.mark.parametrize("k", [1, 7, 1000])
@pytest.mark.parametrize("within", [None, np.arange(500) % 7 == 0])
def test_search_equals_brute_force(ranker, k, within):
    hits = ranker.search(QUERIES, k, within=within)
    for ranking, scores in zip(hits, compute_cosines(ranker), strict=True):
        matches = (abs(scores) > 1e-9) & (True if within is None else within)
        is_nonzero = abs(ranking.scores) > 1e-9
        expected = -np.sort(-scores[matches])[:k]
        np.testing.assert_allclose(ranking.scores[is_nonzero], expected, atol=1e-6)
        np.testing.assert_allclose(ranking.scores, scores[ranking.indices], atol=1e-6)
        assert matches[ranking.indices[is_nonzero]].all()
    assert len(hits[0]) == 0


def test_search_keeps_order_of_duplicates(ranker):
    for query, ranking in zip(QUERIES, ranker.search(QUERIES, 5), strict=True):
        single, indices = ranker.search(query, 5), ranking.indices.tolist()
        assert list(single) == list(ranking)
        assert all(i - 250 in indices[:rank] for rank, i in enumerate(indices) if i >= 250)


def test_scoring_methods_agree(ranker):
    expected, hits = compute_cosines(ranker), ranker.search(QUERIES, 3)
    np.testing.assert_allclose(ranker.similarity(QUERIES), expected, atol=1e-6)
    np.testing.assert_allclose(ranker.similarity(QUERIES[5]), expected[5:6], atol=1e-6)
    pairs = ranker.score_pairs(QUERIES, DOCUMENTS[: len(QUERIES)])
    np.testing.assert_allclose(pairs, expected.diagonal(), atol=1e-6)
    rescored = ranker.score_candidates(ranker.encode_queries(QUERIES), hits.matches)
    np.testing.assert_allclose(rescored, hits.scores, atol=1e-12)
    explanation = ranker.explain(QUERIES[5], int(hits[5].indices[0]))
    assert explanation.total == pytest.approx(hits[5].scores[0])


@pytest.mark.parametrize("indices", [[0, 1, 2], [1, 0, 1]])
def test_fit_does_not_modify_transformer_output(indices):
    matrix = sparse.csr_array(([3.0, 4.0, 12.0], indices, [0, 3]), shape=(1, 3))
    ranker = CosineRanker(FunctionTransformer(lambda X: matrix)).fit(["a"])
    assert ranker.search("a").scores == pytest.approx([1])
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([3, 4, 12], indices)


def test_explain_names_shared_terms():
    ranker = CosineRanker(TfidfVectorizer()).fit(TEXTS)
    assert ranker.explain("cat tree 北京", 1).feature.tolist() == ["cat", "tree"]


@pytest.mark.parametrize("transformer", [TfidfVectorizer(), SIFEmbedder()])
def test_text_input_contract(transformer):
    check_text_contract(CosineRanker(transformer, n_neighbors=3))


def test_sklearn_estimator_checks():
    check_with_sklearn(CosineRanker(TfidfVectorizer()))


def test_fit_keeps_frozen_transformer():
    frozen = FrozenEstimator(TfidfVectorizer().fit(["cat", "dog"]))
    ranker = CosineRanker(frozen, unseen_terms="ignore").fit(
        Corpus(["a bird", "a cat"], ids=["x", "y"])
    )
    assert list(ranker.search("bird cat")) == [("y", 1.0)]


@pytest.mark.parametrize("wrap", [lambda step: step, make_pipeline])
def test_updating_frozen_transformer_does_not_affect_ranker(wrap):
    vectorizer = TfidfVectorizer(max_features=2).partial_fit(["cat dog"])
    ranker = CosineRanker(FrozenEstimator(wrap(vectorizer))).fit(["cat", "dog"])
    vectorizer.partial_fit(["dog zebra zebra"])
    assert list(ranker.search("dog")) == [(1, 1.0)]


def test_pipeline_classifies_by_neighbors():
    classifier = KNeighborsClassifier(1, metric="precomputed")
    model = make_pipeline(CosineRanker(MeanEmbedder()), classifier).fit(TEXTS, range(8))
    assert model.predict(["cheap vitamins", "首都北京"]).tolist() == [4, 2]


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (7, "vectorizer or an embedder"),
        (FunctionTransformer(), "row of numbers"),
        (FunctionTransformer(lambda X: np.full((len(X), 2), np.nan)), "NaN"),
        (FunctionTransformer(lambda X: np.ones((1, 2))), "1 rows for 8"),
    ],
)
def test_fit_rejects_invalid_transformers(transformer, message):
    with pytest.raises(ValueError, match=message):
        CosineRanker(transformer).fit(TEXTS)


class PromptedEncoder:
    """Records its inputs, and strips the prefix "find " only under the query prompt."""

    def __init__(self):
        self.encoded_texts = []

    def encode(self, texts):
        raise AssertionError("the prompt was ignored")

    def encode_query(self, texts):
        return self.encode_document([text.removeprefix("find ") for text in texts])

    def encode_document(self, texts):
        self.encoded_texts += texts
        return np.array([VECTORS.get(text.split() or ["x"]).sum(axis=0) for text in texts])

    def __deepcopy__(self, memo):
        raise AssertionError("the encoder was copied")


def test_encoder_uses_prompts_and_encodes_corpus_once_in_grid_search():
    encoder, documents = PromptedEncoder(), [f"w{i} w{i + 1}" for i in range(0, 20, 2)]
    fusion = FusionRanker([("bm25", BM25Ranker()), ("dense", CosineRanker(encoder))])
    search = GridSearchCV(Retrieval(fusion, documents), {"ranker__rrf_k": [1, 9, 60]}, cv=2)
    assert search.fit(["find w0", "find w4"], [[0], [2]]).best_score_ == 1
    assert sorted(encoder.encoded_texts) == sorted([*documents, "w0", "w4"])


def test_encoder_is_passed_to_load_again(tmp_path):
    encoder, path = PromptedEncoder(), tmp_path / "index"
    ranker = CosineRanker(encoder).fit(["w1", "w2", ""])
    save(ranker, path)
    with pytest.raises(ValueError, match=r"1 external models, for \['CosineRanker.transformer'\]"):
        load(path)
    loaded = load(path, models=encoder)
    assert loaded.transformer is encoder
    assert list(loaded.search("find w2")) == list(ranker.search("find w2"))
    assert sorted(loaded.search("find w2").indices) == [0, 1]


def test_query_transformer_replaces_encoder_for_queries():
    encoder, embedder = PromptedEncoder(), MeanEmbedder(VECTORS).fit(["w1"])
    ranker = clone(CosineRanker(encoder, query_transformer=embedder)).fit(["w1", "w2"])
    assert ranker.search("w2", k=1)[0] == (1, pytest.approx(1))
    assert encoder.encoded_texts == ["w1", "w2"]
    with pytest.raises(ValueError, match="query vectors have 2 features"):
        CosineRanker(encoder, query_transformer=TfidfVectorizer()).fit(["w1", "w2"]).search("w1")


@pytest.mark.parametrize(
    "convert", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix]
)
def test_precomputed_vectors_equal_brute_force(convert):
    documents, queries = np.split(np.random.default_rng(0).normal(size=(30, 5)), [24])
    ranker = CosineRanker("precomputed").fit(convert(documents[:20]))
    ranker.partial_fit(documents[20:])
    expected = cosine_similarity(queries, documents)
    np.testing.assert_allclose(ranker.similarity(convert(queries)), expected)
    assert ranker.search(queries, k=1).indices.tolist() == expected.argmax(axis=1).tolist()
    assert ranker.search(queries[0], k=1).indices.tolist() == [expected[0].argmax()]
    with pytest.raises(ValueError, match="matrices of numbers"):
        ranker.search("a text")


def test_threshold_search_finds_every_duplicate_pair():
    texts = ["Acme Trading Ltd"] * 30 + ["Zenith Foods"]
    hits = CosineRanker(TfidfVectorizer()).fit(texts).search(texts, k=None, min_score=0.8)
    assert np.count_nonzero(hits.matches.row_indices < hits.indices) == 435


def test_approximate_search_reaches_recall_and_obeys_filters():
    pytest.importorskip("faiss")
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(size=(200, 15))[rng.integers(200, size=10_200)]
        + rng.normal(size=(10_200, 15)) / 3
    )
    documents, queries = np.split(rows.astype(np.float32), [10_000])
    exact = CosineRanker("precomputed").fit(documents)
    approximate = CosineRanker("precomputed", algorithm="approximate").fit(documents)
    for within in (None, np.arange(0, 10_000, 2), [3, 5]):
        expected, hits = (r.search(queries, within=within) for r in (exact, approximate))
        overlaps = [np.isin(a.ids, b.ids).mean() for a, b in zip(expected, hits, strict=True)]
        assert np.mean(overlaps) > 0.92
        assert within is None or np.isin(hits.ids, within).all()
        scores = exact.similarity(queries)[hits.matches.row_indices, hits.indices]
        np.testing.assert_allclose(hits.scores, scores)


@pytest.mark.parametrize(
    "transformer",
    [TfidfVectorizer(), BowVectorizer(), make_union(TfidfVectorizer(), BM25Vectorizer())],
)
def test_unseen_terms_count_in_cosines(transformer):
    ranker = CosineRanker(transformer).fit(["install the driver", "Apple Inc"])
    first, second = ["install Kubernetes", "Kubernetes"], ["install Photoshop", "Kubernetes"]
    different, equal = ranker.score_pairs(first, second)
    assert different <= 0.5
    assert equal == pytest.approx(1)
    assert ranker.search("Apple Orchards Wholesale Inc").scores[0] < 0.71
    ranker.partial_fit(["Kubernetes"])
    assert list(ranker.search("kubernetes", k=None, min_score=0.9)) == [(2, pytest.approx(1))]
    assert set(ranker.explain("kubernetes", 2).feature) == {"kubernetes"}


def test_unseen_terms_have_the_idf_of_frequency_zero():
    known, unseen = np.log(3 / 2) + 1, np.log(3) + 1
    ranker = CosineRanker(TfidfVectorizer()).fit(["apple", "pear"])
    assert ranker.search("apple orchard").scores == pytest.approx([known / np.hypot(known, unseen)])
