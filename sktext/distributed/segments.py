"""Segments that stay on Dask's workers."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from ..index.documents import DocumentBlock, DocumentTable
from ..index.segments import Segment, SegmentList
from ..text.ids import check_ids, join_ids
from ._graphs import compute, make_constant, make_task, merge_tree, persist

_HASHES_PER_TASK = 2**23


class ShardList(SegmentList):
    """Its `segments` are persisted tasks, which Dask recomputes if their worker is lost."""

    def compact(self) -> Self:
        return self  # a pickle contains only the tasks

    @classmethod
    def from_tasks(cls, tasks: Sequence[Any]) -> Self:
        shards = persist(tasks)
        return cls(shards, compute([make_task(len, shard) for shard in shards]))

    def map_segments(
        self,
        function: Callable[..., Any],
        *shared: Any,
        tasks: Iterable[tuple] | None = None,
        merge: Callable[[Sequence], Any] | None = None,
    ) -> Any:
        nodes = list(map(make_constant, shared))
        tasks = [(i,) for i in range(len(self.segments))] if tasks is None else tasks
        calls = [
            make_task(function, self.segments[i], *nodes, *map(make_constant, rest))
            for i, *rest in tasks
        ]
        return compute(calls) if merge is None else compute([merge_tree(merge, calls)])[0]

    def update_segments(self, function: Callable[..., Any], tasks: Iterable[tuple]) -> Self:
        shards = list(self.segments)
        for i, *arguments in tasks:
            shards[i] = make_task(function, shards[i], *arguments)
        return self.from_tasks(shards)

    def extend(self, other: Self) -> Self:
        return type(self)(self.segments + other.segments, self.sizes + other.sizes)

    def to_local(self) -> SegmentList:
        """Fetch all segments, and merge them as `partial_fit` does."""
        return reduce(SegmentList.extend, (SegmentList([s]) for s in compute(self.segments)))


class ShardedDocumentTable(DocumentTable):
    """Compares ids by their hashes, so that they need not all fit in one process."""

    def check_distinct_ids(self) -> None:
        shards = self.segments.segments
        hashes = [make_task(_hash_ids, shard) for shard in shards]
        n_groups = len(self) // _HASHES_PER_TASK + 1
        tasks = [
            make_task(_find_duplicates, [make_task(_select_group, h, i, n_groups) for h in hashes])
            for i in range(n_groups)
        ]
        duplicates = np.concatenate(compute(tasks))
        if len(duplicates):
            ids = join_ids(self.segments.map_segments(_get_ids_by_hash, duplicates))
            check_ids(ids, len(ids))

    def _check_disjoint(self, other: Self) -> None:
        type(self)(self.segments.extend(other.segments), self.history).check_distinct_ids()


def _get_live_ids(segment: Segment[DocumentBlock]) -> np.ndarray:
    return segment.block.get_ids(segment.get_rows(np.arange(len(segment))))


def _hash_ids(segment: Segment[DocumentBlock]) -> np.ndarray:
    """Return hashes that are equal on every machine, unlike Python's hashes of strings."""
    ids = (
        id_.item() if isinstance(id_, np.generic) else id_
        for id_ in _get_live_ids(segment).tolist()
    )
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, map(repr, ids))), np.uint64)


def _get_ids_by_hash(segment: Segment[DocumentBlock], hashes: np.ndarray) -> np.ndarray:
    return _get_live_ids(segment)[np.isin(_hash_ids(segment), hashes)]


def _select_group(hashes: np.ndarray, group: int, n_groups: int) -> np.ndarray:
    return hashes[hashes % n_groups == group]


def _find_duplicates(parts: Sequence[np.ndarray]) -> np.ndarray:
    hashes = np.sort(np.concatenate(parts))
    return np.unique(hashes[1:][hashes[1:] == hashes[:-1]])[:100]
