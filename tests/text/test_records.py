"""Stored vocabularies, corpora and stems."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sktext import Analyzer, BM25Ranker, BowVectorizer, Corpus, TfidfVectorizer, load, save
from sktext.text import stemming
from sktext.text.tokens import TokenSequences
from sktext.text.vocabulary import Vocabulary
from sktext.utils.records import InvalidRecordError

STEMMING = Analyzer(stemmer="english")
TEXTS = ["university library", "added sugar", "running dogs"]


@pytest.fixture
def hash_table_record(monkeypatch):
    monkeypatch.setattr("sktext.text.vocabulary._MIN_CACHED_TERMS", 0)
    return Vocabulary(["a", "a long term", "猫"]).to_record()


@pytest.mark.parametrize("change", [{}, {"algorithm": -1, "slots": None}])
def test_vocabulary_record_uses_or_rebuilds_hash_table(hash_table_record, change):
    hash_table_record["hash_table"] |= change
    vocabulary = Vocabulary.from_record(hash_table_record)
    assert ("arrays" in vars(vocabulary)) == (not change)
    assert vocabulary.find(["猫", "a long term", "b"]).tolist() == [2, 1, -1]


@pytest.mark.parametrize(
    ("field", "corrupt"),
    [
        ("slots", np.zeros_like),
        ("slots", lambda slots: slots[:-1]),
        ("slots", lambda slots: np.where(slots < 0, slots, 3)),
        ("keys", lambda keys: keys[:-1]),
        ("lengths", lambda lengths: lengths + 1),
        ("text", lambda text: text.astype(np.int32)),
    ],
)
def test_vocabulary_record_rejects_corrupt_fields(hash_table_record, field, corrupt):
    fields = hash_table_record if field in hash_table_record else hash_table_record["hash_table"]
    fields[field] = corrupt(fields[field])
    with pytest.raises(InvalidRecordError):
        Vocabulary.from_record(hash_table_record)


def test_corpus_record_rejects_out_of_range_ids():
    corpus = Corpus(TEXTS, analyzer=STEMMING)
    with pytest.raises(InvalidRecordError):
        TokenSequences.from_record(corpus.words.to_record() | {"ids": corpus.words.ids + 1})
    fields = corpus.to_record()
    fields["stem_table"]["stem_ids"] = corpus.stem_table.stem_ids + 1
    with pytest.raises(InvalidRecordError):
        Corpus.from_record(fields)


def test_save_and_pickle_are_reproducible_across_processes(tmp_path):
    code = """
import hashlib, pathlib, pickle, sys, sktext
sktext.text.vocabulary._MIN_CACHED_TERMS = 0
analyzer = sktext.Analyzer(stop_words="english", stemmer="english")
model = sktext.TfidfVectorizer(analyzer=analyzer, stop_words=["cat"]).fit(["a long afternoon"])
sktext.save(model, sys.argv[1])
print(hashlib.sha256(pathlib.Path(sys.argv[1]).read_bytes() + pickle.dumps(model)).hexdigest())
"""
    command = [sys.executable, "-c", "import sktext.text.vocabulary" + code, tmp_path / "model"]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second


@pytest.fixture(params=["save", "pickle"])
def upgrade_stemmer(request, monkeypatch, tmp_path):
    """Return a function that stores a model, and loads it under a stemmer with other stems."""

    def upgrade(model):
        save(model, tmp_path / "model")
        pickled = pickle.dumps(model)
        monkeypatch.setattr(stemming, "get_stemmer_version", lambda: "next")
        monkeypatch.setattr(stemming, "_stem_words", lambda words, _: [w + b"!" for w in words])
        return load(tmp_path / "model") if request.param == "save" else pickle.loads(pickled)

    return upgrade


@pytest.mark.parametrize("parameters", [{}, {"ngram_range": (2, 2), "max_features": 2}])
def test_vectorizer_keeps_stems_after_upgrade(upgrade_stemmer, parameters):
    vectorizer = TfidfVectorizer(analyzer=STEMMING, **parameters).fit(TEXTS)
    expected = vectorizer.transform(TEXTS).toarray()
    loaded = upgrade_stemmer(vectorizer)
    for X in (TEXTS, Corpus(TEXTS, analyzer=STEMMING)):
        np.testing.assert_array_equal(loaded.transform(X).toarray(), expected)


def test_partial_fit_keeps_stems_after_upgrade(upgrade_stemmer):
    vectorizer = BowVectorizer(analyzer=STEMMING).partial_fit(["dogs"]).partial_fit(["cats"])
    loaded = upgrade_stemmer(vectorizer).partial_fit(["cats birds"])
    assert loaded.build_analyzer()("dogs cats birds") == ["dog", "cat", "birds!"]


def test_corpus_keeps_stems_after_upgrade(upgrade_stemmer):
    ranker = BM25Ranker().fit(upgrade_stemmer(Corpus(TEXTS, analyzer=STEMMING)))
    assert ranker.search("added").indices.tolist() == [1]


def test_vectorizer_stores_no_pruned_words():
    vectorizer = BowVectorizer(analyzer=STEMMING, min_df=2).fit(["dogs secrets", "dogs"])
    assert b"secret" not in pickle.dumps(vectorizer)


def test_load_detects_pystemmer_2_in_version_1():
    with pytest.warns(UserWarning, match="fitted with PyStemmer 2"):
        objects = load(Path(__file__).parents[1] / "storage/fixtures/v1-pystemmer-2.sktext")
    ranker = BM25Ranker().fit(objects["corpus"])
    assert ranker.search("added").indices.tolist() == [2]
