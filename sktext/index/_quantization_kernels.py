"""Upper bounds on dot products, from rows of 8-bit integers.

``codes[panel, pair, lane]`` contains two adjacent features of the row ``panel * LANES + lane``.
A query's features are 16-bit integers, also in pairs. The product is plain vector arithmetic, in a
shape that LLVM turns into x86's instruction for sums of two 16-bit products.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numpy import ndarray

from ..utils.jit import intrinsic, kernel, kernel_with_options

# Numba compiles for these, and keys its cache by them.
_CONFIGURED_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (
    codegen.get_host_cpu_features() if _CONFIGURED_FEATURES is None else _CONFIGURED_FEATURES
)
HAS_AVX2 = "+avx2" in _FEATURES
# The sums of a group of queries by a panel of rows fill twelve vector registers.
QUERIES_PER_GROUP, LANES = 6, 32 if "+avx512bw" in _FEATURES else 16
QUERY_UNIT = 2**15 - 1

_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


@kernel_with_options(fastmath={"reassoc", "contract", "nsz"})
def quantize(
    rows: ndarray, center: ndarray, row: ndarray, codes: ndarray, factors: ndarray
) -> None:
    """Write each row as ``center + scale * code + error``. `row` is a buffer for one code.

    ``factors[panel, :, lane]`` receives ``scale / QUERY_UNIT``, and a bound on what the errors of
    the row and of a unit query add to their product.
    """
    rounding = 0.5 * np.sqrt(center.size) / QUERY_UNIT
    pairs = row.view(np.int16)
    for i in range(rows.shape[0]):
        values, panel, lane = rows[i], i // LANES, i % LANES
        largest = np.int32(1 << 23 | 1 << 29)  # about 1e-19, whose reciprocal is finite
        for j in range(center.size):  # comparing the bits as integers vectorizes
            largest = max(largest, np.float32(abs(values[j] - center[j])).view(np.int32))
        scale = np.int32(largest).view(np.float32) / np.float32(127)
        factor, errors, squares = np.float32(1) / scale, np.float32(0), np.float32(0)
        for j in range(center.size):
            value = np.float32(values[j] - center[j]) * factor
            code = np.rint(value)
            row[j] = np.int32(code)
            errors += (value - code) * (value - code)
            squares += code * code
        for j in range(pairs.size):
            codes[panel, j, lane] = pairs[j]
        factors[panel, 0, lane] = scale / QUERY_UNIT
        factors[panel, 1, lane] = scale * (np.sqrt(errors) + rounding * np.sqrt(squares))


@intrinsic
def _bound_group(typing_context: Any, codes: Any, factors: Any, queries: Any, out: Any) -> Any:
    """Fill ``out[:QUERIES_PER_GROUP, :LANES]`` for one panel. Each row is contiguous."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, factors, queries, out = (
            context.make_array(array_type)(context, builder, value)
            for array_type, value in zip(signature.args, arguments, strict=True)
        )

        def get_pointer(array: Any, row: Any, item: Any, count: int, column: Any = None) -> Any:
            stride = builder.extract_value(array.strides, 0)
            row = stride.type(row) if isinstance(row, int) else row
            start = array.data if column is None else builder.gep(array.data, [column])
            vector = ir.VectorType(item, count).as_pointer()
            return cgutils.pointer_add(builder, start, builder.mul(row, stride), vector)

        def shuffle(vector: Any, lanes: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, LANES)(list(lanes)))

        wide, zeros = ir.VectorType(_I32, 2 * LANES), ir.VectorType(_I32, LANES)(None)
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(QUERIES_PER_GROUP)]
        with cgutils.for_range(builder, builder.extract_value(codes.shape, 0)) as loop:
            code = builder.load(get_pointer(codes, loop.index, _I8, 2 * LANES), align=1)
            code = builder.sext(code, wide)
            for query, total in enumerate(sums):
                pair = builder.load(get_pointer(queries, query, _I32, 1, loop.index), align=1)
                pairs = builder.bitcast(shuffle(pair, [0] * LANES), ir.VectorType(_I16, 2 * LANES))
                products = builder.mul(code, builder.sext(pairs, wide))
                halves = (shuffle(products, range(first, 2 * LANES, 2)) for first in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
        scale, error = (builder.load(get_pointer(factors, i, _F32, LANES), align=1) for i in (0, 1))
        for query, total in enumerate(sums):
            product = builder.fmul(builder.sitofp(builder.load(total), scale.type), scale)
            builder.store(
                builder.fadd(product, error), get_pointer(out, query, _F32, LANES), align=1
            )
        return context.get_dummy_value()

    return types.void(codes, factors, queries, out), generate


@kernel
def compute_bounds(codes: ndarray, factors: ndarray, queries: ndarray, out: ndarray) -> None:
    """Bound the product of each query with each centered row. Groups and panels are full."""
    for panel in range(codes.shape[0]):
        for first in range(0, queries.shape[0], QUERIES_PER_GROUP):
            _bound_group(
                codes[panel], factors[panel], queries[first:], out[first:, panel * LANES :]
            )
