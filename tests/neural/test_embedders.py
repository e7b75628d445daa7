import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from sktext import (
    Analyzer,
    Corpus,
    QuickThoughtEmbedder,
    SkipThoughtEmbedder,
    WordVectors,
    load,
    save,
)
from sktext.utils.records import InvalidRecordError
from tests.contract import TEXTS, check_text_contract, check_with_sklearn
from tests.neural.samples import N_TOPICS, SMALL_PARAMETERS, VECTORS, WORDS, make_documents

torch = pytest.importorskip("torch")


@pytest.fixture(params=[SkipThoughtEmbedder, QuickThoughtEmbedder])
def embedder(request):
    return request.param(**SMALL_PARAMETERS)


def join_sentences(documents):
    return [". ".join(document) + "." for document in documents]


def assert_same_model(first, second):
    assert first.model_.weights.keys() == second.model_.weights.keys()
    for name, weight in first.model_.weights.items():
        np.testing.assert_array_equal(weight, second.model_.weights[name])


def test_text_input_contract(embedder):
    check_text_contract(embedder, fits_tokenised=False)


def test_sklearn_estimator_checks(embedder):
    check_with_sklearn(embedder.set_params(max_epochs=1))


@pytest.mark.parametrize("vectors", [None, VECTORS])
def test_fit_learns_neighboring_sentences(embedder, vectors):
    embedder.set_params(vectors=vectors, batch_size=64, learning_rate=0.01)
    train, validation = make_documents(400), make_documents(100, seed=1)
    assert embedder.set_params(max_epochs=0).fit(train).score(validation) < 0.2
    assert embedder.loss_curve_ == []
    assert embedder.set_params(max_epochs=8).fit(train).score(validation) > 0.6
    assert embedder.n_iter_ == 8
    assert embedder.loss_curve_[-1] < 0.8 * embedder.loss_curve_[0]


@pytest.mark.parametrize("documents", [TEXTS, ["人生如戏。戏如人生。"]])
def test_transform_depends_on_word_order(embedder, documents):
    embedder.set_params(analyzer=Analyzer(chinese="chars")).fit(documents)
    vectors = embedder.transform(["人生如戏", "戏如人生", "dog chased cat", "cat chased dog"])
    assert (np.linalg.norm(vectors[::2] - vectors[1::2], axis=1) > 0.05).all()


def test_fit_is_equal_for_all_document_formats(embedder):
    sentence_lists = make_documents(10)
    expected = clone(embedder).fit(join_sentences(sentence_lists))
    forms = [
        sentence_lists,
        [np.array(document) for document in sentence_lists],
        [[sentence.split() for sentence in document] for document in sentence_lists],
        [
            None,
            [],
            *([document[0], "", None, "?!", *document[1:]] for document in sentence_lists),
            "Left alone.",
        ],
    ]
    for form in forms:
        assert_same_model(clone(embedder).fit(iter(form)), expected)
    for form in forms[:3]:
        np.testing.assert_array_equal(
            clone(embedder).fit_transform(iter(form)),
            expected.transform(join_sentences(sentence_lists)),
        )


def test_pandas_output_keeps_index(embedder):
    documents = pd.DataFrame({"text": join_sentences(make_documents(3))}, index=[7, 2, 5])
    frame = embedder.set_output(transform="pandas").fit_transform(documents)
    assert frame.index.tolist() == [7, 2, 5]
    pd.testing.assert_frame_equal(frame, embedder.transform(documents))


def test_pretokenized_fit_preserves_tokens(embedder):
    embedder.fit([[["New York", "is", "big"], ["c++", "is", "too"]]])
    assert "new york" in embedder.model_.vocabulary
    np.testing.assert_array_equal(
        embedder.transform([["New York", "c++"]]), embedder.transform([[["New York"], ["c++"]]])
    )


def test_pretokenized_document_does_not_change_parsing_of_sentence_lists(embedder):
    sentence_lists, token_lists = make_documents(4), [[["a", "cat"], ["a", "dog"]]]
    for model in (
        clone(embedder).fit(sentence_lists + token_lists),
        clone(embedder).fit(sentence_lists).partial_fit(token_lists),
        clone(embedder).fit(token_lists).partial_fit(sentence_lists),
    ):
        np.testing.assert_array_equal(
            model.transform(sentence_lists), model.transform(join_sentences(sentence_lists))
        )


