import json
import os
import pickle
import tracemalloc
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sktext import (
    Corpus,
    CosineRanker,
    DistilledEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    WMDSimilarity,
    WordVectors,
    load,
    save,
)
from sktext.embedders import distillation, distilled, initialization
from sktext.embedders.bigrams import BigramIndex
from sktext.embedders.distillation import _solve_ridge
from sktext.embedders.passages import sample_passages
from sktext.utils.records import InvalidRecordError
from tests import contract
from tests.vectors.test_hub import write_wordpiece_model

RNG = np.random.default_rng(0)
WORDS = ["not", *(f"{a}{b}{c}" for a in "bdkm" for b in "aiu" for c in "lrs"), "猫", "北京"]
MATRIX = dict(zip(WORDS, RNG.normal(size=(len(WORDS), 24)), strict=True))
TEXTS = [" ".join(RNG.choice(WORDS, size)) for size in RNG.integers(3, 8, 900)]
TRAIN, TEST = TEXTS[:800], TEXTS[800:]


class Teacher:
    """Sums the vectors of words. With `negates`, "not" inverts the next word."""

    def __init__(self, negates=False):
        self.negates, self.counts = negates, Counter()

    def encode(self, texts):
        self.counts.update(texts)
        return np.array([self._encode_words(text.lower().split()) for text in texts])

    def _encode_words(self, words):
        signs = [-1 if self.negates and word == "not" else 1 for word in ["", *words[:-1]]]
        vectors = [MATRIX.get(word, np.full(24, 0.1)) for word in words]
        return np.array(signs) @ vectors


def compute_agreement(embedder, teacher, texts=TEST):
    return np.vecdot(embedder.transform(texts), normalize(teacher.encode(texts))).mean()


@pytest.fixture(scope="module")
def embedder():
    return DistilledEmbedder(Teacher()).fit(TRAIN)


@pytest.fixture
def torch_teacher(tmp_path):
    """A cased WordPiece model whose output is linear in its input embeddings."""
    torch, tokenizers = pytest.importorskip("torch"), pytest.importorskip("tokenizers")
    tokens = ["[UNK]", ".", "##s", "Bal", "bu", "kab", *WORDS[:-1], "北", "##京"]
    path = write_wordpiece_model(tmp_path / "teacher", tokens) / "tokenizer.json"

    class Model(torch.nn.Embedding):
        tokenizer = tokenizers.Tokenizer.from_file(str(path))

        def encode(self, texts):
            compiled = getattr(self.tokenizer, "compile", lambda: self.tokenizer)()
            return torch.stack([self.weight[compiled.encode(t).ids].sum(0) for t in texts])

    return Model.from_pretrained(torch.tensor(np.random.default_rng(1).normal(size=(46, 12))))


def test_distilled_embedder_text_input_contract(monkeypatch):
    monkeypatch.setattr(distilled, "_MIN_PASSAGES", 2)
    contract.check_text_contract(DistilledEmbedder(Teacher()), fits_tokenised=False, atol=1e-5)
    contract.check_parameters(DistilledEmbedder())


def test_fit_recovers_additive_teacher(embedder):
    agreement = compute_agreement(embedder, Teacher())
    assert agreement > 0.97
    assert embedder.agreement_ == pytest.approx(agreement, abs=0.01)
    assert embedder.n_samples_ == len(set(TRAIN)) - len(set(TRAIN)) // 20
    assert compute_agreement(DistilledEmbedder(Teacher(), whitening=0).fit(TRAIN), Teacher()) > 0.99


@pytest.mark.parametrize("teacher", [None, "precomputed"])
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, lambda y: pd.Series(list(y))])
def test_fit_accepts_precomputed_vectors(teacher, container):
    targets = container(Teacher().encode(TRAIN))
    embedder = DistilledEmbedder(teacher).fit(iter(TRAIN), targets)
    assert compute_agreement(embedder, Teacher()) > 0.97
    np.testing.assert_array_equal(list(targets), Teacher().encode(TRAIN))


def test_agreement_is_measured_on_held_out_texts():
    noise = np.random.default_rng(1).normal(size=(len(TRAIN), 24))
    embedder = DistilledEmbedder(alpha=0.01).fit(TRAIN, noise)
    assert abs(embedder.agreement_) < 0.12
    assert np.vecdot(embedder.transform(TRAIN), normalize(noise)).mean() > 0.5
    assert DistilledEmbedder(validation_fraction=0).fit(TRAIN, noise).agreement_ is None


