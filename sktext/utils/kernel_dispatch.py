"""Choosing the specialization of a kernel, and loading or compiling it."""

import gc
from pathlib import Path
from typing import Any

from numba import types
from numba.core import compiler, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .kernel_cache import KernelCache


class KernelDispatcher(CPUDispatcher):
    """Compiles once for each combination of dtypes and layouts.

    Literal values and read-only flags select no specialization, so a caller must not pass a
    read-only array as an output.
    """

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, None, options, _create_compiler)  # type: ignore[arg-type]
        self._cache = KernelCache(function)
        self._aliases: set[tuple] = set()
        self._callees: dict[tuple, Any] = {}

    @global_compiler_lock
    def compile(self, sig: tuple) -> Any:
        """Return the entry point for calls from Python with the argument types `sig`."""
        is_collecting = gc.isenabled()
        gc.disable()  # collections take a tenth of the time, and free little
        try:
            entry_point = super().compile(general := tuple(map(_generalize_type, sig)))
        finally:
            if is_collecting:
                gc.enable()
        if general != sig and sig not in self._aliases:  # a duplicate would be ambiguous
            self._aliases.add(sig)
            self._insert([argument._code for argument in sig], entry_point, False)  # type: ignore[attr-defined]
        return entry_point

    def find_cache_files(self) -> list[Path | None]:
        """Return the file of each compiled signature, or None if it could not be written."""
        return [self._cache.paths.get(signature) for signature in self.signatures]

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Type a call from another kernel. The callee has no machine code of its own."""
        python_signature, args = self.fold_argument_types(args, kws)
        if (args := tuple(map(_generalize_type, args))) not in self._callees:
            flags: Any = compiler.Flags()
            self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
            flags.no_cpython_wrapper = True
            pipeline = _create_compiler(self.typingctx, self.targetctx, None, args, None, flags, {})
            result = pipeline.compile_extra(self.py_func)
            self.targetctx.insert_user_function((self, args), result.fndesc, [result.library])
            self._callees[args] = typing.make_concrete_template(
                self.py_func.__name__, self.py_func, [result.signature]
            )
        return self._callees[args], python_signature, args, {}

    def get_overload(self, sig: Any) -> Any:
        """Return the key under which `get_call_template` registered a callee."""
        return self, tuple(sig)


def _create_compiler(*arguments: Any) -> Any:
    from .kernel_compiler import KernelCompiler  # slow to import, and unused with a full cache

    return KernelCompiler(*arguments)


def _generalize_type(numba_type: Any) -> Any:
    if isinstance(numba_type, types.Array):
        return numba_type.copy(readonly=False)
    if isinstance(numba_type, types.BaseAnonymousTuple):
        return types.BaseTuple.from_types(list(map(_generalize_type, numba_type)))  # type: ignore[call-overload]
    return types.unliteral(numba_type)
