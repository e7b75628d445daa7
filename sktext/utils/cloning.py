"""Cloning an estimator quickly, and without copying some of its parameters."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from .snapshot import copy_snapshot

_parameter_names: WeakKeyDictionary[type, list[str]] = WeakKeyDictionary()


class CachedSignatureMixin:
    """Inspects the constructor once for each class. A search would do so nine times in each fit."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include those of nested estimators, as ``name__parameter``.

        Returns
        -------
        parameters : dict
        """
        if (names := _parameter_names.get(type(self))) is None:
            names = _parameter_names[type(self)] = list(super().get_params(deep=False))  # type: ignore[misc]
        parameters: dict[str, Any] = {}
        for name in names:
            value = getattr(self, name)
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                parameters |= {f"{name}__{key}": item for key, item in value.get_params().items()}
            parameters[name] = value
        return parameters


def clone_with_shared[T](estimator: T, names: Iterable[str], caller: type) -> T:
    """Return a clone that shares the attributes `names`, which `clone` would otherwise deep-copy.

    `caller` is the class whose ``__sklearn_clone__`` this implements. The rest of the estimator is
    cloned by the next class in the method resolution order.
    """
    shared = {name: getattr(estimator, name) for name in names}
    vars(template := copy_snapshot(estimator)).update(dict.fromkeys(shared))
    duplicate = super(caller, template).__sklearn_clone__()  # type: ignore[arg-type]
    vars(duplicate).update(shared)
    return duplicate
