"""Decoding JSON and arrays into an object. `encoding` describes the JSON."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
from scipy import sparse
from sklearn import config_context

from ..utils.records import CorruptFileError, Fields, InvalidRecordError, NewerFileError, Record
from .classes import IMPORT_PATHS, OUTPUT_CONFIG, SKLEARN_CLASSES, resolve_class
from .v1 import MIGRATIONS

# What fields of the wrong type or shape can raise.
_DECODE_ERRORS = (
    ArithmeticError,
    AttributeError,
    InvalidRecordError,  # from a migration
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_MAX_CODE_POINT = 0x10FFFF
_CONTAINERS = {Record, list, tuple, dict, np.ndarray}


class ModelCountError(Exception):
    """Its argument lists the parameters whose external models the file needs."""


def decode(arrays: dict[str, np.ndarray], models: Sequence = ()) -> Any:
    """Parse the JSON in ``arrays["object"]`` into records, then migrate and build them."""
    try:
        return _Builder().build(parse_records(arrays, models))
    except _DECODE_ERRORS as error:
        raise CorruptFileError(f"its contents are inconsistent ({repr(error)[:100]})") from error


def parse_records(arrays: dict[str, np.ndarray], models: Sequence) -> Any:
    """Return the stored value, with a `Record` for each instance of a class."""
    shared: dict[int, Any] = {}
    model_paths: dict[int, str] = {}

    def parse_node(fields: Fields) -> Any:
        reference, kind = fields.pop("#", None), fields.pop("@", None)
        if kind is None:
            return shared[reference]
        if kind == "array":
            value: Any = arrays[fields["name"]]
        elif kind == "external":
            model_paths.setdefault(index := fields["index"], fields["path"])
            value = models[index] if index < len(models) else None
        elif kind in _VALUE_DECODERS:
            value = _VALUE_DECODERS[kind](**fields)
        else:
            value = Record(kind, fields, fields.pop("@version", 0))
        if reference is not None:
            shared[reference] = value
        return value

    tree = json.loads(str(arrays["object"].data, "utf-8", "surrogatepass"), object_hook=parse_node)
    if len(model_paths) != len(models):
        raise ModelCountError(list(model_paths.values()))
    return tree


class _Builder:
    """Replaces each record by its object. A shared record is built once."""

    def __init__(self) -> None:
        # Each entry references its source, so that the id is not reused.
        self._built: dict[int, tuple[Any, Any]] = {}

    def build(self, value: Any) -> Any:
        if type(value) not in _CONTAINERS or (type(value) is np.ndarray and value.dtype != object):
            return value
        if id(value) not in self._built:
            self._built[id(value)] = value, self._build_container(value)
        return self._built[id(value)][1]

    def _build_container(self, value: Any) -> Any:
        if type(value) is Record:
            return self._build_record(value)
        if type(value) is dict:
            return dict(zip(value, self.build(list(value.values())), strict=True))
        if type(value) is np.ndarray:
            return _decode_objects(self.build(value.ravel().tolist()), value.shape)
        if _CONTAINERS.isdisjoint(map(type, value)):
            return value
        return type(value)(map(self.build, value))

    def _build_record(self, record: Record) -> Any:
        fields = dict(record.fields)
        output_config, requests = fields.pop(OUTPUT_CONFIG, None), fields.pop("@requests", {})
        if record.version == 0 and record.name in MIGRATIONS:
            obj = self.build(MIGRATIONS[record.name](fields))
        else:
            obj = _instantiate(record.name, record.version, self.build(fields))
        if output_config is not None:
            setattr(obj, OUTPUT_CONFIG, output_config)
        for method, aliases in requests.items():
            with config_context(enable_metadata_routing=True):
                getattr(obj, f"set_{method}_request")(**aliases)
        return obj


def _instantiate(name: str, version: int, fields: Fields) -> Any:
    if name not in IMPORT_PATHS:
        raise NewerFileError(f"the unknown class {repr(name)[:60]}")
    cls = resolve_class(name)
    if name in SKLEARN_CLASSES:
        _, parameters, attributes = SKLEARN_CLASSES[name]
        estimator = cls(**{key: fields[key] for key in parameters.split()})
        vars(estimator).update({key: fields[key] for key in attributes.split() if key in fields})
        return estimator
    if version > (current_version := getattr(cls, "_record_version", 1)):
        raise NewerFileError(f"version {version} of {name}")
    try:
        if version < current_version:
            fields = cls._migrate_fields(version, fields)
        return cls.from_record(fields)
    except InvalidRecordError:
        raise CorruptFileError(f"the fields of a {name} in it are inconsistent") from None


def _decode_objects(items: list, shape: Any) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _decode_strings(codes: np.ndarray) -> np.ndarray:
    if codes.dtype != "<u4" or codes.max(initial=0) > _MAX_CODE_POINT:
        raise ValueError("an array of strings is not Unicode")
    return codes.view(f"<U{codes.shape[-1]}")[..., 0]


def _decode_csr(parts: list[np.ndarray], shape: list[int], matrix: bool) -> Any:
    # A copy, since SciPy sorts and prunes in place.
    rows = (sparse.csr_matrix if matrix else sparse.csr_array)(
        tuple(parts), tuple(shape), copy=True
    )
    rows.check_format(full_check=True)
    return rows


_VALUE_DECODERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda items: tuple(items),
    "set": lambda items: set(items),
    "frozenset": lambda items: frozenset(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "counter": lambda keys, values: Counter(dict(zip(keys, values, strict=True))),
    "objects": _decode_objects,
    "transposed": lambda array: array.T,
    "strings": _decode_strings,
    "csr": _decode_csr,
    "scalar": lambda dtype, value: np.dtype(dtype).type(value),
    "dtype": lambda name: np.dtype(name),
    "type": lambda name, numpy: (
        np.dtype(name).type if numpy else {"bool": bool, "int": int, "float": float}[name]
    ),
    "path": lambda text: Path(text),
    "range": lambda start, stop, step: range(start, stop, step),
    "bytes": lambda hex: bytes.fromhex(hex),
    "uuid": lambda hex: UUID(hex),
}
