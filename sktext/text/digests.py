"""Digests of texts and of unfitted estimators, which are the keys of `utils.cache`.

Equal digests guarantee equal results. A value for which that cannot be established has no digest:
a function, a file, a third-party or fitted estimator, or one with an unseeded `random_state`.
"""

import os
import weakref
from contextlib import suppress
from itertools import batched
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, clone
from xxhash import xxh3_128, xxh3_128_digest

from ..utils.cache import CORPUS_CACHE, FIT_CACHE, get_active_cache
from ..utils.immutable import Immutable
from .analyzer import Analyzer

_SCALAR_TYPES = frozenset({type(None), bool, int, float, str, range})
_MIN_CACHED_ITEMS = 256

_immutable_digests: dict[int, bytes] = {}  # by the id of a live value


class _NoDigestError(Exception):
    pass


def compute_digest(*values: Any) -> bytes | None:
    """Return the 128-bit digest of `values`, or None if one of them has none."""
    try:
        return _hash_description(_describe_value(values))
    except _NoDigestError:
        return None


def _hash_description(description: Any) -> bytes:
    return xxh3_128_digest(repr(description).encode())


def _describe_value(value: Any) -> Any:
    """Return plain data whose ``repr`` identifies `value`."""
    if type(value) in _SCALAR_TYPES or isinstance(value, np.number | np.bool_ | np.str_ | np.dtype):
        return value
    if isinstance(value, list | tuple):
        return type(value).__name__, _describe_items(value)
    if isinstance(value, Immutable):
        return getattr(value, "cache_key", None) or _hash_immutable(value)
    if isinstance(value, BaseEstimator):
        return _describe_estimator(value)
    if isinstance(value, np.ndarray):
        return _describe_array(value)
    if type(value) is dict:
        return "dict", _describe_items([*value]), _describe_items([*value.values()])
    if type(value) in (set, frozenset):
        return "set", sorted(map(repr, map(_describe_value, value)))
    if isinstance(value, type) and issubclass(value, np.number):
        return np.dtype(value)
    if nw.dependencies.is_into_series(value):
        series = nw.from_native(value, series_only=True)
        index = nw.maybe_get_index(series)
        labels = None if index is None else (index.name, index.to_numpy())
        return "series", _describe_value((series.to_list(), labels))
    if nw.dependencies.is_into_dataframe(value):
        columns = nw.from_native(value, eager_only=True).iter_columns()
        return "table", _describe_value({column.name: column.to_native() for column in columns})
    raise _NoDigestError


def _describe_items(items: list | tuple) -> Any:
    sample = tuple(items[:: len(items) // 32 + 1])
    if len(items) < _MIN_CACHED_ITEMS or set(map(type, sample)) != {str}:
        return _describe_each(items)
    # Lists compare their items by identity first, so an unchanged one is not read again.
    copy, description = (get_active_cache() or CORPUS_CACHE).get_or_compute(
        ("digest", len(items), sample), lambda: (items[:], _describe_each(items))
    )
    with suppress(TypeError, ValueError):  # an item is NA or an array
        if copy == items and isinstance(description, bytes):
            return description
    return _describe_each(items)


def _describe_each(items: list | tuple) -> Any:
    if (types := set(map(type, items))) == {str}:
        return _hash_texts(items)
    return list(items) if types <= _SCALAR_TYPES else list(map(_describe_value, items))


def _hash_texts(texts: list | tuple) -> bytes:
    hasher = xxh3_128(np.fromiter(map(len, texts), np.int64, len(texts)).data, seed=len(texts))
    for batch in batched(texts, 256, strict=False):
        hasher.update("".join(batch).encode("utf-8", "surrogatepass"))
    return hasher.digest()


def _describe_array(array: np.ndarray) -> tuple:
    if array.dtype.hasobject:
        return "objects", array.shape, _describe_items(array.ravel().tolist())
    if array.dtype.kind == "f" and array.nbytes > FIT_CACHE.capacity:
        raise _NoDigestError  # no estimator that contains these vectors could be cached
    return array.dtype.str, array.shape, xxh3_128_digest(array.ravel().view(np.uint8).data)


def _hash_immutable(value: Immutable) -> bytes:
    if (digest := _immutable_digests.get(id(value))) is None:
        if hasattr(value, "encode"):  # a `TextEncoder`, whose model can change
            raise _NoDigestError
        digest = _hash_description((type(value), _describe_value(value.__getstate__())))
        weakref.finalize(value, _immutable_digests.pop, id(value), None)
        _immutable_digests[id(value)] = digest
    return digest


def _describe_estimator(estimator: BaseEstimator) -> tuple:
    module = type(estimator).__module__
    if not module.startswith(("sktext.", "sklearn.")) or module.startswith("sktext.distributed."):
        raise _NoDigestError
    parameters = estimator.get_params(deep=False)
    if isinstance(estimator, Analyzer):  # a clone reads the files again, as in a fit
        return Analyzer, parameters, _describe_value(clone(estimator).config)
    has_state = vars(estimator).keys() - parameters.keys() - {"_update_lock"}
    is_unseeded = parameters.get("random_state", 0) is None
    has_path = any(type(value) is str and os.path.exists(value) for value in parameters.values())
    reads_files = parameters.get("input", "content") != "content"
    if has_state or is_unseeded or has_path or reads_files:
        raise _NoDigestError
    return type(estimator), _describe_each([*parameters.values()])
