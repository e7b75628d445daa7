import csv
import os

import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from sktext import BM25Ranker
from sktext.evaluation import load_beir, read_qrels, read_run, write_qrels, write_run

QRELS = {"q1": {"7": 2, "文": 0}, "q2": {"7": 1}}
QRELS_FRAME = pd.DataFrame(
    {"qid": ["q1", "q1", "q2"], "docno": ["7", "文", "7"], "label": [2, 0, 1]}
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize(
    "content",
    [
        "q1 0 7 2\nq1 0 文 0\nq2 0 7 1",
        "\ufeffquery-id\tcorpus-id\tscore\r\nq1\t7\t2.0\r\n\r\nq1\t文\t0 \r\n\t\t\r\nq2\t7\t1\r\n",
        "corpus-id\tnote\tscore\tquery-id\n7\t\t2\tq1\n文\ta b\t0\tq1\n7\t\t1\tq2",
        '"q1"\t"7"\t"2"\nq1  文  0\nq2 7 1\nq2 7 1\n',
        "query-id\tcorpus-id\tscore\nq1 7 2\nq1\t文\t0\n# q2\t8\t1\nq2\t7\t1",
        "qid docno label iteration\nq1 7 2 0\nq1 文 0 0\nq2 7 1 0",
        "# judged in 2031\nq1 0 7 2\n  # 0 by 1\nq1 0 文 0\nq2 0 7 1",
        'Query ID;Doc ID;Relevance;Note\nq1;7;2;"a;b"\n;;;\nq1;文;0\nq2;7;1;;',
        '"qid" "docno" "label"\n"q1" "7" 2\n"q1" "文" 0\n"q2" "7" 1',
    ],
)
def test_read_qrels_accepts_common_variants(path, content):
    path.write_bytes(content.encode())
    assert read_qrels(path) == QRELS


@pytest.mark.parametrize("separator", "\t ,")
@pytest.mark.parametrize("index", [True, False])
def test_read_qrels_finds_pandas_columns_by_header(path, separator, index):
    QRELS_FRAME.to_csv(path, sep=separator, index=index)
    assert read_qrels(path) == QRELS


def test_read_run_finds_columns_by_header(path):
    path.write_text("qid Q0 docid score rank tag\n1 Q0 184 0.5 1 x\n1 Q0 29 0.25 2 x")
    assert read_run(path) == {"1": {"184": 0.5, "29": 0.25}}


@pytest.mark.parametrize(
    ("read", "header", "row"),
    [
        (read_qrels, "", "{} 0 d 1"),
        (read_qrels, "", "{}\td\t1"),
        (read_qrels, "qid,docno,label\n", "{},d,1"),
        (read_run, "", "{} Q0 d 1 1 x"),
    ],
)
def test_readers_keep_query_ids_that_start_with_hash(path, read, header, row):
    ids = ["#ai", *map(str, range(5000)), "#话题#", "#7"]
    comments = ["#judged in 2031", "#made on 12 2031", "# " + row.format("q"), "#"]
    path.write_text(header + "\n".join([*comments, *map(row.format, ids), *comments]), "utf-8")
    assert read(path) == {id_: {"d": 1} for id_ in ids}


@pytest.mark.parametrize(
    ("line", "message"),
    [("0\td0\t2", "another value"), ("a b\t\t1", "an id is empty"), ("q\td\tinf", "not a number")],
)
def test_read_qrels_reports_invalid_line_in_later_block(path, line, message):
    lines = [f"{i // 9}\td{i}\t1" for i in range(9000)]
    path.write_text("\n".join([*lines[:5000], line, *lines[5000:]]))
    with pytest.raises(ValueError, match=f"line 5001: .*{message}"):
        read_qrels(path)


def test_read_run_skips_comments_and_extra_fields(path):
    path.write_text("# run of 1 2 3 4\n1 Q0 184 1 0.5 my run 2\n1 Q0 29 2 0.25 x")
    assert read_run(path) == {"1": {"184": 0.5, "29": 0.25}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q1 0 d1 NA\nq1 0 d2 1", "line 1: 'NA' is not a number"),
        ("q 0 d 1\nq d 1", "line 2: got 'q d 1'"),
        ("q d 1\nq e x", "line 2: 'x' is not a number"),
        ("q d 1\nq d 2", "line 2: .* another value"),
        ("q d 1\nq e 1 1", "line 2: got"),
        ("q\td\t1\na b\t\t1", "line 2: an id is empty"),
        ("q1\t0\t\t1\nq2\t0\t\t2\n", "line 1: an id is empty"),
        ("qid docno label\n0 q d 1", "line 2: .* Expected the columns"),
        ("0\tq1\td1\t1\n1\tq1\td2\t1", "line 1: .* index column"),
        ("q d 1.5", "not an integer"),
        ("", "contains no rows"),
        ("q,d,1", "tabs or spaces"),
    ],
)
def test_read_qrels_reports_invalid_line(path, content, message):
    path.write_text(content)
    with pytest.raises(ValueError, match=message):
        read_qrels(path)


