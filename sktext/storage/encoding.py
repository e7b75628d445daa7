"""Encoding an object as JSON and arrays.

None, booleans, numbers, strings and lists are plain JSON. Any other value is a JSON object with
its type name under "@". A shared value has a reference number under "#", and its later occurrences
contain only that number.
"""

import inspect
import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from ..utils.paged import DeferredArray
from ..utils.records import ExternalModel, Fields
from .classes import OUTPUT_CONFIG, SKLEARN_CLASSES, find_class_name
from .container import DTYPES

_JSON_TYPES = {type(None), bool, int, float, str}
_USE_JOBLIB = "use joblib.dump, whose files open only with the same versions of the libraries"


def encode(obj: Any, models: list | None = None) -> tuple[bytes, list[np.ndarray]]:
    """Return the JSON for `obj`, and the arrays that it refers to by index.

    The external models in `obj` are appended to `models`.
    """
    encoder = _Encoder([] if models is None else models)
    try:
        tree = encoder.encode(obj, type(obj).__name__)
    except RecursionError:
        raise TypeError(
            f"Cannot save an object that contains itself. Instead, {_USE_JOBLIB}."
        ) from None
    # With escapes, two consecutive lone surrogates would be read back as one character.
    text = json.dumps(tree, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "surrogatepass"), encoder.arrays


class _Encoder:
    """`path` is the attribute path of a value in the saved object, for error messages."""

    def __init__(self, models: list) -> None:
        self.models = models
        self.arrays: list[np.ndarray] = []
        # Each entry references its value, so that the id is not reused.
        self._seen: dict[int, tuple[Any, int, dict]] = {}

    def encode(self, value: Any, path: str) -> Any:
        if type(value) in _JSON_TYPES:
            return value
        if type(value) is list:
            return self._encode_items(value, path)
        if type(value) is ExternalModel:
            return self._encode_model(value.model, path)
        # The identity of an immutable value depends on caches, and must not affect the bytes.
        if type(value) in (tuple, set, frozenset):
            items = list(value) if type(value) is tuple else sorted(value, key=repr)
            return {"@": type(value).__name__, "items": self._encode_items(items, path)}
        if (scalar := _describe_scalar(value)) is not None:
            return {"@": scalar[0], **scalar[1]}
        if id(value) in self._seen:
            _, reference, node = self._seen[id(value)]
            node["#"] = reference
            return {"#": reference}
        kind, fields = self._describe(value, path)
        node = {"@": kind, **fields}
        self._seen[id(value)] = (value, len(self._seen), node)
        return node

    def _encode_model(self, model: Any, path: str) -> dict:
        # Two accesses to ``model.predict`` return equal but distinct objects.
        matches = [
            known is model or (inspect.ismethod(model) and known == model) for known in self.models
        ]
        if not any(matches):
            self.models.append(model)
        index = matches.index(True) if any(matches) else len(matches)
        return {"@": "external", "index": index, "path": path}

    def _encode_items(self, items: list, path: str) -> list:
        if set(map(type, items)) <= _JSON_TYPES:
            return items
        return [self.encode(item, f"{path}[{i}]") for i, item in enumerate(items)]

    def _describe(self, value: Any, path: str) -> tuple[str, dict]:
        if isinstance(value, Mapping) and not sparse.issparse(value):
            keys, values = self._encode_items(list(value), f"{path}.keys()"), list(value.values())
            if not set(map(type, values)) <= _JSON_TYPES:
                values = [self.encode(item, f"{path}.{key}") for key, item in value.items()]
            return "counter" if type(value) is Counter else "dict", {"keys": keys, "values": values}
        if type(value) is DeferredArray:
            self.arrays.append(value)
            return "array", {"name": str(len(self.arrays) - 1)}
        if type(value) in (np.ndarray, np.memmap):
            return self._describe_array(np.asarray(value), path)
        if sparse.issparse(value):
            rows = value.tocsr()
            parts = self._encode_items([rows.data, rows.indices, rows.indptr], path)
            shape = list(map(int, rows.shape))
            return "csr", {"parts": parts, "shape": shape, "matrix": sparse.isspmatrix(value)}
        cls: type = type(value)
        if (name := find_class_name(cls)) is None:
            raise TypeError(f"Cannot save {path}: {_explain_unsupported(value)}")
        if name in SKLEARN_CLASSES:
            fields = _get_sklearn_fields(name, value, path)
        else:
            fields = {"@version": getattr(cls, "_record_version", 1)} | value.to_record()
        if isinstance(value, BaseEstimator):
            fields |= _get_estimator_settings(value, path)
        return name, {
            key: self.encode(item, path if key == "parameters" else f"{path}.{key}")
            for key, item in fields.items()
        }

    def _describe_array(self, array: np.ndarray, path: str) -> tuple[str, dict]:
        if array.dtype.kind == "O":
            items = self._encode_items(array.ravel().tolist(), path)
            return "objects", {"items": items, "shape": array.shape}
        if array.flags.f_contiguous and not array.flags.c_contiguous:
            return "transposed", {"array": self.encode(array.T, path)}
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        if array.dtype.kind == "U":
            return "strings", {"codes": self.encode(array[..., None].view("<u4"), path)}
        if array.dtype not in DTYPES.values():
            raise TypeError(
                f"Cannot save {path}: it is an array of {array.dtype}. Convert it to real "
                "numbers, or to str."
            )
        self.arrays.append(array)
        return "array", {"name": str(len(self.arrays) - 1)}


