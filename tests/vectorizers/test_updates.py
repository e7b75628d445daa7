"""Changing a fitted vectorizer, its parameters or its files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

from sktext import Analyzer, BM25Vectorizer, BowVectorizer, TfidfVectorizer, load, save
from sktext.utils.records import InvalidRecordError
from sktext.utils.snapshot import copy_snapshot
from tests.contract import TEXTS


def test_idf_is_read_only_and_assignment_is_stored(tmp_path):
    vectorizer = TfidfVectorizer().fit(TEXTS)
    with pytest.raises(ValueError, match="read-only"):
        vectorizer.idf_[:] = 1
    vectorizer.idf_ = np.ones(len(vectorizer.idf_))
    save(vectorizer, tmp_path / "model")
    for loaded in (load(tmp_path / "model"), pickle.loads(pickle.dumps(vectorizer))):
        assert (loaded.idf_ == 1).all()
        assert not loaded.idf_.flags.writeable


@pytest.mark.parametrize("through_analyzer", [False, True])
def test_clone_rereads_edited_stop_word_file(tmp_path, through_analyzer):
    (path := tmp_path / "stop.txt").write_text("cat")
    parameters = {"stop_words": path}
    if through_analyzer:
        parameters = {"analyzer": Analyzer(**parameters)}
    vectorizer = BowVectorizer(**parameters).fit(["cat dog"])
    path.write_text("dog")
    assert list(clone(vectorizer).fit(["cat dog"]).vocabulary_) == ["cat"]
    path.unlink()
    save(vectorizer, tmp_path / "model")
    loaded = load(tmp_path / "model").partial_fit(["cat bird"])
    assert list(loaded.vocabulary_) == ["bird", "dog"]
    if through_analyzer:
        assert list(clone(loaded).fit(["cat dog"]).vocabulary_) == ["dog"]


def test_partial_fit_does_not_mutate_snapshot():
    vectorizer = TfidfVectorizer(max_features=5, analyzer=Analyzer(stemmer="english"))
    snapshot = copy_snapshot(vectorizer.partial_fit(TEXTS[:2]))
    expected = snapshot.transform(TEXTS).toarray()
    vectorizer.partial_fit(["aardvark " * 9])
    assert "aardvark" in vectorizer.vocabulary_
    np.testing.assert_array_equal(snapshot.transform(TEXTS).toarray(), expected)


def test_partial_fit_applies_new_weighting_and_pruning():
    parameters = {"k1": 0.1, "min_df": 2}
    vectorizer = BM25Vectorizer().partial_fit(TEXTS[:3]).set_params(**parameters)
    np.testing.assert_allclose(
        vectorizer.partial_fit(TEXTS[3:]).transform(TEXTS).toarray(),
        BM25Vectorizer(**parameters).fit_transform(TEXTS).toarray(),
    )


@pytest.mark.parametrize(
    "change",
    [{"ngram_range": (1, 2)}, {"analyzer__stemmer": "english"}, {"vocabulary": ["cat"]}],
    ids=" ".join,
)
def test_partial_fit_rejects_new_analysis(change, tmp_path):
    vectorizer = BowVectorizer(analyzer=Analyzer()).fit(TEXTS).set_params(**change)
    save(vectorizer, tmp_path / "model")
    for model in (vectorizer, load(tmp_path / "model")):
        with pytest.raises(ValueError, match="has changed since the first batch"):
            model.partial_fit(TEXTS)


def test_partial_fit_from_threads_keeps_all_batches():
    vectorizer = TfidfVectorizer().fit(["w"])

    def update_and_transform(index):
        return vectorizer.partial_fit([f"w{index}"]).transform([f"w{index}"]).sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(update_and_transform, range(100))) == pytest.approx([1] * 100)
    assert len(vectorizer.vocabulary_) == 101


def test_ngram_range_rejects_cubic_output():
    vectorizer = BowVectorizer(ngram_range=(1, 10**6))
    assert len(vectorizer.fit(["a b c"]).vocabulary_) == 6
    with pytest.raises(ValueError, match="too many n-grams"):
        vectorizer.fit([" ".join(map(str, range(1000)))])


@pytest.mark.parametrize(
    "change", [{"min_n": 0}, {"ngram_type": "x"}, {"assigned_idf": np.ones(1)}]
)
def test_vectorizer_record_rejects_corrupt_fields(change):
    fields = TfidfVectorizer().fit(TEXTS).to_record()
    fields["fitted"] |= change
    with pytest.raises(InvalidRecordError):
        TfidfVectorizer.from_record(fields)
