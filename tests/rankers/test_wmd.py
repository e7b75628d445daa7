"""WMDSimilarity as an estimator."""

import joblib
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.manifold import Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, Corpus, WMDSimilarity, WordVectors, load, save
from sktext.evaluation import PairSimilarity, Retrieval
from sktext.testing import check_ranker
from sktext.transport.distributions import WordDistributions
from sktext.utils.arrays import CSRArrays
from sktext.utils.records import InvalidRecordError
from tests.contract import TEXTS, check_text_contract, check_with_sklearn

VECTORS = WordVectors(
    ["cat", "kitten", "dog", "puppy", "car", "truck", "bus", "van"],
    [[9, 1], [9, 2], [8, 3], [8, 4], [1, 9], [2, 9], [3, 8], [0, 8]],
)


@pytest.mark.parametrize(
    "options", [{}, {"weighting": "tfidf", "order_weight": 0.3, "negation_weight": 1}], ids=str
)
def test_text_input_contract(options):
    check_text_contract(WMDSimilarity(**options))


def test_ranker_interface():
    check_ranker(WMDSimilarity())


def test_sklearn_estimator_checks():
    check_with_sklearn(WMDSimilarity())


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "manhattan"},
        {"normalize": "yes"},
        {"order_weight": -1},
        {"order_weight": 1e9},
        {"negation_weight": np.nan},
        {"negation_scope": 1.5},
        {"negation_rules": "sentence"},
        {"empty_distance": np.inf},
        {"negators": "not"},
        {"negators": [1]},
        {"entropy": -0.1},
        {"oov": "zero"},
        {"weighting": "idf"},
        {"weighting": {"cat": -1}},
        {"vectors": "glove"},
    ],
    ids=str,
)
def test_fit_rejects_invalid_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        WMDSimilarity(**{"vectors": VECTORS} | options).fit(["cat"])


def test_invalid_input_raises_or_warns():
    with pytest.raises(ValueError, match="No word in X has both"):
        WMDSimilarity(VECTORS, weighting={"cat": 0}).fit(["cat"])
    with pytest.raises(ValueError, match="got 2 and 1 texts"):
        WMDSimilarity(VECTORS).fit(["cat"]).distance_pairs(["cat", "dog"], ["car"])
    with pytest.warns(UserWarning, match="know only 25%"):
        assert WMDSimilarity(VECTORS).fit(["cat a b c"]).coverage_ == 0.25


@pytest.mark.parametrize(
    ("parameters", "enabling_parameters"),
    [
        ({"frequencies": {"cat": 3}}, {"weighting": "sif"}),
        ({"negators": ["no"]}, {"negation_weight": 1}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_unused_parameter_warns(parameters, enabling_parameters):
    with pytest.warns(
        UserWarning, match=" has no effect.*".join([*parameters, *enabling_parameters])
    ) as warnings:
        WMDSimilarity(VECTORS, **parameters).fit(["cat"])
    assert warnings[0].filename == __file__
    WMDSimilarity(VECTORS, **parameters, **enabling_parameters).fit(["cat"])


@pytest.mark.parametrize("oov", ["subword", "ignore"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighting": "tfidf", "order_weight": 0.3},
        {"metric": "rotator", "analyzer": Analyzer(lowercase=False, stop_words=["car"])},
    ],
    ids=str,
)
def test_distance_is_independent_of_batch(oov, options):
    matrix = np.random.default_rng(0).normal(size=(6, 5)) * [[1], [1], [1], [1], [1], [0]]
    vectors = WordVectors(["cat", "car", "dog", "Paris", "猫", "void"], matrix)
    texts = ["cat car cat", "paris dog", "CAT Paris", "dog void", "zork cat", "猫 dog", "", "zork"]
    ranker = WMDSimilarity(vectors, oov=oov, **options).fit(texts)
    for text, row in zip(texts, ranker.distance(texts + texts), strict=False):
        np.testing.assert_allclose(ranker.distance(text)[0], row, atol=1e-9)
        np.testing.assert_allclose(ranker.distance_pairs(text, texts[1]), row[1], atol=1e-9)
        from_string, from_array = (ranker.explain(query, 0) for query in (text, np.array([text])))
        np.testing.assert_equal(from_string.columns, from_array.columns)


def test_empty_batch_returns_empty_results():
    ranker = WMDSimilarity(VECTORS, order_weight=1, negation_weight=1).fit(["cat", "dog"])
    assert ranker.distance([]).shape == (0, 2)
    assert ranker.distance_pairs([], []).shape == (0,)
    assert len(ranker.search([])) == 0


def test_parameters_take_effect_only_in_fit():
    ranker = WMDSimilarity(VECTORS).fit(["cat car"])
    ranker.set_params(order_weight=1, metric="rotator")
    assert ranker.distance("car cat") == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "rotator"}, {"order_weight": 1, "negation_weight": 1}, {"entropy": 0.4}],
    ids=str,
)
def test_explain_sums_to_distance(options):
    ranker = WMDSimilarity(**options).fit(TEXTS)
    for query in ["The cat is not a dog", " ".join(TEXTS), TEXTS[1]]:
        for index, distance in enumerate(ranker.distance(query)[0]):
            flows = ranker.explain(query, index)
            assert flows.total == pytest.approx(distance, abs=1e-9)
            assert flows.score == pytest.approx(1 / (1 + distance), abs=1e-9)
            assert flows.mass.sum() == pytest.approx(1)
            assert set(flows.query_word) == set(ranker.analyzer_(query))
            assert set(flows.document_word) == set(ranker.analyzer_(TEXTS[index]))


