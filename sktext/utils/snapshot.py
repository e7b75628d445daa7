"""Atomic updates of an estimator, whose snapshot is its ``__dict__``.

An update runs on a shallow copy under a lock, and then swaps that one reference. It must rebind
attributes and never mutate their values. A reader keeps the ``__dict__`` that it started with.
"""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, cast


class _UpdateLock(dict[int, threading.RLock]):
    """A lock for each process id, because a forked child inherits held locks."""

    def __reduce__(self) -> tuple:
        return type(self), ()


def take_snapshot[T](estimator: T) -> T:
    """Return a view of the current state of `estimator` that later updates do not affect."""
    snapshot = object.__new__(type(estimator))
    snapshot.__dict__ = estimator.__dict__
    return snapshot


def copy_snapshot[T](estimator: T) -> T:
    """Return a shallow copy of the current state of `estimator`."""
    duplicate = object.__new__(type(estimator))
    duplicate.__dict__ = estimator.__dict__.copy()
    return duplicate


def reads_snapshot[Method: Callable[..., Any]](method: Method) -> Method:
    """Run a read-only method on one snapshot. Apply it to properties that read two attributes."""

    @wraps(method)
    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(take_snapshot(self), *args, **kwargs)

    return cast(Method, read)


def updates_atomically[Method: Callable[..., Any]](method: Method) -> Method:
    """Serialize calls of a mutating method, and publish its changes only if it returns."""

    @wraps(method)
    def update(self: Any, *args: Any, **kwargs: Any) -> Any:
        locks = self.__dict__.setdefault("_update_lock", _UpdateLock())
        with locks.setdefault(os.getpid(), threading.RLock()):
            draft = copy_snapshot(self)
            result = method(draft, *args, **kwargs)
            self.__dict__ = draft.__dict__
        return self if result is draft else result

    return cast(Method, update)
