"""Inputs with which long campaigns found faults."""

import numpy as np
import pytest
from sklearn.base import clone

from sktext import Analyzer, BM25Ranker, Deduplicator, SIFEmbedder, WMDSimilarity, WordVectors, load
from sktext.storage.container import write_file
from sktext.storage.v1 import MIGRATIONS
from sktext.utils.records import require
from tests.storage.test_corruption import save_altered, set_item

VECTORS = WordVectors(["cat", "dog", "bird"], np.eye(3))


def test_query_with_too_many_operators_raises():
    ranker = BM25Ranker(query_syntax="simple").fit(["a"])
    assert len(ranker.search('"a" ' * 1024)) == 1
    with pytest.raises(ValueError, match="1,024 phrases and operators"):
        ranker.search('"a" ' * 1025)


def test_long_synonym_raises():
    with pytest.raises(ValueError, match="limit of 1000 characters"):
        Analyzer(synonyms={"a " * 600: "b"})("a")


def test_merge_rejects_stored_duplicate_terms(tmp_path):
    ranker = BM25Ranker().fit(["cat dog", "cat", "dog"])
    text = ranker._index.segments.segments[0].block.vocabulary.text
    save_altered(ranker, text, np.zeros_like, tmp_path / "model")
    with pytest.raises(ValueError, match="corrupt"):
        load(tmp_path / "model").partial_fit(["cat dog bird"] * 3)


def test_invalid_record_in_migration_raises_value_error(monkeypatch, tmp_path):
    monkeypatch.setitem(MIGRATIONS, "Tokens", lambda fields: require(False))
    write_file(tmp_path / "model", 1, b'{"@":"Tokens"}', [])
    with pytest.raises(ValueError, match="is corrupt"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("estimator", "get_array", "change"),
    [
        (Deduplicator(), lambda e: e._index.vectors.indices, set_item(0, 2**29)),
        (SIFEmbedder(VECTORS, n_components=1), lambda e: e._moments.scatter, lambda a: a[None]),
        (
            WMDSimilarity(VECTORS),
            lambda e: e._segments.segments[0].block.embeddings,
            set_item(0, 1e30),
        ),
    ],
    ids=["column", "moment shape", "embedding norm"],
)
def test_load_rejects_out_of_range_array(tmp_path, estimator, get_array, change):
    fitted = clone(estimator).fit(["cat dog", "cat", "dog", "bird"])
    save_altered(fitted, get_array(fitted), change, tmp_path / "model")
    with pytest.raises(ValueError, match="inconsistent"):
        load(tmp_path / "model")
