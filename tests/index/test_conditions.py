"""Each type of metadata column, and the conditions on it."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sktext import BM25Ranker, load, save

COLUMNS = {
    "tenant": ["a", "b", None, "猫"],
    "count": [2**60 + 1, 2**60, None, -1],
    "price": [0.5, None, 2.0, 3.5],
    "is_public": [True, False, True, None],
    "created": [datetime(2020, 1, 1), None, datetime(2021, 6, 1, 12), datetime(2019, 1, 1)],
    "tags": [["x", "y"], [], None, ["y"]],
}
CASES = [
    ({}, [0, 1, 2, 3]),
    ({"tenant": "a"}, [0]),
    ({"tenant": "absent"}, []),
    ({"tenant": []}, []),
    ({"tenant": None}, [2]),
    ({"tenant": {"猫", None}}, [2, 3]),
    ({"tenant": slice("b", None)}, [1, 3]),
    ({"count": 2**60}, [1]),
    ({"count": slice(None, 1)}, [3]),
    ({"price": slice(0.5, 3.5)}, [0, 2]),
    ({"price": np.array([2, 3])}, [2]),
    ({"is_public": False}, [1]),
    ({"created": slice("2020-01-01", None)}, [0, 2]),
    ({"created": date(2019, 1, 1)}, [3]),
    ({"created": datetime(2021, 6, 1, 20, tzinfo=timezone(timedelta(hours=8)))}, [2]),
    ({"created": pd.Timestamp(2020, 1, 1, tz=UTC)}, [0]),
    ({"tags": "y"}, [0, 3]),
    ({"tags": ["x", "z"], "is_public": True}, [0]),
]


def fit_ranker(metadata):
    return BM25Ranker().fit(["report"] * 4, metadata=metadata)


def fit_in_batches(_):
    ranker = BM25Ranker()
    for i in (2, 1, 0, 3):  # some columns start with a missing value only
        ranker.upsert(["report"], ids=[i], metadata={k: v[i : i + 1] for k, v in COLUMNS.items()})
    return ranker


@pytest.mark.parametrize(
    "fit",
    [
        fit_ranker,
        fit_in_batches,
        lambda columns: fit_ranker(pl.DataFrame(columns)),
        lambda columns: fit_ranker(pa.table(columns)),
        lambda columns: fit_ranker(pd.DataFrame(columns | {"count": pd.array(columns["count"])})),
    ],
    ids=["dict", "batches", "polars", "arrow", "pandas"],
)
def test_where_selects_expected_documents(fit, tmp_path):
    save(fit(COLUMNS), tmp_path / "index")
    ranker = load(tmp_path / "index")
    for where, expected in CASES:
        assert sorted(ranker.search("report", where=where).ids) == expected, where
    ranking = ranker.search("report")
    order = ranking.ids.argsort()
    assert {name: values[order].tolist() for name, values in ranking.metadata.items()} == COLUMNS


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"tenat": "a"}, "column 'tenat', but the metadata columns are"),
        ({"tenant": 1}, "string column 'tenant' with 1"),
        ({"price": "2"}, "number column 'price' with '2'"),
        ({"price": {"$gt": 2}}, "a slice for a range"),
        ({"is_public": 1}, "boolean column"),
        ({"created": "last week"}, "datetime column"),
        ({"price": slice(0, 4, 2)}, "has no step"),
        ({"price": slice(None, np.nan)}, "no NaN"),
        ({"created": slice(pd.NaT, None)}, "no NaN"),
        ("tenant == 'a'", "must map columns"),
    ],
)
def test_where_rejects_invalid_conditions(where, message):
    with pytest.raises(ValueError, match=message):
        fit_ranker(COLUMNS).search("report", where=where)


def test_where_and_within_intersect():
    ranking = fit_ranker(COLUMNS).search("report", where={"is_public": True}, within=[1, 2])
    assert ranking.ids.tolist() == [2]


def test_fit_rejects_metadata_in_another_order():
    frame = pd.DataFrame({"text": ["a", "b"], "tenant": ["y", "x"]})
    with pytest.raises(ValueError, match="another order"):
        BM25Ranker().fit(frame.text, metadata=frame.sort_values("tenant"))
    with pytest.raises(ValueError, match="metadata has the pandas index of ids"):
        BM25Ranker().fit(["a", "b"], ids=frame.text, metadata=frame[::-1])
    with pytest.raises(ValueError, match="ids has the pandas index of X"):
        BM25Ranker(fields=["text"]).fit({"text": frame.text}, ids=frame.text[::-1])


def test_numbers_keep_their_precision():
    ranker = fit_ranker({"user": [2**60 + 1, 2**60 + 2, 3, 5], "share": np.float32([0.1, 1, 1, 1])})
    ranker.partial_fit(["report"] * 2, metadata={"user": np.array([7, np.nan]), "share": [1, 1]})
    for where in ({"user": 2**60 + 1}, {"share": 0.1}):
        assert ranker.search("report", where=where).ids.tolist() == [0]


def test_save_omits_metadata_of_removed_documents(tmp_path):
    save(fit_ranker({"note": ["confidential", "b", "c", "d"]}).remove([0]), tmp_path / "index")
    assert b"confidential" not in (tmp_path / "index").read_bytes()
    assert load(tmp_path / "index").search("report").metadata["note"].tolist() == ["b", "c", "d"]


def test_metadata_is_copied_and_escaped():
    years = np.array([1, 2, 3, 4])
    ranker = fit_ranker({"year": years, "<i>": ["<script>"] * 4})
    years[:] = 0
    assert len(ranking := ranker.search("report", where={"year": 2})) == 1
    assert "<script>" not in ranking._repr_html_()
    assert "<i>" not in ranking._repr_html_()
