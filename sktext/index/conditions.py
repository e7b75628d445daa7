"""The conditions of the argument `where`, evaluated on one metadata column."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ..text.rows import is_missing
from ..text.vocabulary import Vocabulary
from .columns import Column, get_type_name, to_microseconds


class Condition(NamedTuple):
    """A set of accepted `values` or, if that is None, the range from `start` to before `stop`."""

    column_name: str
    values: frozenset | None
    start: Any = None
    stop: Any = None

    @classmethod
    def parse(cls, name: str, type_name: str, condition: Any) -> Self:
        """Check a value, a collection of values or a slice against the type of the column."""

        def convert(value: Any) -> Any:
            if is_missing(value):
                return None
            try:
                if type_name == "datetime" and get_type_name(value) in ("string", "datetime"):
                    return to_microseconds(value)
            except ValueError:
                pass
            expected = (
                ("string", "number", "boolean") if type_name in ("JSON", "null") else [type_name]
            )
            if get_type_name(value) not in expected:
                raise ValueError(
                    f"where compares the {type_name} column {name!r} with {value!r:.60}. Pass a "
                    f"value of that type, a list of them, or a slice for a range."
                )
            return value

        if isinstance(condition, slice):
            bounds = (condition.start, condition.stop)
            has_missing_bound = any(b is not None and (is_missing(b) or b != b) for b in bounds)
            if has_missing_bound or condition.step is not None or type_name == "JSON":
                raise ValueError(
                    f"where has {condition} for the {type_name} column {name!r}. A range has no "
                    "step and no NaN, and applies to numbers, dates and strings."
                )
            return cls(name, None, convert(condition.start), convert(condition.stop))
        is_collection = isinstance(condition, Iterable) and not isinstance(
            condition, str | bytes | Mapping
        )
        return cls(name, frozenset(map(convert, condition if is_collection else [condition])))

    def evaluate(self, column: Column) -> np.ndarray:
        """Return the mask of matching rows. A missing value matches only None."""
        if column.type_name == "null" or (column.strings is not None and not len(column.strings)):
            mask = np.zeros(len(column.values), bool)
        elif column.strings is None:
            mask = self._compare(column.values)
        else:
            mask = self._match_strings(column)[column.values]
        if column.is_null is not None:
            mask[column.is_null] = None in (self.values or ())
        return mask

    def _compare(self, values: np.ndarray) -> np.ndarray:
        if self.values is not None:
            return np.isin(values, list(self.values - {None}))
        mask = np.ones(len(values), bool) if self.start is None else values >= self.start
        return mask if self.stop is None else mask & (values < self.stop)

    def _match_strings(self, column: Any) -> np.ndarray:
        """Return which of the distinct strings match. A JSON list matches if an item does."""
        if self.values is None:
            return self._compare(np.array(column.strings.tolist(), object))
        accepted = list(self.values - {None})
        mask = np.zeros(len(column.strings), bool)
        if column.type_name == "JSON":
            lists_by_item = _index_list_items(column.strings)
            for value in accepted:
                mask[lists_by_item.get(value, [])] = True
        else:
            ids = column.strings.find(accepted)
            mask[ids[ids >= 0]] = True
        return mask


_list_indexes: WeakKeyDictionary[Vocabulary, dict] = WeakKeyDictionary()


def _index_list_items(values: Vocabulary) -> dict[Any, np.ndarray]:
    """Map each scalar to the ids of the JSON lists that contain it. The result is cached."""
    if (index := _list_indexes.get(values)) is None:
        ids_by_item = defaultdict(list)
        for i, value in enumerate(json.loads(f"[{','.join(values)}]")):
            for item in value if isinstance(value, list) else ():
                if not isinstance(item, list | dict):
                    ids_by_item[item].append(i)
        index = _list_indexes[values] = {item: np.array(ids) for item, ids in ids_by_item.items()}
    return index
