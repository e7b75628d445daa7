"""A filter never returns an excluded document."""

import numpy as np
import pandas as pd
import pytest

from sktext import BM25Ranker, load, save

FRAME = pd.DataFrame({"id": list("abcd"), "tenant": list("ABAB"), "text": ["report"] * 4})


def search_ids(ranker, within):
    return sorted(ranker.search("report", within=within).ids.tolist())


@pytest.fixture
def replaced_ranker():
    """Document "a" has moved from the first index to the last."""
    ranker = BM25Ranker().fit(FRAME.text, ids=FRAME.id)
    return ranker.remove(["a"]).partial_fit(["report"], ids=["a"])


@pytest.mark.parametrize("convert", [pd.Series, np.array, list])
def test_positional_mask_raises_after_replacement(replaced_ranker, convert, tmp_path):
    save(replaced_ranker, tmp_path / "index")
    for ranker in (replaced_ranker, load(tmp_path / "index")):
        with pytest.raises(ValueError, match="Pass the ids"):
            search_ids(ranker, convert(FRAME.tenant == "A"))


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 0, 2, 1]])
def test_labeled_mask_is_aligned_by_id(replaced_ranker, order):
    mask = FRAME.set_index("id").iloc[order].tenant == "A"
    assert search_ids(replaced_ranker, mask) == ["a", "c"]
    assert search_ids(replaced_ranker.remove(["c"]), mask) == ["a"]


@pytest.mark.parametrize("ids", [None, FRAME.id, [3, 2, 1, 0]])
def test_mask_in_fit_order_is_positional(ids):
    ranker = BM25Ranker().fit(FRAME.text, ids=ids)
    assert ranker.search("report", within=FRAME.tenant == "A").indices.tolist() == [0, 2]


@pytest.mark.parametrize("ids", [None, FRAME.id])
def test_mask_of_sorted_frame_raises_without_id_labels(ids):
    with pytest.raises(ValueError, match=r"[Pp]ass (the )?ids"):
        search_ids(
            BM25Ranker().fit(list(FRAME.text), ids=ids), FRAME.sort_values("tenant").tenant == "A"
        )


def test_mask_of_sorted_frame_is_aligned_when_index_is_ids():
    ranker = BM25Ranker().fit(FRAME.text, ids=FRAME.index)
    assert search_ids(ranker, FRAME.sort_values("tenant").tenant == "A") == [0, 2]


def test_mask_of_current_length_is_accepted_after_removal_only():
    ranker = BM25Ranker().fit(FRAME.text).remove([0])
    for mask in ([False, True, False], FRAME.tenant == "A", FRAME.drop(0).tenant == "A"):
        assert search_ids(ranker, mask) == [2]


def test_mask_of_an_earlier_length_raises():
    ranker = BM25Ranker().fit(FRAME.text).partial_fit(["report"]).remove([0])
    with pytest.raises(ValueError, match="Pass the ids"):
        search_ids(ranker, [True, False, True, False])


def test_row_numbers_are_not_taken_for_other_integer_ids():
    ranker = BM25Ranker().fit(FRAME.text, ids=[1, 2, 3, 4]).remove([4])
    with pytest.raises(ValueError, match="Pass the ids"):
        search_ids(ranker, FRAME.tenant == "A")


@pytest.mark.parametrize("labels", ["abc", "abcdd"])
def test_labeled_mask_needs_each_id_once(replaced_ranker, labels):
    with pytest.raises(ValueError, match="does not for 'd'"):
        search_ids(replaced_ranker, pd.Series(True, index=list(labels)))


@pytest.mark.parametrize(
    "ids", [None, FRAME.id, pd.Series([3, 2, 1, 0])], ids=["default", "str", "int"]
)
@pytest.mark.parametrize("rows", [[1, 2, 3], [2, 0, 3, 1]], ids=["filtered", "sorted"])
def test_mask_of_fitted_frame_is_positional(ids, rows, tmp_path):
    frame = FRAME.iloc[rows]
    save(
        BM25Ranker().fit(frame.text, ids=None if ids is None else ids.iloc[rows]),
        tmp_path / "index",
    )
    ranking = load(tmp_path / "index").search("report", within=frame.tenant == "A")
    assert ranking.indices.tolist() == np.flatnonzero(frame.tenant == "A").tolist()


@pytest.mark.parametrize("convert", [list, lambda column: column])
def test_row_labels_that_coincide_with_integer_ids_are_not_trusted(convert):
    frame = FRAME.assign(id=[3, 2, 1, 0])
    ranker = BM25Ranker().fit(convert(frame.text), ids=convert(frame.id))
    reordered = frame.sort_values("tenant")
    with pytest.raises(ValueError, match="either ids or row labels"):
        search_ids(ranker, reordered.tenant == "A")
    assert search_ids(ranker, reordered.set_index("id").tenant == "A") == [1, 3]
