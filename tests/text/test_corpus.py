import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, BM25Ranker, Corpus, TfidfVectorizer
from sktext.text.rows import get_table_columns
from tests.contract import CONTAINERS, TEXTS

STEMMING = Analyzer(stemmer="english", stop_words="english")


def assert_corpora_equal(first, second):
    for name in ("words", "terms"):
        actual, expected = getattr(first, name), getattr(second, name)
        assert list(actual.vocabulary) == list(expected.vocabulary)
        np.testing.assert_array_equal(actual.ids, expected.ids)
        np.testing.assert_array_equal(actual.offsets, expected.offsets)


@pytest.mark.parametrize("make_container", CONTAINERS.values(), ids=CONTAINERS)
def test_corpus_accepts_containers(make_container):
    assert_corpora_equal(Corpus(make_container(TEXTS)), Corpus(TEXTS))


@pytest.mark.parametrize("key", [slice(2, None), [6, -1, 0, 0], np.arange(8) % 2 == 1, []])
def test_corpus_slice_matches_corpus_of_its_texts(key):
    texts, ids = np.array(TEXTS), np.array(list("abcdefgh"))
    part = Corpus(texts, ids=ids, analyzer=STEMMING)[key]
    assert_corpora_equal(part, Corpus(texts[key], analyzer=STEMMING))
    assert part.ids.tolist() == ids[key].tolist()


def test_corpus_is_independent_of_threads_and_concatenation():
    rng = random.Random(0)
    texts = [f"{rng.choice(TEXTS)} w{rng.randrange(9999)}" for _ in range(30_000)]
    whole = Corpus(texts)
    assert_corpora_equal(Corpus(iter(texts), n_jobs=3), whole)
    assert_corpora_equal(Corpus(texts, n_jobs=3), whole)
    with pytest.raises(ValueError, match="Row 30000 contains 7"):
        Corpus([*texts, 7], n_jobs=3)
    assert_corpora_equal(Corpus.concatenate([whole[:7], whole[7:7], whole[7:]]), whole)


def test_corpus_accepts_mixed_row_types():
    assert list(Corpus(["A b", ["C d", "", "Ｅ"], None, (), "f"])) == [
        ["a", "b"],
        ["c d", "e"],
        [],
        [],
        ["f"],
    ]


def test_corpus_is_immutable_and_clones_to_itself():
    corpus = Corpus(TEXTS, analyzer=STEMMING)
    assert clone(corpus) is corpus
    assert "\n" not in repr(corpus)
    with pytest.raises(AttributeError):
        corpus.ids = [1]
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(corpus)).words.ids[0] = 1
    corpus.analyzer.set_params(stemmer=None)
    assert corpus.analyzer.stemmer == "english"


def test_corpus_cross_validation_matches_texts():
    model, labels = make_pipeline(TfidfVectorizer(), LogisticRegression()), [0, 1] * 4
    results = [
        cross_val_predict(model, X, labels, cv=2, method="predict_proba")
        for X in (TEXTS, Corpus(TEXTS))
    ]
    np.testing.assert_allclose(*results)


def test_corpus_analyzer_applies_to_queries():
    stemmed, plain = Corpus(TEXTS, analyzer=STEMMING), Corpus(TEXTS)
    assert BM25Ranker().fit(stemmed).search("barking").indices.tolist() == [6]
    assert BM25Ranker(analyzer=STEMMING).fit(plain).search("barking").indices.tolist() == [6]
    with pytest.raises(ValueError, match="Pass the raw texts"):
        BM25Ranker(analyzer=Analyzer()).fit(stemmed)
    with pytest.raises(ValueError, match="Pass the raw texts"):
        BM25Ranker(analyzer=Analyzer(chinese="chars")).fit(plain)


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, 1], "id 1 is repeated"), ([1], "1 ids for 2 texts"), (["a", None], "row 1 is missing")],
)
def test_corpus_rejects_invalid_ids(ids, message):
    with pytest.raises(ValueError, match=message):
        Corpus(["a", "b"], ids=ids)


def test_corpus_ids_preserve_types():
    assert Corpus(["a", "b"], ids=[7, "7"]).ids.tolist() == [7, "7"]


def test_corpus_errors_name_row_and_cause():
    with pytest.raises(ValueError, match=r"Row 5000 contains 1\.5"):
        Corpus(["a"] * 5000 + [1.5])
    with pytest.raises(ValueError, match="Row 0 is bytes"):
        Corpus([b"a"])
    with pytest.raises(ValueError, match="stop_words removed all terms"):
        BM25Ranker(analyzer=STEMMING).fit(["the", "of a"])


@pytest.mark.parametrize("make_table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_get_table_columns_returns_each_column(make_table):
    columns = get_table_columns(make_table({"title": ["A b"], "body": ["c"]}))
    assert {name: Corpus(column)[0] for name, column in columns.items()} == {
        "title": ["a", "b"],
        "body": ["c"],
    }
    assert get_table_columns(pd.Series(["a"])) is None


def test_subwords_of_a_large_corpus_equal_those_of_each_text():
    texts = ["plain", "wi-fi-ready getName 大学图书馆 猫", "", "a-b " * 300 + "snake_case 睡觉"]
    analyzer = Analyzer(subwords=True)
    assert analyzer("wi-fi 图书馆 猫")[4:] == ["图", "书", "馆", "图书", "书馆", "wifi", "馆猫"]
    rows = [0] * 40_000 + [1, 2, 3] * 100  # the second batch needs larger buffers than the first
    expected = list(map(analyzer, texts))
    assert list(Corpus([texts[i] for i in rows], analyzer=analyzer)) == [expected[i] for i in rows]
