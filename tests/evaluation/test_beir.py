import gzip
import json
import pickle

import pandas as pd
import pytest
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

from sktext import BM25Ranker, load, save
from sktext.evaluation import Retrieval, compare, load_beir, ndcg


def write_dataset(directory, documents, queries, qrels):
    (directory / "qrels").mkdir(parents=True)
    for name, texts in (("corpus", documents), ("queries", queries)):
        lines = [json.dumps({"_id": id_, "text": text}) for id_, text in texts.items()]
        (directory / f"{name}.jsonl").write_text("\n".join(lines))
    lines = ["query-id\tcorpus-id\tscore", *(f"{query}\t{id_}\t1" for query, id_ in qrels)]
    (directory / "qrels" / "test.tsv").write_text("\n".join(lines))
    return directory


@pytest.fixture
def directory(tmp_path):
    directory = write_dataset(tmp_path / "tiny", {}, {"q1": "x", "q2": "y"}, [("q2", 7)])
    records = [
        {"_id": 7, "title": "T", "text": "猫\u2028狗"},
        {"_id": "8", "title": None, "text": "b"},
    ]
    lines = "\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    (directory / "corpus.jsonl").unlink()
    (directory / "corpus.jsonl.gz").write_bytes(gzip.compress(lines.encode("utf-8-sig")))
    return directory


def test_load_beir_finds_dataset_by_name(directory, monkeypatch):
    monkeypatch.setenv("SKTEXT_DATA", str(directory.parent))
    dataset = load_beir("tiny")
    assert (dataset.ids, dataset.texts) == (["7", "8"], ["T 猫\u2028狗", "b"])
    assert (dataset.queries, dataset.relevance) == (["y"], [{"7": 1}])
    with pytest.raises(FileNotFoundError, match="SKTEXT_DATA"):
        load_beir("absent")
    with pytest.raises(FileNotFoundError, match=r"test\.tsv"):
        load_beir(directory, split="dev")


def test_load_beir_reports_truncated_archive(directory):
    path = directory / "corpus.jsonl.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="truncated"):
        load_beir(directory)


def test_load_beir_reads_mteb_jsonl_qrels(directory):
    expected = load_beir(directory)
    (directory / "qrels" / "test.tsv").unlink()
    record = {"query-id": "q2", "corpus-id": 7, "score": 1.0}
    (directory / "qrels" / "test.jsonl").write_text(json.dumps(record))
    assert load_beir(directory) == expected


@pytest.mark.parametrize(
    ("id_column", "qrels_stem", "corpus_stem"),
    [("_id", "data/test", "corpus/corpus"), ("id", "qrels/test", "corpus/test")],
)
def test_load_beir_reads_parquet_shards(directory, tmp_path, id_column, qrels_stem, corpus_stem):
    tables = {
        f"{qrels_stem}-00000-of-00001": {"query-id": ["q2"], "corpus-id": [7], "score": [1.0]},
        f"{corpus_stem}-00000-of-00002": {id_column: [7], "title": ["T"], "text": ["猫\u2028狗"]},
        "queries": {id_column: ["q1", "q2"], "text": ["x", "y"]},
        f"{corpus_stem}-00001-of-00002": {id_column: ["8"], "title": [None], "text": ["b"]},
    }
    for stem, columns in tables.items():
        (path := tmp_path / "mteb" / f"{stem}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_parquet(path)
    assert load_beir(tmp_path / "mteb") == load_beir(directory)
    path.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ValueError, match="not a valid Parquet file"):
        load_beir(tmp_path / "mteb")
    path.unlink()
    with pytest.raises(ValueError, match="1 of the 2 shards"):
        load_beir(tmp_path / "mteb")


def test_load_beir_skips_qrels_of_absent_queries(directory):
    (path := directory / "qrels" / "test.tsv").write_text("q2 7 1\nq9 8 1")
    with pytest.warns(UserWarning, match="1 of 2 judged queries"):
        assert load_beir(directory).query_ids == ["q2"]
    path.write_text("q9 8 1")
    with pytest.raises(ValueError, match="same data set"):
        load_beir(directory)


def test_query_that_is_a_document_is_ignored_in_its_hits(tmp_path):
    queries = {f"claim{i}": f"topic{i} claim{i}" for i in range(4)}
    replies = {f"reply{i}": f"topic{i} reply{i}" for i in range(4)}
    write_dataset(tmp_path, queries | replies, queries, zip(queries, replies, strict=True))
    dataset = pickle.loads(pickle.dumps(load_beir(tmp_path)))
    X, y = dataset.queries, dataset.relevance
    ranker = BM25Ranker().fit(dataset.texts, ids=dataset.ids)
    hits = ranker.search(X)
    assert ndcg([dict(grades) for grades in y], hits) == pytest.approx(0.6309, abs=1e-4)
    assert ndcg(y, hits) == ndcg(y, [dict(ranking) for ranking in hits]) == 1

    retrieval = Retrieval(BM25Ranker(), dataset.texts, ids=dataset.ids, k=1)
    assert retrieval.fit().score(X, y) == 1
    assert cross_val_score(retrieval, X, y, cv=2, scoring=make_scorer(ndcg)).tolist() == [1, 1]
    search = GridSearchCV(retrieval, {"ranker__b": [0.5]}, cv=2)
    assert compare({"default": retrieval, "tuned": search}, X, y, cv=2).mean.tolist() == [1, 1]
    save(retrieval.fit(X, y), tmp_path / "retrieval.sktext")
    assert ndcg(y, load(tmp_path / "retrieval.sktext").predict(X)) == 1


def test_coinciding_ids_are_not_ignored(tmp_path):
    documents = {"1": "wing flutter", "2": "heat transfer rate", "3": "heat"}
    queries = {"1": "wing flutter", "2": "heat transfer"}
    dataset = load_beir(write_dataset(tmp_path, documents, queries, [(1, 1), (2, 3)]))
    retrieval = Retrieval(BM25Ranker(), dataset.texts, ids=dataset.ids).fit()
    scores = retrieval.score(dataset.queries, dataset.relevance, average=False)
    assert scores.tolist() == pytest.approx([1, 0.6309], abs=1e-4)
