"""Kernel decorators, and the machine instructions that Numba does not expose."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from .kernel_dispatch import KernelDispatcher

type Kernel = Callable[..., Any]

# ``array[as_unsigned(i)]`` skips the wraparound check for negative indices.
as_unsigned: Any = np.uintp
# Converts a narrow or unsigned integer, or types a variable that starts as a literal.
as_int64: Callable[[int], int] = np.int64  # type: ignore[assignment]
intrinsic: Callable[[Kernel], Kernel] = extending.intrinsic

_DEFAULT_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_BYTE_POINTER = ir.IntType(8).as_pointer()
_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)


def kernel_with_options(**options: Any) -> Callable[[Kernel], Kernel]:
    """Return a decorator that compiles with Numba's `options`."""
    return lambda function: KernelDispatcher(function, _DEFAULT_OPTIONS | options)


# A kernel allocates nothing, so passing an array does no reference counting.
kernel = kernel_with_options()
# Inlined into other kernels.
inline_kernel = kernel_with_options(forceinline=True)


def _get_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def as_bytes(typing_context: Any, array: Any) -> Any:
    """Return ``array.view(np.uint8)`` of a contiguous vector, without the checks of `view`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(signature.return_type)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, _BYTE_POINTER),
            shape=[builder.mul(source.nitems, source.itemsize)],
            strides=[_I64(1)],
            itemsize=1,
            meminfo=None,
        )
        return view._getvalue()

    return types.uint8[::1](array), generate


@intrinsic
def load_word(typing_context: Any, buffer: Any, index: Any) -> Any:
    """Read the eight bytes at ``buffer[index]`` as a little-endian uint64. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.uint64(buffer, types.intp), generate


@intrinsic
def store_word(typing_context: Any, buffer: Any, index: Any, word: Any) -> Any:
    """Write a uint64 to the eight bytes at ``buffer[index]``. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _I64.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(buffer, types.intp, types.uint64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Prefetch the item at a flat index of a contiguous array. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _get_address(context, builder, signature, arguments), _BYTE_POINTER
        )
        function_type = ir.FunctionType(ir.VoidType(), [_BYTE_POINTER, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [_BYTE_POINTER], function_type)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic
def hash_uint64(typing_context: Any, word: Any) -> Any:
    """Hash a uint64: XOR the halves of its 128-bit product with a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(builder.zext(arguments[0], _I128), _I128(0x9E3779B97F4A7C15))
        high = builder.trunc(builder.lshr(product, _I128(64)), _I64)
        return builder.xor(high, builder.trunc(product, _I64))

    return types.uint64(types.uint64), generate


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    """Return the number of set bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate
