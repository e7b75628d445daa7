import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from sktext import (
    Analyzer,
    BowVectorizer,
    Corpus,
    Deduplicator,
    MeanEmbedder,
    TfidfVectorizer,
    WordVectors,
    load,
    save,
)
from sktext.index import duplicates, minhash
from sktext.pairwise import deduplicator as deduplicator_module
from sktext.utils.records import InvalidRecordError
from tests.contract import check_parameters
from tests.evaluation.samples import make_token_rows

TEXTS = [" ".join(row) for row in make_token_rows(300, 0, 0, 7)]
NEW_TEXTS = [
    " ".join(row + ["unseen"] * (i % 2)) for i, row in enumerate(make_token_rows(60, 1, 0, 7))
]
VECTORS = WordVectors([f"w{i}" for i in range(40)], np.random.default_rng(0).normal(size=(40, 16)))


def compute_jaccard(texts1, texts2):
    sets1, sets2 = ([set(text.split()) for text in texts] for texts in (texts1, texts2))
    return np.array([[len(a & b) / (len(a | b) or 1) for b in sets2] for a in sets1])


def make_cosine_oracle(transformer):
    transformer.fit(TEXTS + NEW_TEXTS)
    return lambda *texts: cosine_similarity(*map(transformer.transform, texts))


