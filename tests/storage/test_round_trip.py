import io
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path
from uuid import UUID

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sktext import (
    Analyzer,
    BM25Ranker,
    Corpus,
    CosineRanker,
    MeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    WordVectors,
    load,
    save,
)
from sktext.evaluation import Retrieval
from sktext.storage.encoding import encode
from tests.contract import TEXTS

from .samples import QUERIES, compute_all_outputs, compute_outputs

ROOT = Path(__file__).parents[2]


def round_trip(obj, path, mmap=False):
    save(obj, path)
    return load(path, mmap)


def test_load_in_new_process_reproduces_outputs(samples, path):
    save(samples, path)
    code = (
        "import sys, numpy, sktext; from tests.storage.samples import compute_all_outputs\n"
        "for mmap in (False, True):\n"
        "    outputs = compute_all_outputs(sktext.load(sys.argv[1], mmap))\n"
        "    numpy.savez(f'{sys.argv[1]}.{mmap}', **outputs)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True, cwd=ROOT)
    for mmap in (False, True):
        np.testing.assert_equal(dict(np.load(f"{path}.{mmap}.npz")), compute_all_outputs(samples))


def test_load_restores_parameters(samples, path):
    estimators = [obj for obj in samples.values() if isinstance(obj, BaseEstimator)]
    estimators += map(clone, list(estimators))
    assert list(map(repr, round_trip(estimators, path))) == list(map(repr, estimators))


def test_pickle_and_joblib_reproduce_outputs(samples, path):
    expected = compute_all_outputs(samples)
    np.testing.assert_equal(compute_all_outputs(pickle.loads(pickle.dumps(samples))), expected)
    joblib.dump(samples, path)
    np.testing.assert_equal(compute_all_outputs(joblib.load(path)), expected)
    model = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(TEXTS, [0, 1] * 4)
    joblib.dump(model, path)
    np.testing.assert_equal(*(m.decision_function(QUERIES) for m in (joblib.load(path), model)))


def test_mapped_object_can_be_pickled_and_saved_over_its_file(samples, path):
    mapped = round_trip(round_trip(samples["fusion"], path, mmap=True), path, mmap=True)
    np.testing.assert_equal(
        compute_outputs(pickle.loads(pickle.dumps(mapped))), compute_outputs(samples["fusion"])
    )


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    "name", ["changed bm25", "bm25 in batches", "usif", "skip thought", "quick thought"]
)
def test_partial_fit_after_load(samples, path, name, mmap):
    if name not in samples:
        pytest.skip("needs torch")
    loaded, reference = (
        round_trip(samples[name], path, mmap),
        pickle.loads(pickle.dumps(samples[name])),
    )
    for estimator in (loaded, reference):
        estimator.partial_fit(["The zebra sat. A cat ran.", "狗在北京。猫也在。"])
    np.testing.assert_equal(compute_outputs(loaded), compute_outputs(reference))


def test_save_stores_files_of_unused_analyzer(tmp_path, path):
    (words := tmp_path / "stop.txt").write_text("the\n")
    save(BM25Ranker(analyzer=Analyzer(stop_words=words)), path)
    words.unlink()
    assert clone(load(path)).fit(TEXTS).analyzer_("the cat") == ["cat"]


def test_partial_fit_needs_no_stop_word_file(tmp_path, path):
    (words := tmp_path / "stop.txt").write_text("the\n")
    save(TfidfVectorizer(stop_words=words).fit(["the cat"]), path)
    words.unlink()
    assert list(load(path).partial_fit(["the dog"]).vocabulary_) == ["cat", "dog"]


def test_save_stores_shared_vectors_once(path):
    vectors = WordVectors(["cat", "dog"], np.random.default_rng(0).normal(size=(2, 100_000)))
    pair = [MeanEmbedder(vectors).fit(["cat dog"]), SIFEmbedder(vectors)]
    first, second = round_trip(pair, path)
    assert first.vectors is first.vectors_ is second.vectors
    assert path.stat().st_size < 1.1 * vectors.matrix.nbytes


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**80, -0.0, np.inf, -np.inf, np.nan, "\ud83d\ude00 \0 😀", b"\xff"),
        *(Path("a/b.txt"), range(2, 9, 3), UUID(int=5), Counter("abb"), {1: 2, (1, "a"): None}),
        *(
            {"@": "tuple", "#": 0},
            {3},
            frozenset("a"),
            ((), [()]),
            float,
            int,
            np.float32,
            np.bool_,
        ),
        *(np.dtype("u2"), np.float32(0.1), np.int64(3), np.bool_(True), np.str_("a\ud800")),
        *(np.array(3), np.array(["", "猫\ud800"]), np.array([1, "1", (2,)], object)),
        *(np.arange(6).reshape(2, 3).T, np.arange(9)[::-2], np.empty((0, 3)), np.array([], str)),
        *(np.array(texts, object) for texts in ([""], ["a", "猫\ud800", ""], ["a\0", "b"], [])),
    ],
    ids=ascii,
)
def test_load_restores_parameter_values(path, value):
    loaded = round_trip(BM25Ranker(b=value), path).b
    assert (type(loaded), ascii(loaded)) == (type(value), ascii(value))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
