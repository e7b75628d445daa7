import numpy as np
import pytest

from sktext.index import dense as dense_search
from sktext.index import quantization
from sktext.index.cosine import DenseVectors
from sktext.rankers.unit_vectors import as_unit_rows
from sktext.utils.arrays import as_read_only

DISTRIBUTIONS = {
    "spread": lambda rng, x: x,
    "shared mean": lambda rng, x: x + 20,
    "tight clusters": lambda rng, x: x[rng.integers(0, 3, len(x))] + 1e-4 * x,
    "duplicates": lambda rng, x: x[rng.integers(0, 20, len(x))],
    "mostly zero": lambda rng, x: x * (rng.random(x.shape) < 0.05),
    "heavy tails": lambda rng, x: x**7,
    "sorted": lambda rng, x: x + np.linspace(-9, 9, len(x))[:, None],
    "opposed": lambda rng, x: abs(x) * np.where(np.arange(len(x)) < len(x) - 13, -1, 1)[:, None],
}


def make_vectors(shape, n_features, dtype):
    """Return documents, and 13 queries."""
    rng = np.random.default_rng(n_features)
    rows = DISTRIBUTIONS[shape](rng, rng.normal(size=(1514, n_features))).astype(dtype)
    rows[[5, -1]] = 0
    return map(as_read_only, np.split(as_unit_rows(rows, len(rows)), [-13]))


@pytest.mark.parametrize("shape", DISTRIBUTIONS)
@pytest.mark.parametrize(("n_features", "dtype"), [(1, "f4"), (7, "f8"), (300, "f4")])
@pytest.mark.parametrize("is_quantized", [True, False])
def test_search_equals_full_sort(monkeypatch, shape, n_features, dtype, is_quantized):
    monkeypatch.setattr(dense_search, "_TILE_SIZE", 2000)
    monkeypatch.setattr(quantization.kernels, "HAS_AVX2", is_quantized)
    vectors, queries = make_vectors(shape, n_features, dtype)
    index, exact = DenseVectors(vectors), (queries.astype(float) @ vectors.T).clip(-1, 1)
    for k, stride in ((1, 1), (10, 1), (10, 3), (200, 1), (200, 50), (1501, 1)):
        mask = np.arange(len(vectors)) % stride == 0
        hits = index.search(queries, slice(0, 13), k, as_read_only(mask) if stride > 1 else None)
        for query, row in enumerate(exact):
            indices, scores = (values[hits.row_indices == query] for values in hits[1:])
            np.testing.assert_allclose(scores, -np.sort(-row[mask & (row != 0)])[:k], atol=1e-13)
            np.testing.assert_allclose(scores, row[indices], atol=1e-13)
            assert mask[indices].all()
            assert (np.diff(indices)[np.diff(scores) == 0] > 0).all()
        single = index.search(queries, slice(3, 4), k, as_read_only(mask))
        np.testing.assert_array_equal(single.indices, hits.indices[hits.row_indices == 3])


@pytest.mark.parametrize("shape", DISTRIBUTIONS)
@pytest.mark.parametrize("n_features", [1, 2, 33, 1000])
def test_quantized_bounds_enclose_every_product(shape, n_features):
    vectors, queries = make_vectors(shape, n_features, "f4")
    queries = np.vstack([queries, vectors[:4]]).astype(float)
    quantized = quantization.ScalarQuantizedVectors(
        vectors, dense_search.DenseSearch(vectors).margin
    )
    bounds = np.hstack([tile.copy() for tile in quantized.iter_bounds(queries, 2000)])[
        :, : len(vectors)
    ]
    excess = bounds + quantized.compute_shifts(queries)[:, None] - queries @ vectors.T
    assert (excess > 0).all()
    assert (excess <= quantized.error_bounds[: len(vectors)]).all()
