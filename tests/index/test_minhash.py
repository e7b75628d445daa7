import numpy as np
import pytest
from scipy import sparse

from sktext.index import minhash
from sktext.index.minhash import MinHashIndex, choose_bands


@pytest.mark.parametrize("threshold", [0.01, 0.3, 0.5, 0.7, 0.8, 0.95, 1])
def test_choose_bands_bounds_miss_probability(threshold):
    n_bands, band_size = choose_bands(threshold)
    assert (1 - threshold**band_size) ** n_bands <= 1e-4


@pytest.mark.parametrize(("max_probability", "low", "high"), [(1e-4, 0, 8), (0.05, 600, 1100)])
def test_miss_rate_at_threshold_follows_formula(monkeypatch, max_probability, low, high):
    """20,000 pairs share 8 of 10 consecutive integers, which weak hashes would correlate."""
    monkeypatch.setattr(minhash, "MAX_MISS_PROBABILITY", max_probability)
    starts = np.arange(20_000).repeat(2) * 10 + np.tile([0, 1], 20_000)
    columns = (starts[:, None] + np.arange(9)).ravel().astype(np.int32)
    sets = sparse.csr_array((np.ones(len(columns)), columns, np.arange(40_001, dtype=np.int32) * 9))
    pairs = MinHashIndex(sets, 0.8).find_pairs()
    assert set(pairs.scores) == {0.8}
    assert low <= 20_000 - len(pairs.scores) <= high