def test_explain_reports_words():
    flows = WMDSimilarity(VECTORS).fit(["truck kitten"]).explain("cat car truck cat", 0)
    assert list(flows.columns) == ["query_word", "document_word", "mass", "cost", "contribution"]
    assert flows.measure == "distance"
    assert list(zip(flows.query_word, flows.document_word, flows.mass, strict=True)) == [
        ("cat", "kitten", 0.5),
        ("car", "truck", 0.25),
        ("truck", "truck", 0.25),
    ]
    assert flows.cost[2] == 0


def test_transform_returns_distances():
    ranker = WMDSimilarity(VECTORS, n_neighbors=2).fit(["cat", "", "car", "dog"])
    graph = ranker.transform(["kitten", ""])
    assert graph.indices[:3].tolist() == [0, 3, 2]
    np.testing.assert_allclose(graph.data[:3], ranker.distance("kitten")[0, [0, 3, 2]])
    assert (graph.data[3:] == 2).all()
    assert (ranker.set_params(empty_distance=7).transform([""]).data == 7).all()


def test_transform_feeds_neighbors_classifier():
    texts = ["cat", "kitten dog", "puppy", "dog cat", "car", "truck bus", "van", "bus car"]
    model = make_pipeline(WMDSimilarity(VECTORS), KNeighborsClassifier(1, metric="precomputed"))
    grid = {"wmdsimilarity__metric": ["euclidean", "rotator"]}
    search = GridSearchCV(model, grid, cv=2).fit(texts, [0] * 4 + [1] * 4)
    assert search.best_score_ == 1
    assert search.predict(["puppy kitten", "van truck"]).tolist() == [0, 1]


def test_retrieval_accepts_wmd():
    corpus = Corpus(["cat dog", "car bus"], ids=["pets", "traffic"])
    queries, relevance = ["kitten", "truck"], [{"pets": 1}, {"traffic": 1}]
    retrieval = Retrieval(WMDSimilarity(VECTORS), corpus).fit(queries, relevance)
    assert retrieval.score(queries, relevance) == 1


def test_grid_search_tunes_order_weight():
    pairs = [("cat car", "cat car"), ("cat car", "kitten car"), ("cat car", "car cat")] * 2
    grid = {"estimator__order_weight": [0, 1]}
    search = GridSearchCV(PairSimilarity(WMDSimilarity(VECTORS)), grid, cv=2)
    assert search.fit(pairs, [5, 4, 1] * 2).best_params_ == {"estimator__order_weight": 1}


