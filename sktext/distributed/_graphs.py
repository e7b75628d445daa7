"""Building Dask's task graphs."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..utils.validation import import_extra

_FAN_IN = 8


def import_dask() -> Any:
    return import_extra("dask", "dask")


def get_partitions(collection: Any, name: str = "X") -> list[Any]:
    """Return the lazy partitions of a bag, Series or DataFrame, in order."""
    if not (hasattr(collection, "map_partitions") and hasattr(collection, "to_delayed")):
        raise ValueError(
            f"{name} must be a Dask bag, Series or DataFrame; got a {type(collection).__name__}. "
            "Create one with dask.bag.read_text, dask.bag.from_sequence or "
            "dask.dataframe.read_parquet."
        )
    return collection.to_delayed()


def make_task(function: Callable, *arguments: Any) -> Any:
    return import_dask().delayed(function, pure=False)(*arguments)


def make_constant(value: Any) -> Any:
    """Return a node that tasks can share, so that `value` is sent to each worker once."""
    return make_task(Constant(value))


class Constant:
    """Dask would hash a bare value, and unpack it if it is a tuple."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def merge_tree(merge: Callable[[Sequence], Any], parts: list[Any]) -> Any:
    """Merge in a tree that preserves the order, so that terms get the ids of a single pass."""
    while len(parts) > 1:
        parts = [make_task(merge, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def compute(tasks: Sequence[Any]) -> list[Any]:
    with ignore_large_graph_warning():
        return list(import_dask().compute(*tasks))


def persist(tasks: Sequence[Any]) -> tuple[Any, ...]:
    with ignore_large_graph_warning():
        return import_dask().persist(*tasks)


@contextmanager
def ignore_large_graph_warning() -> Iterator[None]:
    """Dask advises scattering large values, but those are lost with the worker that stores them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
