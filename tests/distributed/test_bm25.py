import os
import signal

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from sktext import BM25Ranker, load, save
from sktext.distributed import ShardedBM25Ranker, segments

from .samples import QUERIES, TEXTS, assert_same_hits, kill_worker_once, make_bag

IDS = [f"doc-{i}" for i in range(len(TEXTS))]


def assert_same_results(sharded, local):
    for k in (1, 10, 1000):
        assert_same_hits(sharded.search(QUERIES, k), local.search(QUERIES, k))
    within = local.ids_[::7]
    assert_same_hits(sharded.search(QUERIES, within=within), local.search(QUERIES, within=within))
    assert_same_hits(sharded.search([]), local.search([]))
    for query in ("w1 w9 w30", "unknown"):
        assert list(sharded.search(query)) == list(local.search(query))
    np.testing.assert_array_equal(sharded.ids_, local.ids_)
    np.testing.assert_array_equal(sharded.similarity(QUERIES), local.similarity(QUERIES))
    assert (sharded.transform(QUERIES) != local.transform(QUERIES)).nnz == 0
    np.testing.assert_equal(*(r.explain("w0 w1 w2", 250).columns for r in (sharded, local)))
    candidates = local.search(QUERIES).matches
    np.testing.assert_array_equal(
        *(r.score_candidates(r.encode_queries(QUERIES), candidates) for r in (sharded, local))
    )


def test_sharded_ranker_equals_local_ranker(client):
    sharded, local = ShardedBM25Ranker().fit(make_bag(TEXTS), ids=make_bag(IDS)), BM25Ranker()
    assert_same_results(sharded, local.fit(TEXTS, ids=IDS))
    assert (
        len(
            {
                key
                for keys_by_worker in client.has_what().values()
                for key in keys_by_worker
                if "read_shard" in key
            }
        )
        == 9
    )


@pytest.mark.parametrize(
    "options", [{"variant": "bm25l", "k3": 1}, {"idf": "robertson"}, {"feedback_docs": 3}], ids=str
)
def test_sharded_options_equal_local_ranker(options):
    sharded, local = (
        ShardedBM25Ranker(**options).fit(make_bag(TEXTS)),
        BM25Ranker(**options).fit(TEXTS),
    )
    assert_same_results(sharded, local)
    np.testing.assert_array_equal(*(r.score_pairs(QUERIES, QUERIES) for r in (sharded, local)))


def test_fit_reads_dataframe_fields():
    table = pd.DataFrame({"title": TEXTS[::-1], "body": TEXTS, "id": range(900, 600, -1)})
    frame, fields = dd.from_pandas(table, npartitions=3), {"title": 2, "body": 1}
    sharded = ShardedBM25Ranker(fields=fields).fit(frame, ids=frame["id"])
    assert_same_results(sharded, BM25Ranker(fields=fields).fit(table, ids=table["id"]))


def test_gather_after_updates(tmp_path):
    sharded = ShardedBM25Ranker().fit(make_bag(TEXTS)).remove([0, 5, 299])
    local = BM25Ranker().fit(TEXTS).remove([0, 5, 299])
    sharded.partial_fit(db.from_sequence(QUERIES, npartitions=2))
    assert_same_results(sharded, local.partial_fit(QUERIES))
    with pytest.raises(TypeError, match=r"gather\(\)"):
        save(sharded, tmp_path / "index")
    save(sharded.gather(), tmp_path / "index")
    assert_same_results(load(tmp_path / "index"), local)


def test_search_survives_killed_workers(client, tmp_path):
    sharded = ShardedBM25Ranker().fit(kill_worker_once(make_bag(TEXTS), tmp_path / "killed"))
    assert (tmp_path / "killed").exists()
    expected = BM25Ranker().fit(TEXTS).search(QUERIES)
    assert_same_hits(sharded.search(QUERIES), expected)
    keys_by_worker = client.has_what()
    busiest_worker = max(keys_by_worker, key=lambda worker: len(keys_by_worker[worker]))
    os.kill(client.run(os.getpid, workers=[busiest_worker])[busiest_worker], signal.SIGKILL)
    assert_same_hits(sharded.search(QUERIES), expected)


def test_fit_rejects_duplicate_id_across_shards(monkeypatch):
    monkeypatch.setattr(segments, "_HASHES_PER_TASK", 100)
    with pytest.raises(ValueError, match="'doc-3' is repeated"):
        ShardedBM25Ranker().fit(make_bag(TEXTS), ids=make_bag([*IDS[:-1], "doc-3"]))
    sharded = ShardedBM25Ranker().fit(make_bag(TEXTS), ids=make_bag([7, "7", *IDS[2:]]))
    with pytest.raises(ValueError, match="7 is repeated"):
        sharded.partial_fit(db.from_sequence(["new"]), ids=db.from_sequence([7]))
    assert sharded.n_documents_ == len(TEXTS)


@pytest.mark.parametrize(
    ("texts", "ids", "message"),
    [
        (TEXTS, None, "X must be a Dask bag"),
        (make_bag(TEXTS), IDS, "ids must be a Dask bag"),
        (make_bag(TEXTS), db.from_sequence(IDS, npartitions=2), "11 partitions, but ids has 2"),
        (make_bag(TEXTS), make_bag(IDS[:-1]), "39 ids for 40 texts"),
        (db.from_sequence(["", "!"]), None, "empty vocabulary"),
    ],
)
def test_fit_rejects_invalid_input(texts, ids, message):
    with pytest.raises(ValueError, match=message):
        ShardedBM25Ranker().fit(texts, ids=ids)


def test_query_syntax_equals_local_ranker():
    options = {"positions": True, "query_syntax": "simple"}
    sharded = ShardedBM25Ranker(**options).fit(make_bag(TEXTS))
    local, queries = BM25Ranker(**options).fit(TEXTS), ['"w0 w1" -w7', "+w12* w3", "w100~1"]
    assert all(map(len, local.search(queries)))
    assert_same_hits(sharded.search(queries), local.search(queries))
