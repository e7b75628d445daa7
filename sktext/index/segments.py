"""Immutable collections of documents that support appending and deletion.

A document's *row* is its number within a block, deleted documents included. Its *index* is its
number among the live documents of the whole collection, as in a fresh fit.
"""

import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, Protocol, Self

import numpy as np

from ..utils.arrays import as_read_only
from ..utils.immutable import Immutable
from ..utils.merging import append_and_merge
from ..utils.records import require_array, require_indices
from .scores import SparseScores


class Block(Protocol):
    """The immutable data of some documents, such as their ids, postings or vectors."""

    def __len__(self) -> int: ...

    @property
    def merge_cost(self) -> int: ...

    @classmethod
    def merge(cls, blocks: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        """Return one block with the given ascending rows of each block."""


class Segment[B: Block](Immutable):
    """A block and the mask of its live rows. Its methods take indices local to the segment."""

    block: B
    live_mask: np.ndarray | None

    def __init__(self, block: B, live_mask: np.ndarray | None = None) -> None:
        self._set(block=block, live_mask=live_mask)

    def __len__(self) -> int:
        return len(self.block) if self.live_mask is None else len(self._live_rows)

    @classmethod
    def merge(cls, segments: Sequence[Self]) -> Self:
        blocks = [segment.block for segment in segments]
        rows = [segment.get_rows(np.arange(len(segment))) for segment in segments]
        return cls(type(blocks[0]).merge(blocks, rows))

    def get_rows(self, indices: Any) -> Any:
        return indices if self.live_mask is None else self._live_rows[indices]

    def get_indices(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.live_mask is None else self._live_rows.searchsorted(rows)

    def get_row_mask(self, mask: np.ndarray | None) -> np.ndarray | None:
        """Convert a mask over indices to a read-only mask over rows. None selects everything."""
        if mask is None:
            return self.live_mask
        if self.live_mask is None:
            return as_read_only(mask)
        row_mask = np.zeros(len(self.block), bool)
        row_mask[self.live_mask] = mask
        return as_read_only(row_mask)

    def delete(self, indices: np.ndarray) -> Self:
        """Mark distinct `indices` as deleted, and compact the block once half of it is."""
        live_mask = (
            np.ones(len(self.block), bool) if self.live_mask is None else self.live_mask.copy()
        )
        live_mask[self.get_rows(indices)] = False
        segment = type(self)(self.block, live_mask)
        return segment if 2 * len(segment) > len(self.block) else segment.compact()

    def compact(self) -> Self:
        """Return a segment whose block contains no data of deleted documents."""
        return self if self.live_mask is None else self.merge([self])

    def __sizeof__(self) -> int:
        """Dask reads this, and then moves tasks to the segment instead of the reverse."""
        buffers: list[pickle.PickleBuffer] = []
        header = pickle.dumps(self, 5, buffer_callback=buffers.append)
        return len(header) + sum(buffer.raw().nbytes for buffer in buffers)

    @cached_property
    def _live_rows(self) -> np.ndarray:
        return np.flatnonzero(self.live_mask)  # type: ignore[arg-type]


class SegmentList[S: Segment](Immutable):
    """Segments in document order. There is always one at least, though it may be empty.

    Only `map_segments`, `update_segments` and `extend` access a segment, so a subclass that
    overrides them can keep the segments on other machines.
    """

    segments: tuple[S, ...]
    sizes: tuple[int, ...]

    def __init__(self, segments: Sequence[S], sizes: Sequence[int] | None = None) -> None:
        sizes = list(map(len, segments)) if sizes is None else sizes
        kept = [i for i, size in enumerate(sizes) if size] or [0]
        self._set(segments=tuple(segments[i] for i in kept), sizes=tuple(sizes[i] for i in kept))

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def starts(self) -> list[int]:
        """The index of the first document of each segment, followed by the total count."""
        return list(accumulate(self.sizes, initial=0))

    def map_segments(
        self,
        function: Callable[..., Any],
        *shared: Any,
        tasks: Iterable[tuple] | None = None,
        merge: Callable[[Sequence], Any] | None = None,
    ) -> Any:
        """Return each ``function(segment, *shared, *arguments)``, or their associative `merge`.

        A task is ``(segment_index, *arguments)``. The default is each segment, with no arguments.
        """
        if tasks is None:
            results = [function(segment, *shared) for segment in self.segments]
        else:
            results = [function(self.segments[i], *shared, *arguments) for i, *arguments in tasks]
        return results if merge is None else merge(results)

    def update_segments(self, function: Callable[..., S], tasks: Iterable[tuple]) -> Self:
        """Replace the segment of each task by ``function(segment, *arguments)``."""
        segments = list(self.segments)
        for i, *arguments in tasks:
            segments[i] = function(segments[i], *arguments)
        return type(self)(segments)

    def extend(self, other: Self) -> Self:
        """Append the documents of `other`, and merge segments of similar size."""
        segments = self.segments
        for segment in filter(len, other.segments):
            segments = append_and_merge(segments, segment, _get_merge_cost, segment.merge)
        return type(self)(segments)

    def delete(self, indices: np.ndarray) -> Self:
        tasks = [(i, local_indices) for i, _, local_indices in self.locate(np.unique(indices))]
        return self.update_segments(_delete, tasks)

    def compact(self) -> Self:
        """Drop the data of deleted documents, which must not reach a file or a pickle."""
        return self.update_segments(Segment.compact, [(i,) for i in range(len(self.segments))])

    def __getstate__(self) -> dict[str, Any]:
        return Immutable.__getstate__(self.compact())

    def locate(self, indices: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Return (segment index, indices into `indices`, local indices) for each segment used."""
        segment_indices = np.searchsorted(self.starts[1:], indices, "right")
        return [
            (i, selected, indices[selected] - start)
            for i, start in enumerate(self.starts[:-1])
            if len(selected := (segment_indices == i).nonzero()[0])
        ]

    def gather(
        self, function: Callable[..., Any], indices: np.ndarray, concatenate: Callable[[list], Any]
    ) -> Any:
        """Return the rows of ``function(segment, local_indices)``, in the order of `indices`."""
        if len(self.segments) == 1 or not len(indices):
            return self.map_segments(function, tasks=[(0, indices)])[0]
        groups = self.locate(indices)
        parts = self.map_segments(function, tasks=[(i, local) for i, _, local in groups])
        return concatenate(parts).take(np.concatenate([group[1] for group in groups]).argsort())


def search_segments(
    segments: SegmentList,
    options: tuple,
    get_queries: Callable[[int], Any],
    k: int,
    mask: np.ndarray | None,
) -> SparseScores:
    """Merge the top `k` rows that ``segment.search(*options, queries, k, row_mask)`` returns."""
    tasks = [
        (i, get_queries(i), None if mask is None else mask[start:stop], start)
        for i, (start, stop) in enumerate(pairwise(segments.starts))
    ]
    merge = partial(SparseScores.merge_top_k, k=k)
    return segments.map_segments(_search_segment, options, k, tasks=tasks, merge=merge)


def _search_segment(
    segment: Any, options: tuple, k: int, queries: Any, mask: np.ndarray | None, start: int
) -> SparseScores:
    k = min(k, len(segment) or 1)
    offsets, rows, scores = segment.search(*options, queries, k, segment.get_row_mask(mask))
    return SparseScores(offsets, segment.get_indices(rows) + start, scores)


def check_live_mask(live_mask: Any, n_rows: int) -> Any:
    """Validate a stored `Segment.live_mask`."""
    if live_mask is not None:
        require_indices(require_array(live_mask, "b1", n_rows).view(np.uint8), "u1", None, stop=2)
    return live_mask


def _get_merge_cost(segment: Segment) -> int:
    return segment.block.merge_cost


def _delete[S: Segment](segment: S, indices: np.ndarray) -> S:
    return segment.delete(indices)