@pytest.mark.parametrize(
    "change", [{"oov": "ignore"}, {"vectors": WordVectors(VECTORS.words, -VECTORS.matrix)}]
)
def test_partial_fit_rejects_changed_vectors(embedder, change):
    embedder.set_params(vectors=VECTORS).fit(make_documents(4))
    with pytest.raises(ValueError, match="a parameter of the architecture has changed"):
        embedder.set_params(**change).partial_fit(make_documents(4))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (["One sentence.", "另一个句子。", "Another. ?!"], "No document in X has two sentences"),
        ([["the", "cat", "sat"], ["我", "爱", "北京"]], "contain single words"),
        (Corpus(TEXTS), "has no sentence boundaries"),
    ],
)
def test_fit_rejects_input_without_neighbors(embedder, X, cause):
    for call in (embedder.fit, embedder.fit_transform, embedder.partial_fit):
        with pytest.raises(ValueError, match=f"{cause}.*FrozenEstimator"):
            call(X)


def test_fit_warns_if_most_sentences_are_isolated(embedder):
    with pytest.warns(UserWarning, match="Only 2 of the 7 sentences"):
        embedder.fit(["A cat. A dog.", *["Alone here."] * 5])


def test_transform_averages_windows_of_long_text(embedder):
    embedder.set_params(max_length=4, normalize=False).fit(make_documents(10))
    words = WORDS.ravel()[:11].tolist()
    windows = embedder.transform([words[:3], words[3:7], words[7:]])
    expected = np.average(windows, axis=0, weights=[3, 4, 4])
    np.testing.assert_allclose(embedder.transform([" ".join(words)])[0], expected, atol=1e-6)


@pytest.mark.parametrize("vectors", [None, VECTORS])
@pytest.mark.parametrize("oov", ["subword", "ignore"])
def test_transform_is_independent_of_batch(embedder, vectors, oov):
    analyzer = Analyzer(stemmer="english", stop_words=["the"])
    embedder.set_params(vectors=vectors, oov=oov, analyzer=analyzer, direction="combine")
    embedder.set_params(max_length=6, max_words=30).fit(make_documents(10))
    rng, words = (
        np.random.default_rng(0),
        [*WORDS.ravel()[:9], "The", "running", "斑马", "Café", "!"],
    )
    texts = [" ".join(rng.choice(words, n % 10)) for n in range(40)]
    single = np.vstack([embedder.transform([text]) for text in texts])
    np.testing.assert_allclose(single, embedder.transform(texts), atol=1e-6)


