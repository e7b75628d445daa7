"""Parameter checks and warnings that all estimators share."""

import importlib
import math
import sys
import traceback
import warnings
from collections.abc import Collection
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted


def is_integer(value: Any) -> bool:
    if type(value) is int:
        return True
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_fitted_attribute(estimator: Any, name: str) -> None:
    """Call `check_is_fitted` only if `name` is missing, because it builds tags, which is slow."""
    if not hasattr(estimator, name):
        check_is_fitted(estimator, name)


def check_integer(name: str, value: Any, low: int = 0) -> int:
    if not is_integer(value) or value < low:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` if it is finite and in [`low`, `high`]. `above` excludes `low`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > low if above else number >= low) and number <= high:
            return number
    bounds = f"above {low}" if above else f"of at least {low}"
    if high < math.inf:
        bounds += f" and at most {high}"
    raise ValueError(f"{name} must be a finite number {bounds}; got {value!r}.")


def check_option(name: str, value: Any, options: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def warn(message: str) -> None:
    """Warn at the first stack frame outside sktext and scikit-learn."""
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("sktext", "sklearn"):
            break
        level += 1
    warnings.warn(message, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error with the installation command."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature requires {module}, from sktext's extra {extra!r}. "
            f'In your copy of the sktext source, run: pip install ".[{extra}]"'
        ) from error