def test_search_works_memory_mapped(tmp_path):
    ranker = WMDSimilarity(negation_weight=1).fit(TEXTS)
    joblib.dump(ranker, tmp_path / "ranker")
    mapped = joblib.load(tmp_path / "ranker", mmap_mode="r")
    assert list(mapped.search("not a cat")) == list(ranker.search("not a cat"))
    assert mapped.explain("a cat", 1).total == ranker.explain("a cat", 1).total


@pytest.mark.parametrize("method", ["distance", "distance_pairs"])
def test_distance_reads_one_snapshot_during_refit(method):
    ranker, n_arguments = WMDSimilarity(VECTORS).fit(["car", "dog"]), 1 + (method != "distance")
    expected = getattr(ranker, method)(*[["cat"], ["van"]][:n_arguments])

    def generate_and_refit():
        ranker.set_params(vectors=None, order_weight=1).fit(TEXTS)
        yield "cat"

    actual = getattr(ranker, method)(*[generate_and_refit(), ["van"]][:n_arguments])
    np.testing.assert_array_equal(actual, expected)


def test_save_does_not_depend_on_negator_order(tmp_path):
    ranker, outputs = WMDSimilarity(VECTORS, negation_weight=1), []
    for negators in (["no", "not", "never"], ["never", "NOT", "no"]):
        ranker.set_params(negators=negators).fit(["cat dog", "no car"]).set_params(negators=None)
        save(ranker, tmp_path / "model")
        outputs.append((tmp_path / "model").read_bytes())
    assert outputs[0] == outputs[1]
    assert load(tmp_path / "model").distance("never car") == pytest.approx(
        ranker.distance("never car")
    )


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("word_ids", lambda array: array + 100),
        ("word_ids", lambda array: array - 1),
        ("word_ids", lambda array: array.astype(np.int64)),
        ("offsets", lambda array: array[::-1]),
        ("offsets", lambda array: array[[0, -1]]),
        ("masses", lambda array: array * 0),
        ("masses", lambda array: array * np.nan),
        ("masses", lambda array: array[1:]),
        ("embeddings", lambda array: array[:, :2].copy()),
        ("embeddings", lambda array: array[1:]),
        ("embeddings", lambda array: array + np.inf),
        ("embeddings", np.asfortranarray),
        ("live_mask", lambda _: np.ones(3, bool)),
        ("live_mask", lambda _: np.array([True, False])),
        ("cost_features", lambda array: array[:0]),
        ("cost_features", lambda array: array * np.nan),
    ],
)
def test_from_record_rejects_corrupt_arrays(name, corrupt):
    record = WMDSimilarity(VECTORS, order_weight=1).fit(["cat dog", "car"]).to_record()
    WMDSimilarity.from_record(record)
    stored = record["fitted"]["segments"][0]
    stored[name] = corrupt(stored[name])
    with pytest.raises(InvalidRecordError):
        WMDSimilarity.from_record(record)


def test_from_record_rejects_text_above_size_limit(monkeypatch):
    record = WMDSimilarity(VECTORS).fit(["cat dog", "car"]).to_record()
    monkeypatch.setattr("sktext.transport.distributions.MAX_POINTS", 1)
    with pytest.raises(InvalidRecordError):
        WMDSimilarity.from_record(record)


def make_texts(rng, n_texts):
    words = [*VECTORS.words, *VECTORS.words, "not", "zork", "quux"]
    return [" ".join(rng.choice(words, rng.integers(6))) for _ in range(n_texts)]