def _describe_scalar(value: Any) -> tuple[str, dict] | None:
    if isinstance(value, np.generic) and type(item := value.item()) in _JSON_TYPES:
        if value.dtype.kind in "biufU":
            return "scalar", {"dtype": value.dtype.str, "value": item}
    elif isinstance(value, np.dtype) and value.kind in "biuf":
        return "dtype", {"name": value.name}
    elif isinstance(value, type):
        if value in (bool, int, float):
            return "type", {"name": value.__name__, "numpy": False}
        if any(value is dtype.type for dtype in DTYPES.values()):
            return "type", {"name": np.dtype(value).name, "numpy": True}
    elif isinstance(value, PurePath):
        return "path", {"text": value.as_posix()}
    elif type(value) is range:
        return "range", {"start": value.start, "stop": value.stop, "step": value.step}
    elif type(value) is bytes:
        return "bytes", {"hex": value.hex()}
    elif type(value) is UUID:
        return "uuid", {"hex": value.hex}
    return None


def _get_sklearn_fields(name: str, estimator: Any, path: str) -> Fields:
    _, parameters, attributes = SKLEARN_CLASSES[name]
    values, state = estimator.get_params(deep=False), vars(estimator)
    for parameter in inspect.signature(type(estimator)).parameters.values():
        if parameter.name not in parameters.split() and values[parameter.name] != parameter.default:
            raise TypeError(
                f"Cannot save {path}.{parameter.name}, which is newer than the format. Leave it "
                f"at its default, or {_USE_JOBLIB}."
            )
    return {key: values[key] for key in parameters.split()} | {
        key: state[key] for key in attributes.split() if key in state
    }


def _get_estimator_settings(estimator: Any, path: str) -> Fields:
    """Return the effects of ``set_output`` and ``set_fit_request``."""
    state, settings = vars(estimator), {}
    public_names = {name for name in state if "_" not in (name[0], name[-1])}
    if unknown := public_names - estimator.get_params(deep=False).keys():
        raise TypeError(
            f"Cannot save {path}: its attribute {min(unknown)!r} is not a parameter. Delete that "
            f"attribute, or {_USE_JOBLIB}."
        )
    if OUTPUT_CONFIG in state:
        settings[OUTPUT_CONFIG] = state[OUTPUT_CONFIG]
    if "_metadata_request" in state:
        routing = estimator.get_metadata_routing()
        settings["@requests"] = {
            match[1]: getattr(routing, match[1]).requests
            for name in dir(type(estimator))
            if (match := re.fullmatch("set_(.+)_request", name))
        }
    return settings


def _explain_unsupported(value: Any) -> str:
    type_name = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if hasattr(value, "gather"):
        return "its index is on Dask's workers. Save the result of its gather()."
    if hasattr(value, "get_params"):
        return (
            f"it is a {type_name}, and a file contains only sktext's classes, not subclasses, and "
            f"scikit-learn's {', '.join(SKLEARN_CLASSES)}. Save the sktext part alone, or "
            f"{_USE_JOBLIB}."
        )
    if callable(value):
        return (
            f"it is code ({repr(value)[:60]}), and a file contains only data. Use Analyzer's "
            f"options, or tokenize the texts yourself and pass lists of tokens, or {_USE_JOBLIB}."
        )
    if isinstance(value, np.random.RandomState):
        return "it is a RandomState. Set random_state to an integer."
    return (
        f"it is a {type_name.removeprefix('builtins.')}, which is not plain data. Convert it to "
        f"numbers, strings, a list, a dict or a Corpus, or {_USE_JOBLIB}."
    )
