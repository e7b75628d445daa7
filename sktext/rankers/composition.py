"""Rankers as parameters of other estimators."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..text.digests import compute_digest
from ..utils.cache import FIT_CACHE, BoundedCache, get_active_cache
from ..utils.cloning import clone_with_shared
from ..utils.immutable import Immutable
from ..utils.records import ExternalModel, Fields
from .base import BaseRanker


def unwrap_frozen(estimator: Any) -> Any:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator


def is_ranker(estimator: Any) -> bool:
    """Return whether `estimator` is a ranker, a frozen one, or a Pipeline that ends in one."""
    estimator = unwrap_frozen(estimator)
    if isinstance(estimator, Pipeline):
        return is_ranker(estimator[-1])
    return isinstance(estimator, BaseRanker)


def fit_clone(estimator: Any, X: Any, **options: Any) -> Any:
    """Return a fitted clone, or a copy of a frozen estimator, which shares its arrays."""
    if not isinstance(estimator, FrozenEstimator):
        return clone(estimator).fit(X, None, **options)
    check_is_fitted(estimator)
    return detach_estimators(unwrap_frozen(estimator))


def reuse_fit[T](
    fit: Callable[[], T], estimator: Any, *data: Any, cache: BoundedCache = FIT_CACHE
) -> T:
    """Return ``fit()``, which fits a clone of `estimator` on `data`, or a cached result.

    Results are cached only within `cache_texts`, that is, inside an estimator that is tuned.
    """
    if get_active_cache() is None or not (digest := compute_digest(estimator, get_config(), data)):
        return fit()
    return detach_estimators(cache.get_or_compute((digest,), fit), copies_arrays=True)


def detach_estimators(root: Any, copies_arrays: bool = False) -> Any:
    """Copy nested estimators without their data, so that updating the originals has no effect.

    With `copies_arrays`, the writable arrays that are public attributes are copied too.
    """
    copies: dict[int, Any] = {}  # keeps identities, by which rankers detect changed parameters

    def copy_value(value: Any) -> Any:
        cls: Any = type(value)
        if not _may_contain_estimators(cls):
            return value
        if id(value) not in copies:
            is_container = isinstance(value, list | tuple | dict)
            copies[id(value)] = copy_container(value) if is_container else copy_object(value)
        return copies[id(value)]

    def copy_container(value: Any) -> Any:
        items = value.values() if type(value) is dict else value
        if any(map(_may_contain_estimators, set(map(type, items)))):
            items = map(copy_value, items)
        if type(value) is dict:
            return dict(zip(value, items, strict=True))
        return getattr(value, "_make", type(value))(items)

    def copy_object(value: Any) -> Any:
        duplicate = object.__new__(type(value))
        for name, item in vars(value).copy().items():
            is_array = copies_arrays and type(item) is np.ndarray and item.flags.writeable
            vars(duplicate)[name] = item.copy() if is_array and name[0] != "_" else copy_value(item)
        return duplicate

    return copy_value(root)


@lru_cache(256)
def _may_contain_estimators(cls: type) -> bool:
    is_container = cls in (list, tuple, dict) or (issubclass(cls, tuple) and hasattr(cls, "_make"))
    return is_container or issubclass(cls, BaseEstimator) or hasattr(cls, "_contains_estimators")


class SharedModelMixin:
    """For parameters that may be third-party models, which are neither copied nor stored."""

    _model_parameters: tuple[str, ...]

    def _get_external_models(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._model_parameters}
        return {name: value for name, value in values.items() if is_external_model(value)}

    def __sklearn_clone__(self) -> Self:
        return clone_with_shared(self, self._get_external_models(), SharedModelMixin)

    def to_record(self) -> Fields:
        """:meta private:"""
        record = super().to_record()  # type: ignore[misc]
        record["parameters"] |= {
            name: ExternalModel(model) for name, model in self._get_external_models().items()
        }
        return record


def is_external_model(value: Any) -> bool:
    is_model = callable(value) or hasattr(value, "encode") or hasattr(value, "predict")
    return is_model and not isinstance(value, str | BaseEstimator | Immutable)


def is_fitted_estimator(value: Any) -> bool:
    try:
        check_is_fitted(value)
    except NotFittedError, TypeError, AttributeError:
        return False
    return True
