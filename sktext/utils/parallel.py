"""Running long work in blocks on threads. `KeyboardInterrupt` is handled between blocks."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from .arrays import batch_rows
from .validation import is_integer

_MIN_PARTITION_SIZE = 2**17

_worker = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`. None defers to ``joblib.parallel_config``."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    if not is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None, a number of threads or -1 for all; got {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else effective_n_jobs(n_jobs)


def partition_rows(offsets: np.ndarray, n_jobs: int | None) -> list[tuple[int, int]]:
    """Return one (start, stop) row range for each thread, or fewer if the input is small."""
    if (n_entries := int(offsets[-1])) <= _MIN_PARTITION_SIZE:
        return [(0, len(offsets) - 1)]
    return batch_rows(offsets, max(_MIN_PARTITION_SIZE, n_entries // count_threads(n_jobs) + 1))


def track_progress[T](
    items: Iterable[T], verbose: int, label: str, **options: object
) -> Iterable[T]:
    """Wrap `items` in a progress bar if `verbose` is nonzero."""
    return create_progress_bar(items, desc=label, **options) if verbose else items


def create_progress_bar(*arguments: object, **options: object) -> Any:
    from tqdm.auto import tqdm  # slow to import

    return tqdm(*arguments, **options)


def map_threads[T, R](
    function: Callable[[T], R], items: Sequence[T], n_jobs: int | None
) -> Iterator[R]:
    """Yield the results in order. The pool lasts for one call, so a fork inherits no thread."""
    if len(items) <= 1 or (n_threads := min(count_threads(n_jobs), len(items))) == 1:
        yield from map(function, items)
        return
    canceled = threading.Event()
    initializer = partial(setattr, _worker, "canceled", canceled)
    with ThreadPoolExecutor(n_threads, initializer=initializer) as pool:
        # A short queue bounds the wait after an interrupt or an error.
        queue: deque[Future[R]] = deque()
        try:
            for item in items:
                queue.append(pool.submit(function, item))
                if len(queue) > 3 * n_threads:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
        finally:
            canceled.set()
            pool.shutdown(cancel_futures=True)


def raise_if_canceled() -> None:
    """Abort a long task of `map_threads` whose caller was interrupted."""
    if hasattr(_worker, "canceled") and _worker.canceled.is_set():
        raise CancelledError


def map_blocks[R](
    function: Callable[[int, int], R],
    n_items: int,
    block_size: int,
    n_jobs: int | None = None,
    verbose: int = 0,
    label: str = "",
) -> list[R]:
    """Call ``function(start, stop)`` on consecutive blocks of ``range(n_items)``."""
    if 0 < n_items <= block_size and not verbose:
        return [function(0, n_items)]
    starts = range(0, n_items, block_size)
    results = map_threads(lambda i: function(i, min(i + block_size, n_items)), starts, n_jobs)
    return list(track_progress(results, verbose, label, total=len(starts), unit="block"))