@pytest.mark.parametrize("options", [{}, {"order_weight": 0.3, "negation_weight": 1}], ids=str)
def test_updates_match_fresh_fit(options, tmp_path):
    rng, documents = np.random.default_rng(0), {"first": "cat"}
    ranker = WMDSimilarity(VECTORS, **options).fit(["cat"], ids=["first"], metadata={"size": [3]})
    for step in range(30):
        ids = [f"d{i}" for i in rng.choice(60, rng.integers(1, 32 - step), replace=False)]
        removed = [id_ for id_ in ids if documents.pop(id_, None) is not None]
        if step % 3 == 2:
            ranker.remove(removed)
        else:
            texts = make_texts(rng, len(ids))
            ranker.upsert(texts, ids=ids, metadata={"size": list(map(len, texts))})
            documents.update(zip(ids, texts, strict=True))
        if step % 7 == 0:
            save(ranker, tmp_path / str(step))
            ranker = load(tmp_path / str(step), mmap=True)
        texts, queries = list(documents.values()), make_texts(rng, 3)
        expected = WMDSimilarity(VECTORS, **options).fit(texts, ids=list(documents))
        scores, mask = expected.similarity(queries), np.array([len(text) < 12 for text in texts])
        np.testing.assert_array_equal(ranker.similarity(queries), scores)
        np.testing.assert_array_equal(ranker.distance(), expected.distance())
        assert list(map(list, ranker.search(queries, 5, where={"size": slice(12)}))) == list(
            map(list, expected.search(queries, 5, within=mask))
        )
        indices = rng.integers(len(texts), size=6)
        candidates = CSRArrays(np.array([0, 6, 6, 6]), indices, np.zeros(6))
        actual = ranker.score_candidates(ranker.encode_queries(queries), candidates)
        np.testing.assert_array_equal(actual, scores[0, indices])
        explanations = (model.explain("cat bus", indices[0]) for model in (ranker, expected))
        np.testing.assert_equal(*(explanation.columns for explanation in explanations))


def test_updates_work_after_removing_all_documents():
    ranker = WMDSimilarity(VECTORS, order_weight=1).fit(["cat", "dog"]).remove([0, 1])
    assert len(ranker.search("cat")) == 0
    assert ranker.distance("cat").shape == (1, 0)
    assert len(ranker.partial_fit([""]).search("cat")) == 0
    assert ranker.partial_fit(["van", "kitten"]).search("cat").ids.tolist() == [4, 3]


def test_empty_index_has_empty_distance_matrix():
    ranker = WMDSimilarity(VECTORS).fit([])
    assert ranker.distance(["cat", "dog"]).shape == (2, 0)
    assert ranker.distance().shape == (0, 0)
    with pytest.raises(NotFittedError):
        ranker.distance_pairs("cat", "dog")


def test_partial_fit_keeps_fitted_weights_and_vectors():
    ranker = WMDSimilarity(weighting="tfidf").fit(TEXTS)
    expected = ranker.score_pairs([TEXTS[0]] * 2, [TEXTS[1], "a new cat"])
    ranker.partial_fit(["a new cat"])
    np.testing.assert_array_equal(ranker.similarity(TEXTS[0])[0, [1, -1]], expected)


def test_partial_fit_does_not_copy_large_segments(monkeypatch):
    ranker = WMDSimilarity(VECTORS).fit(["cat dog"] * 5000)
    merge, merged_sizes = WordDistributions.merge, []

    def record_merge(blocks, rows):
        merged_sizes.append(sum(map(len, rows)))
        return merge(blocks, rows)

    monkeypatch.setattr(WordDistributions, "merge", record_merge)
    for _ in range(64):
        ranker.partial_fit(["car van"])
    assert 0 < sum(merged_sizes) <= 64 * np.log2(64)


def test_transform_keeps_large_unnormalized_distances():
    ranker = WMDSimilarity(WordVectors(["a", "b"], [[400], [-100]]), normalize=False)
    graph = ranker.fit(["a", "", "b"]).transform(["a"])
    np.testing.assert_allclose(graph.toarray(), [[0, 800, 500]])


def test_transform_of_empty_text_is_usable_by_isomap():
    texts = ["cat", "kitten", "dog", "puppy", "", "car", "truck", "bus", "van"]
    graph = WMDSimilarity(VECTORS, n_neighbors=5).fit_transform(texts)
    assert graph.data.max() == 2
    embedding = Isomap(n_neighbors=4, n_components=2, metric="precomputed").fit_transform(graph)
    assert abs(embedding).max() < 4
    assert set(np.sign(embedding[:4, 1])).isdisjoint(np.sign(embedding[5:, 1]))