@pytest.mark.parametrize(
    ("parameters", "make_oracle"),
    [
        *(({"threshold": t}, lambda: compute_jaccard) for t in (0.3, 0.6, 0.8, 1)),
        *(
            (
                {"transformer": transformer, "metric": "cosine", "threshold": t},
                lambda x=transformer: make_cosine_oracle(x),
            )
            for transformer in (BowVectorizer(), MeanEmbedder(VECTORS, oov="ignore"))
            for t in (0.8, 1)
        ),
    ],
)
@pytest.mark.parametrize("min_kept_pairs", [-(10**6), 10**6], ids=["forest", "all pairs"])
def test_results_equal_exhaustive_comparison(
    monkeypatch, tmp_path, parameters, make_oracle, min_kept_pairs
):
    monkeypatch.setattr(deduplicator_module, "_MIN_KEPT_PAIRS", min_kept_pairs)
    monkeypatch.setattr(minhash, "_MATCHES_PER_CALL", 1)
    monkeypatch.setattr(duplicates, "_BLOCK_VALUES", 200)
    fitted, compute_similarities = Deduplicator(**parameters, n_jobs=2).fit(TEXTS), make_oracle()
    save(fitted, tmp_path / "model")
    threshold = parameters["threshold"] - 5e-7
    similarities, new_similarities = (compute_similarities(X, TEXTS) for X in (TEXTS, NEW_TEXTS))
    expected_pairs = np.argwhere(np.triu(similarities >= threshold, 1))
    _, expected_labels = connected_components(similarities >= threshold)
    for model in (fitted, load(tmp_path / "model", mmap=True), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(model.pairs_, expected_pairs)
        assert model.n_pairs_ == len(expected_pairs) > 0
        np.testing.assert_allclose(model.similarities_, similarities[*expected_pairs.T], atol=1e-6)
        assert adjusted_rand_score(model.labels_, expected_labels) == 1
        representatives = model.representative_indices_
        assert representatives.tolist() == sorted(np.unique(expected_labels, return_index=True)[1])
        assert model.labels_[representatives].tolist() == list(range(len(representatives)))
        hits, labels = model.search(NEW_TEXTS), model.predict(NEW_TEXTS)
        for ranking, label, row in zip(hits, labels, new_similarities, strict=True):
            assert sorted(ranking.indices) == np.flatnonzero(row >= threshold).tolist()
            np.testing.assert_allclose(
                ranking.scores, np.sort(row[ranking.indices])[::-1], atol=1e-6
            )
            assert label == (model.labels_[ranking.indices[0]] if len(ranking) else -1)


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_thirty_duplicates_give_all_pairs(metric):
    deduplicator = Deduplicator(metric=metric).fit(["the same text"] * 30 + ["other", "", "!?"])
    assert deduplicator.pairs_.shape == (435, 2)
    assert deduplicator.representative_indices_.tolist() == [0, 30, 31, 32]


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_identical_rows_take_linear_memory(metric):
    texts = ["the same text", "Text, the same!"] * 50_000
    deduplicator = Deduplicator(metric=metric).fit(texts[:4] + TEXTS)  # compiles the kernels
    tracemalloc.start()
    deduplicator.fit(texts)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1000 * len(texts)
    assert deduplicator.n_pairs_ == 100_000 * 99_999 // 2
    assert not deduplicator.labels_.any()
    assert not deduplicator.predict(texts).any()
    for list_pairs in (lambda: deduplicator.pairs_, lambda: deduplicator.search(texts)):
        with pytest.raises(ValueError, match="use labels_"):
            list_pairs()


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_unseen_terms_count_in_new_texts(metric):
    deduplicator = Deduplicator(metric=metric).fit(["Apple Inc", "Pear Ltd"])
    assert deduplicator.predict(["Apple Orchards Wholesale Inc", "PEAR, Ltd."]).tolist() == [-1, 1]
    assert deduplicator.search("apple inc").indices.tolist() == [0]
    assert deduplicator.predict([]).shape == (0,)


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_frozen_transformer_compares_unseen_terms(tmp_path, metric):
    frozen = FrozenEstimator(TfidfVectorizer().fit(["install it"]))
    texts = ["install Kubernetes", "install Photoshop", "Install Kubernetes!"]
    save(Deduplicator(frozen, metric=metric).fit(texts), tmp_path / "model")
    deduplicator = load(tmp_path / "model")
    assert deduplicator.labels_.tolist() == [0, 1, 0]
    assert deduplicator.predict(["install photoshop", "install Excel"]).tolist() == [1, -1]


def test_encoder_is_shared_and_passed_to_load(tmp_path):
    class LetterEncoder:
        def encode(self, texts, **options):
            return np.array([[text.count(letter) for letter in "abc"] for text in texts], "f4")

    deduplicator = clone(Deduplicator(encoder := LetterEncoder(), metric="cosine"))
    assert deduplicator.transformer is encoder
    save(deduplicator.fit(["ab", "c", "ba"]), tmp_path / "model")
    assert load(tmp_path / "model", models=[encoder]).search("abab").indices.tolist() == [0, 2]


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_templated_rows_take_linear_memory(monkeypatch, metric):
    templates = [" ".join(letters) for letters in ("abcdefghijklm", "nopqrstuvwxyz")]
    texts = [f"{templates[i % 2]} {i}" for i in range(30_000)]
    deduplicator = Deduplicator(BowVectorizer(), metric=metric).fit(TEXTS)  # compiles the kernels
    tracemalloc.start()
    labels = deduplicator.fit(texts).predict([f"{text} new" for text in texts])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3000 * len(texts)
    assert labels.tolist() == deduplicator.labels_.tolist() == [0, 1] * 15_000
    monkeypatch.setattr(deduplicator_module, "MAX_PAIRS", 1000)
    with pytest.raises(ValueError, match="use labels_"):
        deduplicator.pairs_  # noqa: B018


def test_search_returns_ids_of_corpus(tmp_path):
    corpus = Corpus(["a cat", "a dog", "A dog!"], ids=["x", "y", "z"])
    save(Deduplicator().fit(corpus), tmp_path / "model")
    ranking = load(tmp_path / "model").search("a dog")
    assert (ranking.ids.tolist(), ranking.indices.tolist()) == (["y", "z"], [1, 2])


def test_chinese_texts_by_words_characters_and_corpus():
    texts = [
        "退款会在仓库收到退货后三个工作日内原路退回到您的账户",
        "忘记密码时，在登录页面用手机验证码重置密码",
        "退款会在仓库收到退货后五个工作日内原路退回到您的账户！",
    ]
    trigrams = BowVectorizer(analyzer="char", ngram_range=(3, 3))
    assert Deduplicator().fit_predict(iter(texts)).tolist() == [0, 1, 0]
    assert Deduplicator(trigrams, threshold=0.7).fit_predict(texts).tolist() == [0, 1, 0]
    deduplicator = Deduplicator().fit(Corpus(texts, analyzer=Analyzer(chinese="chars")))
    assert deduplicator.predict(texts[::-1]).tolist() == [0, 1, 0]


def test_precomputed_vectors_are_not_modified():
    matrix = sparse.csr_array([[1.0, 2, 0], [0, 0, 3], [2, 1, 0]])
    assert Deduplicator("precomputed").fit_predict(matrix).tolist() == [0, 1, 0]
    assert matrix.data.tolist() == [1, 2, 3, 2, 1]
    deduplicator = Deduplicator("precomputed", metric="cosine").fit(matrix.toarray())
    assert deduplicator.pairs_.tolist() == [[0, 2]]
    assert deduplicator.predict(matrix).tolist() == [0, 1, 0]


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_identical_rows_are_grouped_despite_key_collisions(metric):
    columns = [0, 2**16, 2**17] * 50  # the projection gives these columns the same weight
    matrix = sparse.csr_array((np.ones(150), columns, np.arange(151)))
    assert duplicates.DuplicateIndex(matrix, metric, 0.8).groups.tolist() == [0, 1, 2] * 50


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"metric": "l2"}, "metric must be"),
        ({"threshold": 0}, "threshold must be"),
        ({"threshold": 80}, "threshold must be"),
        ({"threshold": 1e-20}, "at least 0.04"),
        ({"transformer": SimpleNamespace(encode=pytest.fail)}, "metric='cosine'"),
        ({"transformer": MeanEmbedder(VECTORS)}, "metric='cosine'"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        Deduplicator(**parameters).fit(TEXTS)


def test_parameter_contract():
    check_parameters(deduplicator := Deduplicator(TfidfVectorizer()))
    assert not hasattr(deduplicator, "pairs_")
    with pytest.raises(NotFittedError):
        deduplicator.predict(TEXTS)


@pytest.mark.parametrize(
    ("part", "name"), [("index", "groups"), ("group_pairs", "indices"), ("group_pairs", "offsets")]
)
def test_from_record_rejects_corrupt_indices(part, name):
    fields = Deduplicator().fit(TEXTS).to_record()
    fields["fitted"][part][name] = fields["fitted"][part][name] + len(TEXTS)
    with pytest.raises(InvalidRecordError):
        Deduplicator.from_record(fields)


def test_fit_accepts_resampled_corpus_with_ids():
    corpus = Corpus(["red car", "blue sky", "green tea"], ids=["a", "b", "c"])[[0, 1, 1, 2]]
    deduplicator = Deduplicator().fit(corpus)
    assert deduplicator.labels_.tolist() == [0, 1, 1, 2]
    assert deduplicator.search(["blue sky"]).ids.tolist() == ["b", "b"]