def test_bigrams_learn_negation():
    teacher = Teacher(negates=True)
    negated = [f"{text} not {word}" for text, word in zip(TEXTS, WORDS[1:] * 30, strict=False)]
    with_bigrams, without = (
        DistilledEmbedder(teacher, max_bigrams=n).fit(TRAIN + negated[:800]) for n in (1000, 0)
    )
    assert without.n_bigrams_ == 0
    scores = [compute_agreement(model, teacher, negated[800:]) for model in (with_bigrams, without)]
    assert scores[0] > scores[1] + 0.15


def test_transform_composes_unseen_words(embedder):
    inflected, base = embedder.transform(["balbal", "bal"])
    assert inflected @ base > 0.5
    assert embedder.transform(["zzz", ""]).any(axis=1).tolist() == [True, False]


def test_fit_extends_given_vectors_to_unseen_words():
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(24, 24))).Q
    matrix = np.array([*MATRIX.values(), MATRIX["bal"]]) @ rotation
    vectors = WordVectors([*WORDS, "synonym"], matrix)
    embedder = DistilledEmbedder(vectors=vectors).fit(TRAIN, Teacher().encode(TRAIN))
    assert embedder.transform(["synonym"])[0] @ normalize([MATRIX["bal"]])[0] > 0.9


def test_fit_warns_if_given_vectors_lack_most_words():
    with pytest.warns(UserWarning, match="know only"):
        DistilledEmbedder(Teacher(), vectors=WordVectors(WORDS[:3], np.eye(3))).fit(TRAIN)


def test_fit_regresses_tokens_that_are_not_encoded(torch_teacher, monkeypatch):
    monkeypatch.setattr(initialization, "MAX_ENCODED_TOKENS", 40)
    embedder = DistilledEmbedder(torch_teacher).fit(TRAIN)
    assert embedder.vectors_.tokenizer is not None
    assert compute_agreement(embedder, torch_teacher) > 0.95
    assert compute_agreement(embedder, torch_teacher, ["kab"]) > 0.8


def test_fit_predicts_norms_of_unseen_words(monkeypatch):
    rng = np.random.default_rng(2)
    words = [f"w{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghij"]
    units = normalize(rng.normal(size=(200, 8)))
    norms = np.exp(2 * units[:, 0])
    rows = rng.integers(150, size=(1500, 4))
    texts = [" ".join(words[index] for index in row) for row in rows]
    vectors = WordVectors(words, units * norms[:, None])

    class UnitTeacher:
        def encode(self, texts):
            return normalize([vectors.get(text.split()).sum(axis=0) for text in texts])

    # The last 50 words are encoded alone, at unit norm, and are in no training text.
    monkeypatch.setattr(
        distilled,
        "initialize_vectors",
        lambda *_: initialization.InitialVectors.from_vectors(WordVectors(words, units), True),
    )
    embedder = DistilledEmbedder(UnitTeacher(), whitening=0).fit(texts)
    predicted = np.linalg.norm(embedder.vectors_.get(words[150:]), axis=1)
    assert np.corrcoef(np.log(predicted), np.log(norms[150:]))[0, 1] > 0.95


def test_fit_adds_rows_for_words_of_several_tokens(torch_teacher, tmp_path):
    encode_tokens, offset = torch_teacher.encode, np.full(12, 2.0)
    torch_teacher.encode = lambda texts: (
        encode_tokens(texts).numpy() + np.outer([text.count("bals") for text in texts], offset)
    )
    texts = [f"{text} bals" for text in TEST] + [f"{text} dars" for text in TEST] + TRAIN
    embedder = DistilledEmbedder(torch_teacher).fit(texts)
    assert {"bals", "dars"} <= set(embedder.vectors_.words)
    assert compute_agreement(embedder, torch_teacher, ["bals"]) > 0.95
    # An unseen word is still the sum of its tokens, whose rows follow the new ones.
    kirs, kir, murs, mur = embedder.vectors_.get(["kirs", "kir", "murs", "mur"])
    np.testing.assert_allclose(kirs - kir, murs - mur, atol=1e-5)
    save(embedder, tmp_path / "model")
    texts = ["bals kirs"]
    np.testing.assert_array_equal(
        load(tmp_path / "model").transform(texts), embedder.transform(texts)
    )


