"""The base class of values that are shared and never copied."""

from functools import cached_property
from typing import Any, Self

import numpy as np


class Immutable:
    """A value that clones to itself and contains read-only arrays.

    A subclass sets its fields once, through `_set`. Values of a `cached_property` are not pickled.
    """

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            if type(value) is np.ndarray:
                value.setflags(False)  # type: ignore[call-arg]  # write=False, at half the cost
        self.__dict__.update(fields)

    @classmethod
    def _from_fields(cls, **fields: Any) -> Self:
        new = cls.__new__(cls)
        new._set(**fields)
        return new

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable. Create a new one.")

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.__dict__.copy().items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
