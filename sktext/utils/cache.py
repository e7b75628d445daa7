"""The per-process caches that let the fits of a search share their work.

Keys are digests of content, so a mutated input is a different key, and a copy that a joblib worker
receives is the same key. A value depends only on its key, and is never mutated.
"""

import os
import pickle
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

SIZE_VARIABLE = "SKTEXT_CACHE_MB"

_DEFAULT_MEGABYTES = "256"
_ENTRY_BYTES = 512  # the bookkeeping


class _Entry(NamedTuple):
    value: Any
    n_bytes: int
    last_use: int


class BoundedCache:
    """A thread-safe LRU cache, whose keys are tuples.

    All caches together have the size in `SIZE_VARIABLE`, of which this one may use a `fraction`.
    A value is measured when it is added. Search structures that it builds later are not counted.
    """

    def __init__(self, fraction: float = 1, max_entries: int = 2**12) -> None:
        self._fraction, self._max_entries, self.n_bytes = fraction, max_entries, 0
        self._entries: OrderedDict[tuple, _Entry] = OrderedDict()
        self._discarded: list[bytes] = []

    @property
    def capacity(self) -> int:
        """The maximum of `n_bytes`."""
        return int(_read_total_capacity() * self._fraction)

    def get_or_compute[T](self, key: tuple, compute: Callable[[], T]) -> T:
        """Return the value of `key`. Threads that miss at the same time each call `compute`."""
        with _lock:
            if (entry := self._entries.pop(key, None)) is not None:
                self._entries[key] = _Entry(entry.value, entry.n_bytes, next(_clock))
                return entry.value
        value, capacity = compute(), self.capacity
        n_bytes, is_mapped = _measure_value((key, value))
        if n_bytes > capacity:
            return value
        if is_mapped:  # joblib waits for its temporary files to be released
            try:
                value = pickle.loads(pickle.dumps(value))
            except pickle.PicklingError, AttributeError, TypeError:
                return value
        with _lock:
            self._remove_key(key)
            self._entries[key] = _Entry(value, n_bytes, next(_clock))
            self.n_bytes += n_bytes
            while self.n_bytes > capacity or len(self._entries) > self._max_entries:
                self._remove_key(next(iter(self._entries)))
            _enforce_total_capacity()
        return value

    def discard_group(self, group: bytes) -> None:
        """Remove the keys that start with `group`. A finalizer may call this under the lock."""
        self._discarded.append(group)
        if _lock.acquire(blocking=False):
            try:
                self._remove_discarded()
            finally:
                _lock.release()

    def _remove_key(self, key: tuple) -> None:
        if (entry := self._entries.pop(key, None)) is not None:
            self.n_bytes -= entry.n_bytes

    def _remove_discarded(self) -> None:
        while self._discarded:
            group = self._discarded.pop()
            for key in [key for key in self._entries if key[0] == group]:
                self._remove_key(key)


# Tokenized documents, and the counts, postings and word vectors that are derived from them.
CORPUS_CACHE = BoundedCache()
# Fitted estimators that the candidates of a search share, such as the members of an ensemble.
# There are few, because each ranker adds search structures when it is used.
FIT_CACHE = BoundedCache(max_entries=12)
# The fitted ranker of the current candidate, whose folds are consecutive.
CANDIDATE_CACHE = BoundedCache(max_entries=1)
# Tokenized queries. It is small, because a service never repeats most of them.
QUERY_CACHE = BoundedCache(1 / 16, max_entries=256)

_CACHES = (CORPUS_CACHE, FIT_CACHE, CANDIDATE_CACHE, QUERY_CACHE)
_lock, _clock = threading.Lock(), count()
_active_cache: ContextVar[BoundedCache | None] = ContextVar("active_cache", default=None)


@contextmanager
def cache_texts(cache: BoundedCache) -> Iterator[None]:
    """Keep the tokens of raw texts in `cache`. Also a decorator, for estimators that are tuned."""
    token = _active_cache.set(cache)
    try:
        yield
    finally:
        _active_cache.reset(token)


def get_active_cache() -> BoundedCache | None:
    """Return the cache of the enclosing `cache_texts`, if any."""
    return _active_cache.get()


def clear_caches() -> None:
    """Release the tokens, counts, indexes and fitted estimators that searches have cached.

    Each process caches up to ``SKTEXT_CACHE_MB`` megabytes of them, by default 256.
    """
    with _lock:
        for cache in _CACHES:
            cache._entries, cache.n_bytes = OrderedDict(), 0


def _read_total_capacity() -> int:
    value = os.environ.get(SIZE_VARIABLE) or _DEFAULT_MEGABYTES
    if not value.isdecimal():
        raise ValueError(
            f"{SIZE_VARIABLE} must be an integer number of megabytes, or 0 to disable caching; "
            f"got {value!r}."
        )
    return int(value) * 10**6


def _enforce_total_capacity() -> None:
    """Remove the least recently used entries of all caches. The caller holds the lock."""
    capacity = _read_total_capacity()
    CORPUS_CACHE._remove_discarded()
    while sum(cache.n_bytes for cache in _CACHES) > capacity:
        oldest = ((*next(iter(c._entries.items())), c) for c in _CACHES if c._entries)
        key, _, cache = min(oldest, key=lambda item: item[1].last_use)
        cache._remove_key(key)


def _reset_after_fork() -> None:
    """Another thread of the parent may have held the lock in the middle of an update."""
    global _lock
    _lock = threading.Lock()
    clear_caches()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def _measure_value(root: Any) -> tuple[int, bool]:
    """Return the bytes that `root` references, and whether any of them are a `np.memmap`."""
    pending, visited, n_bytes, is_mapped = [root], set(), _ENTRY_BYTES, False
    while pending:
        if id(value := pending.pop()) in visited:
            continue
        visited.add(id(value))
        if isinstance(value, np.ndarray):
            n_bytes += value.nbytes
            while isinstance(value, np.ndarray):
                is_mapped, value = is_mapped or isinstance(value, np.memmap), value.base
            continue
        n_bytes += sys.getsizeof(value) if type(value).__module__ == "builtins" else 0
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, tuple | list | set | frozenset):
            if set(map(type, value)) == {str}:
                n_bytes += sum(map(sys.getsizeof, value))
            else:
                pending += value
        elif type(value).__module__.startswith(("sktext.", "sklearn.", "scipy.sparse")):
            pending += _list_attributes(value)
    return n_bytes, is_mapped


def _list_attributes(value: Any) -> list:
    """Return the values of the attributes, without the lookup tables that are built on use."""
    return [
        item
        for name, item in getattr(value, "__dict__", {}).copy().items()
        if type(item) is not dict or not isinstance(getattr(type(value), name, 0), cached_property)
    ]
