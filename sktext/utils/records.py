"""The schema protocol of `save` and `load`, and the checks that schemas apply to stored arrays.

A stored class has ``to_record``, which returns its fields, and the class method ``from_record``.
Fields name data, never private attributes. Kernels do not check bounds, so ``from_record``
validates every dtype, shape and index that a kernel relies on, without running a kernel.
A class that changes its fields increments ``_record_version`` and defines
``_migrate_fields(version, fields)``, which returns the current fields.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

type Fields = dict[str, Any]


class CorruptFileError(Exception):
    """The message is a clause that completes "the file is corrupt:"."""


class NewerFileError(Exception):
    """The message names what the file contains that this release does not support."""


class InvalidRecordError(Exception):
    """The fields of a record are inconsistent."""


@dataclass(eq=False)
class Record:
    """A stored object before it is built. Records in format version 1 have `version` 0."""

    name: str
    fields: Fields
    version: int = 1


@dataclass(eq=False)
class ExternalModel:
    """A field that is not stored, and that the user passes to `load` again."""

    model: Any


type Migration = Callable[[Fields], Record]


class StoredEstimatorMixin:
    """Stores an estimator as its parameters and, if it is fitted, its fitted fields."""

    # Values that preserve the behavior of files that were written before a parameter existed.
    _missing_parameters: ClassVar[Fields] = {}

    def _get_fitted_fields(self) -> Fields | None:
        """Return the fitted state, or None if the estimator is not fitted."""
        raise NotImplementedError

    def _set_fitted_fields(self, fields: Fields) -> None:
        """Validate and restore the result of `_get_fitted_fields`."""
        raise NotImplementedError

    def to_record(self) -> Fields:
        """Return the fields that `save` stores.

        :meta private:
        """
        parameters = self.get_params(deep=False)  # type: ignore[attr-defined]
        return {"parameters": parameters, "fitted": self._get_fitted_fields()}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """Build an estimator from the result of `to_record`.

        :meta private:
        """
        if unknown := fields["parameters"].keys() - inspect.signature(cls).parameters.keys():
            raise NewerFileError(f"the parameter {min(unknown)[:60]!r} of {cls.__name__}")
        estimator = cls(**cls._missing_parameters | fields["parameters"])
        if fields["fitted"] is not None:
            estimator._set_fitted_fields(fields["fitted"])
        return estimator


def migrate_estimator(name: str, fields: Fields, fitted: Fields | None) -> Record:
    """Return the record of an estimator whose `fields` are its attributes in format version 1."""
    parameters = {key: value for key, value in fields.items() if "_" not in (key[0], key[-1])}
    return Record(name, {"parameters": parameters, "fitted": fitted})


def require(*conditions: Any) -> None:
    if not all(conditions):
        raise InvalidRecordError


def require_type[T](value: Any, expected_type: type[T]) -> T:
    require(isinstance(value, expected_type))
    return value


def require_array(array: Any, dtypes: str, *shape: int | None) -> np.ndarray:
    """Check for one of `dtypes`, such as ``"f4 f8"``, and `shape`, where None is any length."""
    require(type(array) is np.ndarray)
    require(array.dtype.str[1:] in dtypes.split(), array.ndim == len(shape))
    require(*(expected in (None, size) for expected, size in zip(shape, array.shape, strict=True)))
    return array


def require_indices(
    array: Any, dtypes: str, *shape: int | None, stop: int, start: int = 0
) -> np.ndarray:
    """Check as `require_array` does, and that all values are in ``range(start, stop)``."""
    if require_array(array, dtypes, *shape).size:
        require(start <= array.min(), array.max() < stop)
    return array


def require_offsets(offsets: Any, n_entries: int, n_rows: int | None = None) -> np.ndarray:
    """Check that `offsets` divides `n_entries` entries into `n_rows` rows."""
    require_array(offsets, "i8", None if n_rows is None else n_rows + 1)
    require(offsets[0] == 0, offsets[-1] == n_entries, (offsets[1:] >= offsets[:-1]).all())
    return offsets
