"""Reading a stream of rows on any number of threads."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ..utils.parallel import count_threads, create_progress_bar, map_threads
from .rows import Decoder, estimate_size, is_single_chunk, read_chunks

_PARTITION_SIZE = 2**25  # characters that a thread reads before the vocabularies are merged
_MIN_PARTITION_SIZE = 2**18


def read_partitions[Part](
    X: Any,
    decode: Decoder,
    read: Callable[[Iterable[list]], Part],
    concatenate: Callable[[Iterable[Part]], Part],
    n_jobs: int | None,
    verbose: int,
) -> Part:
    """Call `read` on the chunks of consecutive partitions of `X`, and concatenate the results."""
    if n_jobs is not None:
        n_jobs = count_threads(n_jobs)
    if not verbose and is_single_chunk(X):
        return read([X])
    if (n_threads := count_threads(n_jobs)) == 1:
        return read(_track_chunks(read_chunks(X, decode), verbose))
    rounds = partition_texts(X, decode, n_threads, _PARTITION_SIZE, verbose)
    return concatenate(chain.from_iterable(map_threads(read, r, n_threads) for r in rounds))


def partition_texts(
    X: Any, decode: Decoder, n_threads: int, max_size: int, verbose: int = 0
) -> Iterable[list]:
    """Return rounds of similar partitions, each with the chunks of at most about `max_size`."""
    if type(X) is list and X and not verbose:
        return [_partition_list(X, decode, n_threads, max_size)]
    return _partition_stream(_track_chunks(read_chunks(X, decode), verbose), n_threads, max_size)


def batch_chunks(
    chunks: Iterable[list], n_jobs: int | None, verbose: int
) -> Iterator[tuple[list, Iterator]]:
    """Yield each batch's first chunk and its lazy rows, which must be consumed before the next."""
    chunks = _track_chunks(chunks, verbose)

    def iterate_batch(chunk: list | None) -> Iterator[list]:
        capacity = count_threads(n_jobs) * _PARTITION_SIZE
        while chunk:
            yield chunk
            capacity -= estimate_size(chunk) + len(chunk)
            chunk = next(chunks, None) if capacity > 0 else None

    return ((head, chain.from_iterable(iterate_batch(head))) for head in chunks)


def _partition_list(
    X: list, decode: Decoder, n_threads: int, max_size: int
) -> list[Iterator[list]]:
    """Return lazy partitions, so that each thread also copies and validates its own rows."""

    def iterate_rows(start: int, stop: int) -> Iterator:
        return chain.from_iterable(X[i : min(i + 1024, stop)] for i in range(start, stop, 1024))

    size = estimate_size(X) + len(X)
    n_rounds = size // (n_threads * max_size) + 1
    n_partitions = min(size // _MIN_PARTITION_SIZE + 1, n_threads * n_rounds)
    bounds = sorted({len(X) * i // n_partitions for i in range(n_partitions + 1)})
    return [read_chunks(iterate_rows(*rows), decode, rows[0]) for rows in pairwise(bounds)]


def _partition_stream(
    chunks: Iterable[list], n_threads: int, max_size: int
) -> Iterator[list[list[list]]]:
    """Yield up to `n_threads` partitions at a time, which bounds the text in memory."""
    pending: list[list] = []
    cumulative_sizes: list[int] = []
    total = 0

    def split_pending(n_partitions: int) -> list[list[list]]:
        bounds = np.array(cumulative_sizes).searchsorted(
            np.linspace(0, total, n_partitions + 1), "right"
        )
        return [pending[start:stop] for start, stop in pairwise(bounds) if start < stop]

    for chunk in chunks:
        pending.append(chunk)
        total += estimate_size(chunk) + len(chunk)
        cumulative_sizes.append(total)
        if total >= n_threads * max_size:
            yield split_pending(n_threads)
            pending, cumulative_sizes, total = [], [], 0
    if pending:
        yield split_pending(min(n_threads, total // _MIN_PARTITION_SIZE + 1))


def _track_chunks(chunks: Iterable[list], verbose: int) -> Iterator[list]:
    if not verbose:
        yield from chunks
        return
    with create_progress_bar(desc="Tokenizing", unit=" texts") as progress_bar:
        for chunk in chunks:
            yield chunk
            progress_bar.update(len(chunk))
