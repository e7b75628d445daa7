"""One column of document metadata, stored in flat arrays."""

import json
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.rows import as_rows, is_missing
from ..text.vocabulary import Vocabulary, VocabularyBuilder, intern
from ..utils.records import Fields, require, require_array, require_indices, require_type

# The dtypes of `Column.values` for each type. Numbers are stored as integers where possible.
_DTYPES = {"null": "i1", "boolean": "b1", "number": "i8 f8", "datetime": "i8"}
_DATETIME = "datetime64[us]"


class Column(NamedTuple):
    """`values` has an entry for each document, which is arbitrary where `is_null` is true.

    For the types "string" and "JSON", `values` contains ids in `strings`.
    """

    type_name: str
    values: np.ndarray
    is_null: np.ndarray | None = None
    strings: Vocabulary | None = None

    @classmethod
    def from_values(cls, name: str, values: Any) -> Self:
        """Convert a list, array or Series. `name` is for error messages."""
        dtype = getattr(values, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "bifM" and values.ndim == 1:
            return cls._from_array(np.array(values))
        if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
            raise ValueError(
                f"The metadata column {name!r} needs a list with a value for each document; got "
                f"{values!r:.60}."
            )
        items = list(as_rows(values))
        is_null = np.array(list(map(is_missing, items)), bool)
        present = [item for item, null in zip(items, is_null.tolist(), strict=True) if not null]
        examples = {get_type_name(item): item for item in {type(i): i for i in present}.values()}
        if len(examples) > 1 or None in examples:
            raise ValueError(
                f"The metadata column {name!r} must contain only numbers, booleans, strings, "
                f"dates, or lists and dicts; got {list(examples.values())!r:.100}. Convert them."
            )
        try:
            column = cls._from_items(next(iter(examples), "null"), present)  # type: ignore[arg-type]
        except (OverflowError, TypeError) as error:
            raise ValueError(
                f"Cannot store the metadata column {name!r} ({error}). Convert it to str."
            ) from None
        filled = np.zeros(len(items), column.values.dtype)
        filled[~is_null] = column.values
        return column._replace(values=filled, is_null=is_null if is_null.any() else None)

    @classmethod
    def _from_array(cls, array: np.ndarray) -> Self:
        if array.dtype.kind == "b":
            return cls("boolean", array)
        if array.dtype.kind == "i":
            return cls("number", array.astype(np.int64))
        if (is_nan := np.isnan(array)).all():  # pandas reads an empty column of any type as floats
            return cls("null", np.zeros(len(array), np.int8), is_nan)
        is_null = is_nan if is_nan.any() else None
        if array.dtype.kind == "f":
            # Widening a float32 through its decimal form keeps it equal to the literal 0.1.
            exact = array if array.itemsize >= 8 else array.astype(str)
            return cls("number", exact.astype(np.float64), is_null)
        return cls("datetime", array.astype(_DATETIME).view(np.int64), is_null)

    @classmethod
    def _from_items(cls, type_name: str, items: list) -> Self:
        if type_name == "JSON":
            items = [json.dumps(item, default=_convert_to_json) for item in items]
        if type_name in ("string", "JSON"):
            strings, ids = intern(items)
            return cls(type_name, ids, None, strings)
        if type_name == "datetime":
            items = list(map(to_microseconds, items))
        is_float = type_name == "number" and not all(isinstance(item, Integral) for item in items)
        return cls(type_name, np.array(items, _DTYPES[type_name].split()[is_float]))

    @classmethod
    def merge(cls, columns: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        """Concatenate the given rows of columns of one type, or of the type "null"."""
        type_name = next((c.type_name for c in columns if c.type_name != "null"), "null")
        builder = VocabularyBuilder() if type_name in ("string", "JSON") else None
        parts, null_parts = [], []
        for column, kept in zip(columns, rows, strict=True):
            values = column.values[kept]
            is_null = np.zeros(len(kept), bool) if column.is_null is None else column.is_null[kept]
            if builder is not None and column.strings is not None:
                values[~is_null] = builder.add(column.strings.get_term_bytes(values[~is_null]))
                values[is_null] = 0
            parts.append(values.astype(bool) if type_name == "boolean" else values)
            null_parts.append(is_null)
        if any(part.dtype.kind == "i" and abs(part).max(initial=0) > 2**53 for part in parts):
            parts = list(map(_as_exact_integers, parts, null_parts, strict=True))
        is_null, strings = np.concatenate(null_parts), None if builder is None else builder.build()
        return cls(type_name, np.concatenate(parts), is_null if is_null.any() else None, strings)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return the values of `rows`. If one is missing, they are objects, with None for it."""
        is_present = np.ones(len(rows), bool) if self.is_null is None else ~self.is_null[rows]
        values = self.values[rows[is_present]]
        if self.strings is not None:
            items = self.strings.tolist(values)
            is_json = self.type_name == "JSON"
            values = np.fromiter(map(json.loads, items) if is_json else items, object, len(items))
        elif self.type_name == "datetime":
            values = values.view(_DATETIME)
        if len(values) == len(rows):
            return values
        objects = np.full(len(rows), None, object)
        objects[is_present] = values.astype(object)
        return objects

    @classmethod
    def from_fields(cls, fields: Fields, n_rows: int) -> Self:
        """Validate the result of ``_asdict``."""
        column = cls(**fields)
        if column.is_null is not None:
            require_array(column.is_null, "b1", n_rows)
        if column.type_name in _DTYPES:
            require(column.strings is None)
            require_array(column.values, _DTYPES[column.type_name], n_rows)
        else:
            n_strings = len(require_type(column.strings, Vocabulary))
            require_indices(column.values, "i4", n_rows, stop=max(n_strings, 1))
        return column


def get_type_name(value: Any) -> str | None:
    """Return the type of column that can contain `value`, or None."""
    match value:
        case bool() | np.bool_():
            return "boolean"
        case Real():
            return "number"
        case str():
            return "string"
        case date() | np.datetime64():
            return "datetime"
        case list() | tuple() | dict() | np.ndarray():
            return "JSON"
    return None


def to_microseconds(value: Any) -> int:
    """Convert a date, a time or an ISO 8601 string. A time with a zone is converted to UTC."""
    value = datetime.fromisoformat(value) if isinstance(value, str) else value
    if isinstance(value, datetime) and value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return int(np.datetime64(value, "us").astype(np.int64))


def _as_exact_integers(values: np.ndarray, is_null: np.ndarray) -> np.ndarray:
    """Convert floats that will share a column with integers that a float cannot represent."""
    values = np.where(is_null, 0, values)
    if values.dtype.kind == "f" and ((values % 1 != 0) | (abs(values) > 2**53)).any():
        raise ValueError(
            "A metadata column mixes integers above 2**53 with floats, which would round them. "
            "Pass integers, with None or a nullable dtype for missing values."
        )
    return values.astype(np.int64)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")
