"""A SIMD vector of 16 scalars as a Numba type. LLVM maps it to the machine's vector registers.

The loops of a transport problem are too short for automatic vectorization. Explicit vectors also
fix the order of additions, so that every kernel computes the same cost. ``+``, ``-``, ``*``, ``&``
and ``<<`` are elementwise. Loads and stores take a flat index and do not check bounds.
"""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from ..utils.jit import intrinsic

N_LANES = 16
_I32 = ir.IntType(32)


class SIMDVector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"SIMDVector({dtype})")


@extending.register_model(SIMDVector)
class _SIMDVectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: SIMDVector) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, N_LANES))


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    vector_type = context.get_value_type(SIMDVector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())


def _emit_shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(order))


def _emit_minimum(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
    compare = builder.fcmp_ordered if dtype in types.real_domain else builder.icmp_signed
    return builder.select(compare("<", a, b), a, b)


def _emit_reduction(builder: Any, vector: Any, combine: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        low, high = list(range(half)), list(range(half, 2 * half))
        vector = combine(_emit_shuffle(builder, vector, low), _emit_shuffle(builder, vector, high))
    return builder.extract_element(vector, _I32(0))


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, arguments), align=1)

    return SIMDVector(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _emit_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, SIMDVector(array.dtype)), generate


@intrinsic
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Copy `scalar` to every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        undefined = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(undefined, arguments[0], _I32(0))
        return _emit_shuffle(builder, first, [0] * N_LANES)

    return SIMDVector(scalar)(scalar), generate


@intrinsic
def sign_extend(typing_context: Any, vector: Any) -> Any:
    """Convert int32 lanes to int64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(arguments[0], context.get_value_type(signature.return_type))

    return SIMDVector(types.int64)(SIMDVector(types.int32)), generate


@intrinsic
def minimum(typing_context: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_minimum(builder, a.dtype, *arguments)

    return a(a, a), generate


@intrinsic
def add_square(typing_context: Any, total: Any, x: Any) -> Any:
    """Return ``total + x * x`` in float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(arguments[0].type, [arguments[0].type] * 3)
        name = f"llvm.fmuladd.v{N_LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [arguments[1], arguments[1], arguments[0]])

    return total(total, total), generate


@intrinsic
def reduce_min(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_reduction(builder, arguments[0], partial(_emit_minimum, builder, vector.dtype))

    return vector.dtype(vector), generate


@intrinsic
def reduce_sum(typing_context: Any, vector: Any) -> Any:
    """Return the sum of floating-point lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_reduction(builder, arguments[0], builder.fadd)

    return vector.dtype(vector), generate


def _define_operator(function: Any, integer_instruction: str, float_instruction: str = "") -> None:
    @extending.type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, SIMDVector) and a == b else None

    @extending.lower_builtin(function, SIMDVector, SIMDVector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_float = signature.return_type.dtype in types.real_domain
        return getattr(builder, float_instruction if is_float else integer_instruction)(*arguments)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.and_, "and_")
_define_operator(operator.lshift, "shl")
