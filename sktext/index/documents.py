"""The ids and metadata of indexed documents."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from ..text.ids import as_id_array, check_ids, join_ids
from ..utils.arrays import as_read_only
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_type
from .columns import Column
from .conditions import Condition
from .segments import Segment, SegmentList, check_live_mask

ANY_SIZE = 2**62
_CACHED_MASKS = 16


class DocumentBlock(Immutable):
    """The distinct ids of some documents, and their metadata columns."""

    ids: np.ndarray | range
    columns: dict[str, Column]

    def __init__(self, ids: np.ndarray | range, columns: dict[str, Column] | None = None) -> None:
        self._set(ids=ids, columns=columns or {})

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def merge_cost(self) -> int:
        return len(self.ids)

    @classmethod
    def from_ids(cls, ids: Any, n_documents: int, first_id: int) -> Self:
        """Check the user's `ids`, or number the documents from `first_id` if `ids` is None."""
        if ids is None:
            return cls(range(first_id, first_id + n_documents))
        return ids if isinstance(ids, cls) else cls(check_ids(ids, n_documents))

    @classmethod
    def merge(cls, blocks: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        ids = join_ids([block.get_ids(kept) for block, kept in zip(blocks, rows, strict=True)])
        if len(ids) and ids.dtype.kind == "i" and (np.diff(ids) == 1).all():
            ids = range(ids[0], ids[-1] + 1)  # type: ignore[assignment]
        # A block without rows may predate the columns.
        used = [(block, kept) for block, kept in zip(blocks, rows, strict=True) if len(kept)]
        blocks, rows = zip(*used or [(blocks[-1], rows[-1])], strict=True)
        return cls(
            ids,
            {
                name: Column.merge([block.columns[name] for block in blocks], rows)
                for name in blocks[0].columns
            },
        )

    def get_ids(self, rows: np.ndarray) -> np.ndarray:
        return rows + self.ids.start if isinstance(self.ids, range) else self.ids[rows]

    def find_rows(self, ids: np.ndarray) -> np.ndarray:
        """Return the row of each id, or -1."""
        if ids.dtype.kind == "i" and isinstance(self.ids, range):
            return np.where(
                (ids >= self.ids.start) & (ids < self.ids.stop), ids - self.ids.start, -1
            )
        if ids.dtype.kind == "i" and isinstance(self.ids, np.ndarray) and self._is_ascending:
            rows = np.minimum(self.ids.searchsorted(ids), len(self) - 1)
            return np.where(self.ids[rows] == ids, rows, -1)
        return np.array([self._rows_by_id.get(id_, -1) for id_ in ids.tolist()], np.int64)

    def counts_from(self, first_id: int) -> bool:
        """Return whether the ids are the consecutive integers from `first_id`."""
        ends = [first_id, first_id + len(self) - 1]
        return not len(self) or (self._is_ascending and [self.ids[0], self.ids[-1]] == ends)

    @cached_property
    def _is_ascending(self) -> bool:
        if isinstance(ids := self.ids, range):
            return True
        return len(ids) > 0 and ids.dtype.kind == "i" and bool((ids[1:] > ids[:-1]).all())

    @cached_property
    def _rows_by_id(self) -> dict[Any, int]:
        return dict(zip(self.get_ids(np.arange(len(self))).tolist(), range(len(self)), strict=True))


class RowLabels(NamedTuple):
    """Identifies a pandas index. `digest` is None for the default, ``0, 1, 2, ...``."""

    name: str | None
    digest: int | None

    @classmethod
    def from_index(cls, index: Any) -> Self:
        name, labels = None if index.name is None else str(index.name), index.to_numpy()
        if np.array_equal(labels, np.arange(len(labels))):
            return cls(name, None)
        data = (
            labels.astype("<i8").tobytes()
            if labels.dtype.kind in "iu"
            else repr(index.tolist()).encode()
        )
        return cls(name, xxh3_64_intdigest(data))


class History(NamedTuple):
    """What decides the next default id, and whether a mask can be aligned."""

    n_added: int = 0
    has_explicit_ids: bool = False
    # Whether each id equals the number of documents that were added before it.
    has_sequential_ids: bool = True
    # After a deletion, a mask of at most this length could describe an earlier order.
    max_stale_size: int = -1
    # Whether every batch came with a pandas index that equals its ids.
    has_label_ids: bool = False
    # The pandas index of the first batch, if it differs from the ids.
    row_labels: RowLabels | None = None


class DocumentTable(Immutable):
    """Maps between the ids of the live documents and their indices, and stores their metadata."""

    segments: SegmentList[Segment[DocumentBlock]]
    history: History
    column_types: dict[str, str]

    def __init__(
        self, segments: SegmentList, history: History, column_types: dict[str, str] | None = None
    ) -> None:
        self._set(segments=segments, history=history, column_types=column_types or {})

    def __len__(self) -> int:
        return len(self.segments)

    @classmethod
    def from_ids(cls, ids: Any, n_documents: int, first_id: int = 0) -> Self:
        block = DocumentBlock.from_ids(ids, n_documents, first_id)
        history = History(n_documents, ids is not None, ids is None or block.counts_from(first_id))
        return cls(SegmentList([Segment(block)]), history)

    def record_row_labels(self, index: Any) -> Self:
        """Return this table of new documents, which came with the pandas `index`."""
        if self.get_ids(np.arange(len(self))).tolist() == index.tolist():
            history = self.history._replace(has_label_ids=True)
        else:
            history = self.history._replace(row_labels=RowLabels.from_index(index))
        return type(self)(self.segments, history, self.column_types)

    def add_metadata(self, columns: Mapping[str, Any]) -> Self:
        """Return this table of new documents with a column for each item of `columns`."""
        converted = {name: Column.from_values(name, values) for name, values in columns.items()}
        for name, column in converted.items():
            if len(column.values) != len(self):
                raise ValueError(
                    f"The metadata column {name!r} has {len(column.values)} values for {len(self)} "
                    "documents. Give one value for each, or None where it is missing."
                )
        tasks = [
            (i, converted if stop - start == len(self) else _slice_columns(converted, start, stop))
            for i, (start, stop) in enumerate(pairwise(self.segments.starts))
        ]
        types = {name: column.type_name for name, column in converted.items()}
        return type(self)(self.segments.update_segments(_set_columns, tasks), self.history, types)

    def extend(self, other: Self) -> Self:
        """Append documents whose default ids start at ``history.n_added``."""
        old, new = self.history, other.history
        if old.has_explicit_ids and not new.has_explicit_ids:
            raise ValueError("The indexed documents have ids, so give ids for the new ones too.")
        self._check_disjoint(other)
        column_types = self._merge_column_types(other)
        history = History(
            old.n_added + len(other),
            old.has_explicit_ids if old.n_added else new.has_explicit_ids,
            old.has_sequential_ids and new.has_sequential_ids,
            ANY_SIZE if old.n_added > len(self) else len(self),
            old.has_label_ids and new.row_labels is None,
            old.row_labels,
        )
        return type(self)(self.segments.extend(other.segments), history, column_types)

    def delete(self, indices: np.ndarray) -> Self:
        return type(self)(self.segments.delete(indices), self.history, self.column_types)

    def get_ids(self, indices: np.ndarray) -> np.ndarray:
        ids = self.segments.gather(_get_ids, indices, join_ids)
        return ids.astype(object) if len(self.segments.sizes) > 1 and self._has_mixed_ids else ids

    def get_metadata(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: self.segments.gather(partial(_get_values, name), indices, _concatenate_values)
            for name in self.column_types
        }

    def evaluate_filter(self, where: Any) -> np.ndarray:
        """Return the read-only mask of the documents that meet every condition in `where`."""
        if not isinstance(where, Mapping):
            raise ValueError(
                f"where must map columns to conditions, as in {{'year': 2020}}; got {where!r:.60}."
            )
        if unknown := [name for name in where if name not in self.column_types]:
            raise ValueError(
                f"where names the column {unknown[0]!r}, but the metadata columns are "
                f"{list(self.column_types)}. Pass that column to fit as metadata."
            )
        return self._evaluate_conditions(
            tuple(Condition.parse(name, self.column_types[name], where[name]) for name in where)
        )

    def find_indices(self, ids: np.ndarray) -> np.ndarray:
        """Return the index of each id, or -1."""
        indices = np.full(len(ids), -1)
        results = self.segments.map_segments(_find_ids, ids)
        for (found, local_indices), start in zip(results, self.segments.starts, strict=False):
            indices[found] = start + local_indices
        return indices

    def resolve_ids(self, ids: Any, parameter: str) -> np.ndarray:
        """Return the index of each id in the argument `parameter`, which must all be indexed."""
        ids = as_id_array(ids)
        if len(ids) == len(self) > 2 and set(ids.tolist()) <= {0, 1}:
            raise ValueError(
                f"{parameter} contains a 0 or 1 for each document, which would be read as ids. A "
                "mask must be boolean: use .astype(bool), or pass ranker.ids_[mask]."
            )
        if ((indices := self.find_indices(ids)) < 0).any():
            examples = self.get_ids(np.arange(min(len(self), 3))).tolist()
            raise ValueError(
                f"{parameter} contains {ids[indices < 0].tolist()[0]!r}, which is the id of no "
                f"indexed document. Check its value and type: the first ids are {examples}."
            )
        return indices

    def to_record(self) -> Fields:
        segments = [
            {
                "ids": segment.block.ids,
                "columns": {name: c._asdict() for name, c in segment.block.columns.items()},
            }
            for segment in self.segments.compact().segments
        ]
        history = self.history._asdict() | {"row_labels": tuple(self.history.row_labels or ())}
        return {"segments": segments, "column_types": self.column_types, **history}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        segments, column_types = [], fields.pop("column_types", {})
        for stored in fields.pop("segments"):
            ids = stored["ids"]
            require(
                ids.step == 1 if isinstance(ids, range) else require_type(ids, np.ndarray).ndim == 1
            )
            columns = {
                name: Column.from_fields(stored["columns"][name], len(ids)) for name in column_types
            }
            live_mask = check_live_mask(stored.get("live_mask"), len(ids))
            segments.append(Segment(DocumentBlock(ids, columns), live_mask))
        row_labels = RowLabels(*labels) if (labels := fields.pop("row_labels", ())) else None
        return cls(SegmentList(segments), History(**fields, row_labels=row_labels), column_types)

    def _merge_column_types(self, other: Self) -> dict[str, str]:
        old, new = self.column_types, other.column_types
        if different := sorted(old.keys() ^ new.keys()):
            raise ValueError(
                f"metadata {'has the unknown' if different[0] in new else 'lacks the'} column "
                f"{different[0]!r}. Pass the columns of the first batch, {list(old)}, with None "
                "for missing values."
            )
        for name in old:
            if len({old[name], new[name]} - {"null"}) > 1:
                raise ValueError(
                    f"The metadata column {name!r} has the type {old[name]}, but the new values "
                    f"have the type {new[name]}. Convert them."
                )
        return {name: new[name] if old[name] == "null" else old[name] for name in old}

    @cached_property
    def _evaluate_conditions(self) -> Callable[[tuple], np.ndarray]:
        # Services repeat their filters, and a mask costs more than a search.
        return lru_cache(_CACHED_MASKS)(partial(_evaluate_table, self.segments))

    def _check_disjoint(self, other: Self) -> None:
        new_ids = other.get_ids(np.arange(len(other)))
        if len(duplicates := new_ids[self.find_indices(new_ids) >= 0]):
            raise ValueError(
                f"The id {duplicates.tolist()[0]!r} is already in the index. To replace that "
                "document, use upsert, or remove it first."
            )

    @cached_property
    def _has_mixed_ids(self) -> bool:
        return join_ids(self.segments.map_segments(_get_ids, np.zeros(1, np.int64))).dtype == object


def _get_ids(segment: Segment[DocumentBlock], indices: np.ndarray) -> np.ndarray:
    return segment.block.get_ids(segment.get_rows(indices))


def _find_ids(segment: Segment[DocumentBlock], ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `ids` are live in `segment`, and their local indices."""
    rows = segment.block.find_rows(ids)
    is_live = rows >= 0 if segment.live_mask is None else (rows >= 0) & segment.live_mask[rows]
    return is_live.nonzero()[0], segment.get_indices(rows[is_live])


def _slice_columns(columns: dict[str, Column], start: int, stop: int) -> dict[str, Column]:
    return {name: Column.merge([c], [np.arange(start, stop)]) for name, c in columns.items()}


def _set_columns(segment: Segment[DocumentBlock], columns: dict[str, Column]) -> Segment:
    return Segment(DocumentBlock(segment.block.ids, columns))


def _get_values(name: str, segment: Segment[DocumentBlock], indices: np.ndarray) -> np.ndarray:
    return segment.block.columns[name].take(segment.get_rows(indices))


def _concatenate_values(parts: list[np.ndarray]) -> np.ndarray:
    has_objects = any(part.dtype == object for part in parts)
    return np.concatenate([part.astype(object) for part in parts] if has_objects else parts)


def _evaluate_table(segments: SegmentList, conditions: tuple[Condition, ...]) -> np.ndarray:
    return as_read_only(segments.map_segments(_evaluate_segment, conditions, merge=np.concatenate))


def _evaluate_segment(
    segment: Segment[DocumentBlock], conditions: tuple[Condition, ...]
) -> np.ndarray:
    mask = np.ones(len(segment.block), bool)
    for condition in conditions:
        mask &= condition.evaluate(segment.block.columns[condition.column_name])
    return mask if segment.live_mask is None else mask[segment.live_mask]