def test_load_restores_sparse_counts(path, kind):
    counts = kind(np.array([[1, 0, 2], [0, 0, 5]]))
    loaded = round_trip(Retrieval(BM25Ranker(), counts), path, mmap=True).corpus
    assert type(loaded) is kind
    assert (loaded != counts).nnz == 0


_DTYPES = st.one_of(
    arrays.integer_dtypes(), arrays.floating_dtypes(), arrays.unicode_string_dtypes()
)
_LEAVES = st.one_of(
    st.floats(),
    st.text(st.characters()),
    arrays.arrays(_DTYPES, arrays.array_shapes(min_dims=0, min_side=0)),
)


@settings(max_examples=30)
@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_load_restores_nested_data(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "nested.sktext"
    np.testing.assert_equal(round_trip(value, path, mmap=True), value)


def test_load_restores_long_and_mixed_ids(path):
    ids = [
        "https://example.org/" + "a" * 80,
        7,
        "7",
        *map(UUID, ["1" * 32, "2" * 32]),
        1.5,
        (1,),
        "",
    ]
    assert round_trip(Corpus(TEXTS, ids=ids), path).ids.tolist() == ids


def test_load_restores_metadata_requests(path):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(BM25Ranker().set_fit_request(ids="keys"))
        loaded = round_trip(pipeline, path).fit(["cat", "dog"], keys=["a", "b"])
    assert loaded[0].ids_.tolist() == ["a", "b"]


def test_load_restores_pandas_output(samples, path):
    model = clone(samples["mean"]).set_output(transform="pandas").fit(TEXTS)
    pd.testing.assert_frame_equal(round_trip(model, path).transform(TEXTS), model.transform(TEXTS))


class CustomVectorizer(TfidfVectorizer):
    pass


def make_ranker_with_extra_attribute():
    ranker = BM25Ranker()
    ranker.note = "mine"
    return ranker


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (TfidfVectorizer(tokenizer=str.split), r"TfidfVectorizer\.tokenizer: it is code.*joblib"),
        (BM25Ranker(analyzer=lambda text: [text]).fit(TEXTS), r"\.analyzer: it is code"),
        (make_pipeline(TfidfVectorizer(), LinearSVC()), r"steps\[1\]\[1\]: it is a sklearn.Linear"),
        (CosineRanker(CustomVectorizer()), r"\.transformer: .*not subclasses"),
        (Retrieval(BM25Ranker(), pd.Series(TEXTS)), r"\.corpus: it is a pandas.Series.*a Corpus"),
        (make_ranker_with_extra_attribute(), r"'note' is not a parameter"),
        (np.array([1j]), "complex128"),
        (io.StringIO(), "not plain data"),
    ],
    ids=range(8),
)
def test_save_rejects_unsupported_values_before_writing(path, obj, message):
    with pytest.raises(TypeError, match=message):
        save(obj, path)
    assert not list(path.parent.iterdir())


def test_save_rejects_objects_that_would_not_load(samples, path):
    embedder = round_trip(samples["usif"], path)
    embedder.components_ = embedder.components_[:, :2]
    with pytest.raises(TypeError, match="inconsistent"):
        save(embedder, path)
    np.testing.assert_equal(compute_outputs(load(path)), compute_outputs(samples["usif"]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Corpus([]),
        lambda: Corpus(["", "the"], analyzer=Analyzer(stop_words="english", stemmer="english")),
        lambda: Corpus(TEXTS, ids=range(8), analyzer=Analyzer(stemmer="english"))[[3, 1, 1]],
        lambda: BM25Ranker().partial_fit([]),
        lambda: BM25Ranker().partial_fit([""]).partial_fit(TEXTS),
        lambda: BM25Ranker().fit(TEXTS).remove(range(8)),
        lambda: BM25Ranker(n_jobs=2).fit(TEXTS).remove(range(6)),
        lambda: BM25Ranker(fields=["a", "b"]).fit({"a": TEXTS, "b": [""] * 8}).remove(range(5)),
        lambda: TfidfVectorizer().partial_fit([""]),
        lambda: SIFEmbedder(n_components=0).fit(TEXTS),
        lambda: CosineRanker(TfidfVectorizer(dtype=np.float32)).fit(["", *TEXTS]),
    ],
    ids=range(11),
)
def test_load_restores_empty_and_unusual_states(path, make):
    obj = make()
    assert encode(round_trip(obj, path, mmap=True))[0] == encode(obj)[0]


def test_save_accepts_arrays_mapped_by_joblib(samples, path):
    joblib.dump(samples["corpus"], dumped := path.with_suffix(".joblib"))
    loaded = round_trip(joblib.load(dumped, mmap_mode="r"), path)
    np.testing.assert_equal(compute_outputs(loaded), compute_outputs(samples["corpus"]))
