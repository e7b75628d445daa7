import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from sktext.index import join
from sktext.index.join import JoinIndex


def make_vectors(n_rows, seed, is_signed=False):
    rng = np.random.default_rng(seed)
    values = rng.choice([-1, 1, 2] if is_signed else [1, 2, 3], (n_rows, 30))
    return sparse.csr_array(normalize(values * (rng.random((n_rows, 30)) < 0.7 / np.arange(1, 31))))


@pytest.mark.parametrize("min_score", [-0.31, 0.0, 0.31, 0.61, 0.81, 0.999])
@pytest.mark.parametrize("is_signed", [False, True])
def test_search_equals_exhaustive_product(monkeypatch, min_score, is_signed):
    monkeypatch.setattr(join, "_QUERIES_PER_BLOCK", 32)
    monkeypatch.setattr(join, "_MATCHES_PER_CALL", 50)
    rng, documents = np.random.default_rng(0), make_vectors(300, 1, is_signed)
    norms = rng.choice([1, 1, 0.9], (100, 1))
    queries = (make_vectors(100, 2, is_signed) * norms).tocsr()
    index, products = JoinIndex(documents.tocsc()), (queries @ documents.T).toarray()
    for mask in (None, rng.random(300) < 0.5):
        hits = index.search(queries, min_score, mask, n_jobs=2)
        expected = products * (products >= min_score) * (True if mask is None else mask)
        assert expected.any()
        np.testing.assert_allclose(hits.to_scipy(300).toarray(), expected, atol=1e-12)
        order = np.lexsort((hits.indices, -hits.scores, hits.row_indices))
        np.testing.assert_array_equal(order, np.arange(len(order)))


def test_search_finds_identical_rows_at_threshold_one():
    vectors = sparse.csr_array(normalize(np.random.default_rng(0).random((200, 9))))
    assert JoinIndex(vectors).search(vectors, 1).indices.tolist() == list(range(200))


def test_search_accepts_empty_input():
    vectors = make_vectors(3, 0)
    assert JoinIndex(vectors[:0]).search(vectors, 0.5).offsets.tolist() == [0] * 4
    assert JoinIndex(vectors).search(vectors[:0], 0.5).offsets.tolist() == [0]
    with pytest.raises(ValueError, match="30 columns"):
        JoinIndex(vectors).search(vectors[:, :5], 0.5)