@pytest.mark.parametrize("space", [" ", "\xa0", "\u3000"])
def test_read_qrels_keeps_spaces_between_tabs(path, space):
    path.write_text(f"q1\t张{space}三\t1\nq1\t李{space}四\t2\n", "utf-8")
    assert read_qrels(path) == {"q1": {f"张{space}三": 1, f"李{space}四": 2}}


def test_read_run_equals_trec_eval(path):
    lines = [f"q{i // 7 % 5} Q0 d{i} {i} {i / 3} x\n" for i in range(200)]
    path.write_text("".join(lines))
    assert read_run(path) == pytrec_eval.parse_run(lines)
    for last_line, message in {
        "q0 Q0 d0 0 9 x": "201: .* another value for 'd0'",
        "q Q0 d 0 nan x": "201: 'nan'",
        "q Q0 my document 1 0.5 x": "201: got",
        "q Q0 Apollo 11 1 0.5 x": "201: got",
    }.items():
        path.write_text("".join(lines) + last_line)
        with pytest.raises(ValueError, match=message):
            read_run(path)


DOCUMENT_IDS = st.sampled_from(
    ["d", "1", "猫", '"Weird_Al"_Yankovic', '"Heroes"', '5"', "a,b", "#1"]
)
TABLES = st.dictionaries(
    st.sampled_from(["q", "1", "问"]),
    st.dictionaries(DOCUMENT_IDS, st.integers(-2, 4), min_size=1),
    min_size=1,
)


@given(TABLES, st.sampled_from("\t,;"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_qrels_round_trip_through_csv_and_write_qrels(
    tmp_path_factory, qrels, delimiter, line_end, quote_all
):
    path = tmp_path_factory.getbasetemp() / "round_trip"
    rows = [(query, *item) for query, grades in qrels.items() for item in grades.items()]
    with open(path, "w", encoding="utf-8", newline="") as file:
        quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
        writer.writerows([("query-id", "corpus-id", "score"), *rows])
    assert read_qrels(path) == qrels
    write_qrels(path, qrels)
    assert read_qrels(path) == pytrec_eval.parse_qrel(path.read_text("utf-8").splitlines()) == qrels


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_write_run_round_trip(path, suffix):
    hits = BM25Ranker().fit(["cat dog", "cat"], ids=["7", "文"]).search(["cat", "dog"])
    expected = {"q1": dict(hits[0]), "q2": dict(hits[1])}
    write_run(path, hits, ["q1", "q2"])
    assert pytrec_eval.parse_run(path.read_text("utf-8").splitlines()) == expected
    write_run(copy := path.with_suffix(suffix), expected)
    assert read_run(copy) == expected


@pytest.mark.parametrize(
    "ranking",
    [
        ["d1", "d2"],
        [("d1", 2), ("d2", 1)],
        [["d2", 1.0], ["d1", 2.0]],
        {"d2": 1, "d1": 2},
        pd.Series({"d2": 1.0, "d1": 2.0}),
        pd.Series(["d1", "d2"]),
    ],
)
def test_write_run_accepts_every_ranking_type(path, ranking):
    write_run(path, [ranking])
    assert list(read_run(path)["0"].items()) == [("d1", 2), ("d2", 1)]


@pytest.mark.parametrize(
    ("name", "run", "message"),
    [
        ("run.zip", {"q": ["d"]}, "plain text"),
        ("run", {"#1": ["d"]}, "cannot start with"),
        ("run", {"q": ["a b"]}, "whitespace"),
        ("run", {1: ["d"], "1": ["d"]}, "distinct id"),
        ("run", [("d1", 0.5), ("d2", 0.25)], "floats"),
    ],
)
def test_write_run_rejects_invalid_input(tmp_path, name, run, message):
    with pytest.raises(ValueError, match=message):
        write_run(tmp_path / name, run)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("write", [write_run, write_qrels])
@pytest.mark.parametrize("name", ["table", "table.gz"])
def test_failed_write_keeps_old_file(tmp_path, monkeypatch, write, name):
    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    (path := tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="whitespace"):
        write(path, [{"d": 1}] * 5000 + [{"a b": 1}])
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write(path, QRELS)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


FRAGMENTS = [
    *b'q 0 1e999 nan " \xff \0 {"_id": "text": } , # qid docno score'.split(),
    *(b" ", b"\t", b"\n", b"[" * 5000, b"9" * 5000, "猫²".encode()),
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map(b"".join))
def test_readers_return_rows_or_name_the_file(tmp_path_factory, content):
    directory = tmp_path_factory.getbasetemp() / "fuzz"
    (directory / "qrels").mkdir(parents=True, exist_ok=True)
    (directory / "qrels" / "test.tsv").write_text("q d 1")
    (directory / "queries.jsonl").write_text('{"_id": "q", "text": "x"}')
    for name in ("corpus.jsonl", "corpus.tsv"):
        (directory / name).write_bytes(content)
    for read, name in (
        (read_qrels, "corpus.tsv"),
        (read_run, "corpus.tsv"),
        (read_qrels, "corpus.jsonl"),
        (lambda path: load_beir(path.parent).ids, "corpus.jsonl"),
    ):
        try:
            is_valid = len(read(directory / name)) > 0
        except ValueError as error:
            is_valid = name in str(error)
        assert is_valid