@pytest.mark.parametrize(("sublinear_tf", "power"), [(True, 0.5), ("auto", 1)])
def test_transform_matches_term_frequency_formula(sublinear_tf, power):
    embedder = DistilledEmbedder(Teacher(), max_bigrams=0, sublinear_tf=sublinear_tf).fit(TRAIN)
    rng = np.random.default_rng(3)
    rows = [rng.choice([*WORDS[:9], "unseen"], size).tolist() for size in (1, 5, 5, 40, 3000)]
    expected = [
        np.power([*c.values()], power) @ embedder.vectors_.get(c) for c in map(Counter, rows)
    ]
    np.testing.assert_allclose(embedder.transform(rows), normalize(expected), atol=1e-5)


def test_transform_adds_bigram_vectors(embedder):
    index, rows = embedder._bigrams, [text.split() for text in [*TEST, " ".join(TRAIN)]]
    first_ids = np.arange(len(index.words)).repeat(np.diff(index.offsets))
    names = zip(*map(index.words.tolist, (first_ids, index.second_ids)), strict=True)
    bigram_vectors = dict(zip(names, embedder._bigram_matrix, strict=True))
    expected = [
        np.sqrt([*Counter(row).values()]) @ embedder.vectors_.get(Counter(row))
        + sum(bigram_vectors.get(bigram, 0) for bigram in pairwise(row))
        for row in rows
    ]
    np.testing.assert_allclose(embedder.transform(rows), normalize(expected), atol=1e-5)


def test_fit_increases_weight_of_numbers(monkeypatch):
    texts = [f"{text} 12" for text in TRAIN]
    weighted = DistilledEmbedder(Teacher(), whitening=0).fit(texts).vectors_.get(["12", "bal"])
    monkeypatch.setattr(distillation, "_NUMBER_WEIGHT", 1)
    plain = DistilledEmbedder(Teacher(), whitening=0).fit(texts).vectors_.get(["12", "bal"])
    np.testing.assert_allclose(weighted, plain * [[1.3], [1]], atol=1e-5)


def test_load_keeps_linear_counts_of_record_version_1(embedder):
    record = embedder.to_record()
    del record["parameters"]["sublinear_tf"], record["fitted"]["is_sublinear"]
    restored = DistilledEmbedder.from_record(DistilledEmbedder._migrate_fields(1, record))
    words = ["bal", "unseen", "bal"]
    expected = normalize([embedder.vectors_.get(words).sum(axis=0)])
    np.testing.assert_allclose(restored.transform([words]), expected, atol=1e-6)
    assert restored.sublinear_tf is False


def test_grid_search_encodes_each_text_once():
    teacher, labels = Teacher(), ["bal" in text.split() for text in TRAIN]
    pipeline = make_pipeline(DistilledEmbedder(teacher), RidgeClassifier())
    search = GridSearchCV(pipeline, {"distilledembedder__alpha": [0.3, 1]}, cv=2).fit(TRAIN, labels)
    assert search.best_score_ > 0.9
    assert teacher.counts.keys() >= set(TRAIN)
    assert set(teacher.counts.values()) == {1}


def test_n_components_preserves_teacher_subspace():
    embedder = DistilledEmbedder(Teacher(), n_components=8).fit(TRAIN)
    expected = normalize(Teacher().encode(TEST) @ embedder.components_.T)
    assert np.vecdot(embedder.transform(TEST), expected).mean() > 0.97
    assert embedder.vectors_.n_dimensions == len(embedder.get_feature_names_out()) == 8
    assert embedder.set_params(n_components=None).fit(TRAIN).components_ is None


def test_vectors_serve_other_estimators(embedder):
    for cls in (SIFEmbedder, PowerMeanEmbedder):
        ranker = CosineRanker(cls(embedder.vectors_)).fit(TEST)
        assert ranker.search(TEST[7], k=1).indices.tolist() == [7]
    assert WMDSimilarity(embedder.vectors_).fit(TEST).search(TEST[7], k=1).indices.tolist() == [7]


def test_query_transformer_does_not_call_teacher():
    teacher = Teacher()
    ranker = CosineRanker(teacher, query_transformer=DistilledEmbedder(teacher)).fit(TRAIN)
    teacher.counts.clear()
    query = " ".join(reversed(TRAIN[5].split()))
    assert ranker.search(query, k=1).indices.tolist() == [5]
    assert not teacher.counts


