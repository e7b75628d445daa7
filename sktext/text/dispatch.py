"""Calling a kernel without Numba's type dispatch, which dominates the time of a small batch."""

from typing import Any

from numba import typeof

from ..utils.jit import Kernel


def compile_once(kernel: Any) -> Kernel:
    """Return an entry point that compiles `kernel` for its first call and checks no later one.

    Arrays must have the same dtype and memory layout in every call. They may be read-only.
    """
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = kernel.compile(tuple(map(typeof, arguments)))
        return entry_point(*arguments)

    return call
