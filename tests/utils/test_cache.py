import numpy as np
import pytest

from sktext.utils.cache import CORPUS_CACHE, FIT_CACHE, SIZE_VARIABLE, BoundedCache, clear_caches


def is_cached(cache, name):
    return cache.get_or_compute((name,), lambda: None) is not None


def test_cache_evicts_least_recently_used_bytes(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1")
    clear_caches()
    caches = {"a": FIT_CACHE, "b": CORPUS_CACHE, "c": FIT_CACHE, "d": FIT_CACHE}
    for name in "abac":
        caches[name].get_or_compute((name,), lambda: {"nested": [np.zeros(400_000, np.uint8)]})
    FIT_CACHE.get_or_compute(("d",), lambda: np.zeros(10**6, np.uint8))
    assert 800_000 < FIT_CACHE.n_bytes + CORPUS_CACHE.n_bytes <= 10**6
    assert [is_cached(cache, name) for name, cache in caches.items()] == [1, 0, 1, 0]
    clear_caches()
    assert not is_cached(FIT_CACHE, "a")


def test_cache_copies_memory_mapped_arrays(tmp_path):
    np.save(tmp_path / "array.npy", np.arange(9))
    view = np.asarray(np.load(tmp_path / "array.npy", mmap_mode="r"))[2:]
    (cached,) = BoundedCache(1).get_or_compute(("key",), lambda: (view,))
    assert cached.tolist() == view.tolist()
    assert not np.shares_memory(cached, view)


def test_cache_rejects_invalid_size(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1GB")
    with pytest.raises(ValueError, match="SKTEXT_CACHE_MB must be an integer"):
        BoundedCache(1).get_or_compute(("key",), int)