def test_save_stores_ranker_with_unfitted_query_transformer(tmp_path):
    teacher = Teacher()
    ranker = CosineRanker(teacher, query_transformer=DistilledEmbedder(teacher)).fit(TRAIN)
    save(ranker, tmp_path / "model")
    restored = load(tmp_path / "model", models=[teacher])
    assert restored.query_transformer.teacher is teacher
    np.testing.assert_array_equal(restored.similarity(TEST), ranker.similarity(TEST))


def test_save_omits_teacher_object(embedder, tmp_path):
    save(embedder, tmp_path / "model")
    for restored in (load(tmp_path / "model", mmap=True), pickle.loads(pickle.dumps(embedder))):
        np.testing.assert_array_equal(restored.transform(TEST), embedder.transform(TEST))
    assert load(tmp_path / "model").teacher is None


@pytest.mark.parametrize(
    "change",
    [
        lambda fields: {"bigram_matrix": fields["bigram_matrix"][:-1]},
        lambda fields: {"bigram_matrix": fields["bigram_matrix"][:, :-1].copy()},
        lambda fields: {"bigrams": fields["bigrams"] | {"offsets": np.zeros(3, np.int64)}},
    ],
)
def test_from_record_rejects_inconsistent_fields(embedder, change):
    record = embedder.to_record()
    with pytest.raises(InvalidRecordError):
        DistilledEmbedder.from_record(
            record | {"fitted": record["fitted"] | change(record["fitted"])}
        )


def check_export(teacher, directory, encode):
    embedder = DistilledEmbedder(teacher, max_bigrams=0).fit(TRAIN)
    embedder.export(directory)
    texts = [*TEST, "Bal bar."]
    np.testing.assert_allclose(normalize(encode(texts)), embedder.transform(texts), atol=1e-4)


@pytest.mark.parametrize("has_tokenizer", [False, True])
def test_export_reproduces_transform(request, tmp_path, has_tokenizer):
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    def encode(texts):
        matrix = load_file(directory / "model.safetensors")["embeddings"]
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        tokenizer = getattr(tokenizer, "compile", lambda: tokenizer)()
        return [matrix[tokenizer.encode(text).ids].mean(axis=0) for text in texts]

    directory = tmp_path / "new" / "export"
    teacher = request.getfixturevalue("torch_teacher") if has_tokenizer else Teacher()
    check_export(teacher, directory, encode)
    check_export(teacher, directory, encode)
    assert json.loads((directory / "config.json").read_text())["normalize"]


@pytest.mark.parametrize("name", ["model2vec", "sentence_transformers"])
@pytest.mark.parametrize("has_tokenizer", [False, True])
def test_export_loads_in_other_libraries(request, tmp_path, name, has_tokenizer):
    pytest.importorskip("sentence_transformers")  # model2vec also requires its tokenizers version
    library, directory = pytest.importorskip(name), str(tmp_path / "export")
    load_model = (
        library.StaticModel.from_pretrained if name == "model2vec" else library.SentenceTransformer
    )
    teacher = request.getfixturevalue("torch_teacher") if has_tokenizer else Teacher()
    check_export(teacher, directory, lambda texts: load_model(directory).encode(texts))


def test_export_rejects_bigrams_and_other_files(embedder, tmp_path):
    with pytest.raises(ValueError, match="max_bigrams=0"):
        embedder.export(tmp_path)
    with pytest.raises(ValueError, match="sublinear_tf=True"):
        clone(embedder).set_params(max_bigrams=0, sublinear_tf=True).fit(TRAIN).export(tmp_path)
    (tmp_path / "model.safetensors").write_text("teacher")
    (tmp_path / "config.json").write_text('{"model_type": "model2vec"}')
    with pytest.raises(FileExistsError, match="other files"):
        clone(embedder).set_params(max_bigrams=0).fit(TRAIN).export(tmp_path)
    assert (tmp_path / "model.safetensors").read_text() == "teacher"


