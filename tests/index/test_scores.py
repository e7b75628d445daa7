from collections import Counter

import numpy as np
import pytest

from sktext.index.scores import SparseScores


@pytest.mark.parametrize("k", [1, 2, 13, 100, 10_000])
@pytest.mark.parametrize("order", ["random", "ascending", "descending"])
@pytest.mark.parametrize("n_values", [1, 3, 10**6])
def test_select_top_k_equals_sorting(k, order, n_values):
    rng, rows = np.random.default_rng(0), []
    for size in (0, 1, 12, 13, 14, 27, 200, 3000):
        scores = rng.integers(n_values, size=size) - 1.0
        scores = (
            scores if order == "random" else np.sort(scores)[:: 1 if order == "ascending" else -1]
        )
        rows.append(SparseScores(np.array([0, size]), rng.permutation(size), scores))
    expected = [np.lexsort((row.indices, -row.scores))[:k] for row in rows]
    top = SparseScores.concatenate(rows).select_top_k(k)
    assert top.row_lengths.tolist() == list(map(len, expected))
    for field in ("indices", "scores"):
        parts = [
            getattr(row, field)[selected] for row, selected in zip(rows, expected, strict=True)
        ]
        np.testing.assert_array_equal(getattr(top, field), np.concatenate(parts))


def test_sum_duplicates_equals_dictionary_sums():
    rng = np.random.default_rng(0)
    rows = [
        SparseScores(np.array([0, n]), rng.integers(40, size=n), rng.random(n))
        for n in rng.integers(60, size=50)
    ]
    expected = []
    for row in rows:
        sums = Counter()
        for index, score in zip(row.indices, row.scores, strict=True):
            sums[index] += score
        expected += sums.items()
    result = SparseScores.concatenate(rows).sum_duplicates()
    assert list(zip(result.indices, result.scores, strict=True)) == expected
