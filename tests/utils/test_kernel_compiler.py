"""Kernels compute what their Python functions do, and other Numba functions are unaffected."""

import gc

import numba
import numpy as np
import pytest

from sktext.utils.arrays import as_read_only
from sktext.utils.jit import as_bytes, as_unsigned, inline_kernel, kernel, kernel_with_options


@inline_kernel
def clip_value(value, low, high):
    return min(max(value, low, -100), high)


@kernel
def copy_items(source, indices, out):
    for n in range(len(indices)):
        i, j, k = indices[n, 0], indices[n, 1], indices[n, 2]
        out[i, as_unsigned(n), k] = clip_value(source[i, j, k], 2, 40) + source[-1][j][0]


@kernel
def sum_bytes(array):
    total = 0
    for byte in as_bytes(array):
        total += byte
    return total


@kernel_with_options(boundscheck=True)
def get_item(array, index):
    return array[index]


@pytest.mark.parametrize(("dtype", "order"), [("i2", "C"), ("f4", "F"), ("?", "C")])
def test_indexing_equals_numpy(dtype, order):
    rng = np.random.default_rng(0)
    source = np.asarray(rng.integers(0, 50, (3, 4, 5)), dtype, order)
    indices = rng.integers([-3, -4, -5], [3, 4, 5], (30, 3), np.int8)
    out, expected = np.zeros((2, 3, 30, 5), np.float32)
    copy_items(source, indices, out)
    for n, (i, j, k) in enumerate(indices):
        expected[i, n, k] = np.clip(float(source[i, j, k]), 2, 40) + source[-1, j, 0]
    np.testing.assert_array_equal(out, expected)


def test_read_only_array_needs_no_further_specialization():
    array = np.arange(1000, 1009, dtype=np.uint32)
    assert sum_bytes(array) == sum_bytes(as_read_only(array)) == sum(array.tobytes())
    assert len(sum_bytes.signatures) == 1
    assert gc.isenabled()


@pytest.mark.skipif(numba.config.BOUNDSCHECK == 0, reason="the variable overrides the option")
def test_bounds_are_checked_on_request():
    assert get_item(np.arange(3), -3) == 0
    for index in (3, -4, np.uint64(2**64 - 1)):
        with pytest.raises(IndexError):
            get_item(np.arange(3), index)


def test_other_numba_functions_still_allocate():
    sum_bytes(np.arange(3))
    assert numba.njit(lambda n: max([min(i, 2) for i in range(n)]))(5) == 2