@pytest.mark.parametrize(
    ("parameters", "texts", "y", "message"),
    [
        ({"teacher": Teacher()}, TRAIN[:5] * 9, None, "at least 20 distinct texts.* got 5"),
        ({}, TRAIN, None, "as y, or set teacher"),
        ({}, TRAIN, np.ones(800), r"shape \(800, n_dimensions\)"),
        ({}, TRAIN, np.ones((801, 2)), r"got \(801, 2\)"),
        ({}, TRAIN, np.full((800, 2), np.nan), "NaN"),
        ({}, TRAIN, np.zeros((800, 2)), "all zero"),
        ({"n_components": 3}, TRAIN, np.ones((800, 2)), "at most the teacher's 2"),
        ({"teacher": 7}, TRAIN, None, "object with encode"),
        ({"vectors": WordVectors(["x"], [[1]])}, TRAIN, np.ones((800, 2)), "no word of X"),
        ({"whitening": 2}, TRAIN, None, "whitening"),
        ({"sublinear_tf": "yes"}, TRAIN, None, "sublinear_tf"),
        ({"alpha": 0}, TRAIN, None, "alpha"),
        ({"prompt": "passage"}, TRAIN, None, "prompt"),
    ],
)
@pytest.mark.filterwarnings("ignore:The word vectors know only")
def test_fit_rejects_invalid_input(parameters, texts, y, message):
    with pytest.raises(ValueError, match=message):
        DistilledEmbedder(**parameters).fit(texts, y)


@given(st.text("ab .猫。\n😀", max_size=900))
def test_sample_passages_splits_without_losing_text(text):
    numbered = "".join(f"{part}{index}" for index, part in enumerate(text))
    passages, _, _ = sample_passages([numbered], 1000, True, 0)
    assert all(0 < len(passage.encode()) <= 256 for passage in passages)
    assert Counter("".join("".join(passages).split())) == Counter("".join(numbered.split()))


def test_sample_passages_prefers_sentence_ends():
    sentences = [f"Sentence {index} has {'many ' * 15}words." for index in range(3)]
    assert sorted(sample_passages([" ".join(sentences)], 9, True, 0)[0]) == sentences


def test_sample_passages_is_bounded_and_independent_of_order():
    tracemalloc.start()
    passages, rows, n_rows = sample_passages((f"text {i}" for i in range(50_000)), 50, True, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6
    assert (passages, n_rows) == ([f"text {row}" for row in rows], 50_000)
    reverse = (f"text {i}" for i in reversed(range(50_000)))
    assert sample_passages(reverse, 50, True, 0)[0] == passages


def test_find_bigrams_matches_brute_force():
    train, test = Corpus(TRAIN), Corpus([*TEST, "", "new bal"])
    counts = Counter(bigram for row in train for bigram in pairwise(row))
    index = BigramIndex.from_tokens(train.words, 10**6)
    first_ids = np.arange(len(index.words)).repeat(np.diff(index.offsets))
    names = list(zip(*map(index.words.tolist, (first_ids, index.second_ids)), strict=True))
    word_ids = index.words.find(test.words.vocabulary)
    found = index.find_bigrams(test.words, word_ids, slice(0, len(test)))
    for row, (start, stop) in zip(test, pairwise(found.offsets), strict=True):
        expected = [bigram for bigram in pairwise(row) if counts[bigram] >= 2]
        assert [names[i] for i in found.indices[start:stop]] == expected


def test_solve_ridge_matches_closed_form():
    design = sparse.random_array((200, 30), density=0.1, dtype=np.float32, rng=0).tocsr()
    targets = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    expected = np.linalg.solve((design.T @ design).toarray() + np.eye(30), design.T @ targets)
    np.testing.assert_allclose(_solve_ridge(design, targets, 1, 0), expected, atol=1e-3)


@pytest.mark.skipif(os.environ.get("SKTEXT_HUB") != "1", reason="set SKTEXT_HUB=1")
def test_fit_distills_hub_model(monkeypatch, tmp_path):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setattr(initialization, "MAX_ENCODED_TOKENS", 1000)
    subjects, verbs = ["cat", "dog", "bank", "car", "child"], ["sleeps", "runs", "closes", "stops"]
    texts = [f"The {subject} {verb}." for subject in subjects for verb in verbs]
    embedder = DistilledEmbedder("sentence-transformers/all-MiniLM-L6-v2").fit(texts)
    save(embedder, tmp_path / "model")
    query, related, other = load(tmp_path / "model").transform(["cat", "kitten", "mortgage"])
    assert query @ related > query @ other
    with pytest.raises(FileNotFoundError, match="Found no model"):
        DistilledEmbedder(tmp_path / "missing").fit(texts)