def test_transform_is_independent_of_blocks_and_threads(embedder, monkeypatch):
    texts = ["", *join_sentences(make_documents(30))]
    expected = embedder.set_params(max_length=5).fit(texts).transform(texts)
    assert expected.dtype == np.float32
    assert not expected[0].any()
    monkeypatch.setattr("sktext.neural._torch.inference._BLOCK_TOKEN_UNITS", 500)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(embedder.transform, [texts] * 4):
            np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_fork_after_threaded_fit_does_not_deadlock(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    embedder, documents = QuickThoughtEmbedder(max_epochs=1, random_state=0), make_documents(40)
    expected = embedder.fit_transform(documents)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for call in (embedder.transform, embedder.fit_transform):
            found = pool.apply_async(call, [documents]).get(timeout=60)
            np.testing.assert_allclose(found, expected, atol=1e-3)
    assert torch.get_num_threads() == 2


def test_fit_is_seeded_and_preserves_global_state(embedder):
    def get_global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((torch.get_rng_state().numpy(), numpy_state, torch.get_num_threads()))

    before, documents = get_global_state(), make_documents(20)
    first = clone(embedder).fit(documents)
    with torch.no_grad():
        assert_same_model(embedder.fit(documents), first)
        assert not torch.is_grad_enabled()
    other = embedder.set_params(random_state=1).fit(documents)
    assert not np.allclose(other.transform(TEXTS), first.transform(TEXTS))
    assert get_global_state() == before


def test_early_stopping_keeps_best_epoch(embedder):
    rng = np.random.default_rng(0)
    noise = [[" ".join(rng.choice(WORDS.ravel(), 4)) for _ in range(6)] for _ in range(12)]
    embedder.set_params(early_stopping=True, validation_fraction=0.3, learning_rate=0.03)
    curve = embedder.set_params(max_epochs=200).fit(noise).validation_loss_curve_
    best = np.argmin(curve) + 1
    assert len(curve) == embedder.n_iter_ == best + 2
    assert embedder.model_.n_steps == best
    with pytest.raises(ValueError, match="holds out whole documents"):
        embedder.fit(noise[:1])


def test_partial_fit_resumes_training(embedder):
    embedder.set_params(batch_size=64, learning_rate=0.01, max_words=WORDS.size)
    embedder.partial_fit(make_documents(2))
    first_words = list(embedder.model_.vocabulary)
    for seed in range(16):
        embedder = pickle.loads(pickle.dumps(embedder)).partial_fit(make_documents(200, seed))
    assert embedder.score(make_documents(100, seed=99)) > 0.6
    assert len(embedder.loss_curve_) == embedder.n_iter_ == 17
    embedder.partial_fit(TEXTS)
    assert list(embedder.model_.vocabulary)[: len(first_words)] == first_words
    assert set(embedder.model_.vocabulary) == set(WORDS.ravel())
    with pytest.raises(ValueError, match="a parameter of the architecture has changed"):
        embedder.set_params(hidden_size=8).partial_fit(TEXTS)


def test_interrupted_fit_keeps_trained_weights(embedder, monkeypatch):
    from sktext.neural._torch.optimizer import Optimizer

    documents, step, rates = make_documents(10), Optimizer.step, []
    expected = clone(embedder).set_params(max_epochs=2).fit(documents)

    def interrupt_third_step(optimizer, rate):
        rates.append(rate)
        if len(rates) == 3:
            raise KeyboardInterrupt
        step(optimizer, rate)

    monkeypatch.setattr(Optimizer, "step", interrupt_third_step)
    with pytest.raises(KeyboardInterrupt):
        embedder.set_params(max_epochs=50).fit(documents)
    np.testing.assert_array_equal(embedder.transform(TEXTS), expected.transform(TEXTS))
    assert embedder.partial_fit(documents).n_iter_ == 3


def test_divergence_raises_and_keeps_previous_model(embedder, monkeypatch):
    before = embedder.fit(make_documents(10)).transform(TEXTS)
    monkeypatch.setattr("sktext.neural._torch.optimizer._EMBEDDING_RATE_FACTOR", np.inf)
    with pytest.raises(ValueError, match="Lower learning_rate"):
        embedder.fit(make_documents(10))
    np.testing.assert_array_equal(embedder.transform(TEXTS), before)


@pytest.mark.filterwarnings("error")
def test_unpickled_model_works_read_only_without_its_device(embedder):
    expected = embedder.set_params(vectors=VECTORS).fit(make_documents(10)).transform(TEXTS)
    buffers = []
    stored = pickle.dumps(embedder.set_params(device="cuda:99"), 5, buffer_callback=buffers.append)
    assert b"torch" not in stored
    loaded = pickle.loads(stored, buffers=[bytes(buffer) for buffer in buffers])
    assert not any(weight.flags.writeable for weight in loaded.model_.weights.values())
    np.testing.assert_array_equal(loaded.transform(TEXTS), expected)
    with pytest.raises(ValueError, match="device='cuda:99' is not available"):
        loaded.partial_fit(make_documents(10))
    assert (
        loaded.set_params(device="auto").partial_fit(make_documents(10)).n_iter_
        == embedder.n_iter_ + 1
    )


def test_expansion_matches_least_squares():
    words = [*WORDS.ravel(), "unseen"]
    matrix = np.random.default_rng(0).normal(size=(len(words), 4))
    matrix *= 0.6 / np.linalg.norm(matrix, axis=1, keepdims=True)
    embedder = SkipThoughtEmbedder(
        WordVectors(words, 7 * matrix), **SMALL_PARAMETERS, learning_rate=0.02
    )
    model = embedder.set_params(batch_size=32).fit(make_documents(200)).model_
    design = np.column_stack((matrix, np.ones(len(words))))
    learned = model.weights["bi.f.words"][2 + model.vocabulary.find(words[:-1])]
    expected = np.linalg.lstsq(design[:-1], learned)[0]
    np.testing.assert_allclose(model.expansions["bi.f.words"], expected, atol=0.03)

    # An unseen word is encoded like a known word whose embedding equals its expansion.
    model.weights["bi.f.words"][2] = design[-1] @ model.expansions["bi.f.words"]
    np.testing.assert_allclose(*embedder.transform(["unseen", model.vocabulary[0]]), atol=1e-6)


@pytest.mark.filterwarnings("ignore:The word vectors know only")
def test_partial_fit_updates_expansion_by_ridge_regression(embedder, monkeypatch):
    monkeypatch.setattr("sktext.neural.expansion._BLOCK_WORDS", 7)
    words, matrix = WORDS.ravel()[::2], np.random.default_rng(0).normal(size=(WORDS.size // 2, 4))
    matrix *= 0.6 / np.linalg.norm(matrix, axis=1, keepdims=True)
    embedder.set_params(vectors=WordVectors(words, matrix), max_epochs=0).fit(make_documents(2))
    for seed, n_documents in enumerate((5, 1, 12, 3, 20)):
        if seed == 3:
            embedder = pickle.loads(pickle.dumps(embedder))
        before, model = (
            embedder.model_,
            embedder.partial_fit(make_documents(n_documents, seed)).model_,
        )
        rows = model.vocabulary.find(words.tolist())
        for name, old in before.expansions.items():
            inputs, embeddings = matrix[rows >= 0], model.weights[name][2 + rows[rows >= 0]]
            ridge = Ridge(alpha=0.36).fit(inputs, embeddings - inputs @ old[:-1] - old[-1])
            expected = old + np.vstack((ridge.coef_.T, ridge.intercept_))
            np.testing.assert_allclose(model.expansions[name], expected, atol=1e-5)


@pytest.mark.parametrize("vectors", [None, VECTORS])
def test_oov_controls_unknown_words(embedder, vectors):
    for oov, are_equal in (("subword", False), ("ignore", True)):
        embedder.set_params(vectors=vectors, oov=oov).fit(make_documents(10))
        assert np.allclose(*embedder.transform(["zebra", "斑马"]), atol=1e-6) == are_equal


def test_stemmer_applies_only_without_vectors(embedder):
    embedder.set_params(analyzer=Analyzer(stemmer="english")).fit(make_documents(10))
    np.testing.assert_allclose(*embedder.transform(["running", "runs"]), atol=1e-6)
    plain = clone(embedder).set_params(vectors=VECTORS, analyzer=None).fit(make_documents(10))
    embedder.set_params(vectors=VECTORS).fit(make_documents(10))
    np.testing.assert_array_equal(embedder.transform(["running"]), plain.transform(["running"]))


def test_fit_warns_of_low_coverage(embedder):
    with pytest.warns(UserWarning, match="know only 0%"):
        assert embedder.set_params(vectors=VECTORS).fit(TEXTS).coverage_ == 0


@pytest.mark.parametrize(
    "options",
    [
        {"vectors": "glove.txt"},
        {"direction": "both"},
        {"hidden_size": 7},
        {"embedding_size": 0},
        {"pooling": "max"},
        {"max_words": 0},
        {"max_length": 0},
        {"oov": None},
        {"max_epochs": -1},
        {"batch_size": 2},
        {"learning_rate": 0},
        {"dropout": 1},
        {"validation_fraction": 1},
        {"n_iter_no_change": 0},
        {"device": "gpu"},
        {"channels": "fixed"},
        {"context_size": 0},
        {"n_sampled": 0},
    ],
)
def test_fit_error_names_invalid_parameter(options):
    (name,) = options
    embedder_class = SkipThoughtEmbedder if name == "n_sampled" else QuickThoughtEmbedder
    with pytest.raises(ValueError, match=f"^{name}"):
        embedder_class(**options).fit(TEXTS)


def test_verbose_shows_progress_bar(embedder, capsys):
    embedder.fit(TEXTS)
    assert capsys.readouterr().err == ""
    embedder.set_params(verbose=1).fit(TEXTS)
    assert "Training: 100%" in capsys.readouterr().err


def test_grid_search_tunes_embedder_in_pipeline(embedder):
    embedder.set_params(batch_size=64, learning_rate=0.01)
    documents, topics = make_documents(200), np.arange(200) % N_TOPICS
    folds = KFold(2, shuffle=True, random_state=0)
    assert GridSearchCV(embedder, {"max_epochs": [0, 8]}, cv=folds).fit(documents).best_index_ == 1

    pipeline = make_pipeline(embedder, RidgeClassifier())
    grid = {f"{pipeline.steps[0][0]}__direction": ["uni", "bi"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(documents, topics)
    assert search.best_score_ > 0.8

    pretrained = search.best_estimator_[0]
    frozen = make_pipeline(FrozenEstimator(pretrained), RidgeClassifier())
    search = GridSearchCV(frozen, {"ridgeclassifier__alpha": [0.1, 0.01]}, cv=2)
    assert search.fit([document[0] for document in documents], topics).best_score_ > 0.4
    assert search.best_estimator_[0].estimator is pretrained


@pytest.mark.parametrize(
    "make_context",
    [torch.inference_mode, partial(torch.autocast, "cpu")],
    ids=["inference", "autocast"],
)
def test_results_are_independent_of_torch_modes(embedder, make_context):
    documents = make_documents(10)
    embedder.set_params(early_stopping=True, max_words=30)
    expected = clone(embedder).fit(documents).partial_fit(documents)
    with make_context():
        actual = embedder.fit(documents).partial_fit(documents).transform(TEXTS)
    assert_same_model(embedder, expected)
    np.testing.assert_array_equal(actual, expected.transform(TEXTS))
    assert_same_model(embedder.partial_fit(documents), expected.partial_fit(documents))


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_partial_fit_is_invisible_until_it_returns(embedder, error, monkeypatch):
    from sktext.neural._torch.optimizer import Optimizer

    embedder.set_params(vectors=VECTORS, batch_size=8).fit(make_documents(3))
    state, expected, step, outputs = (
        pickle.dumps(embedder),
        embedder.transform(TEXTS),
        Optimizer.step,
        [],
    )

    def read_and_fail(optimizer, learning_rate):
        step(optimizer, learning_rate)
        outputs.append(embedder.transform(TEXTS))
        if len(outputs) == 3:
            raise error

    monkeypatch.setattr(Optimizer, "step", read_and_fail)
    with pytest.raises(error):
        embedder.partial_fit(make_documents(20))
    np.testing.assert_array_equal(outputs, [expected] * 3)
    assert pickle.dumps(embedder) == state


def test_concurrent_partial_fits_are_serialized(embedder):
    documents = make_documents(5)
    expected = clone(embedder)
    for _ in range(6):
        expected.partial_fit(documents)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(embedder.partial_fit, [documents] * 6))
    assert_same_model(embedder, expected)


def test_save_is_reproducible_and_resumable(embedder, tmp_path):
    documents, paths = make_documents(5), [tmp_path / "first", tmp_path / "second"]
    for path in paths:
        save(embedder.set_params(vectors=VECTORS).fit(documents), path)
        embedder.transform(TEXTS)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert_same_model(
        load(paths[0], mmap=True).partial_fit(documents), embedder.partial_fit(documents)
    )


@pytest.mark.parametrize("group", ["weights", "second_moments", "expansions"])
def test_from_record_rejects_wrong_shapes(embedder, group):
    record = embedder.set_params(max_epochs=0).fit(make_documents(2)).to_record()
    stored = record["fitted"]["model"]
    for name, array in (arrays := stored[group]).items():
        stored[group] = arrays | {name: array[1:]}
        with pytest.raises(InvalidRecordError):
            type(embedder).from_record(record)
