"""Copies of large arrays in any layout, on all cores."""

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import DType
from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.grid import fill_blocks
from opwire_kernels.table import Array

_BLOCK = 1 << 20


def copied(array: Array, dtype: DType | None = None) -> Array:
    """The array in new contiguous memory."""
    dtype = array.dtype if dtype is None else dtype
    if array.nbytes < pool.POOLED_FROM:
        return np.array(array, dtype, order="C")
    copy_into(out := pool.empty(array.shape, dtype), array)
    return out


def copy_into(out: Array, array: Array) -> None:
    """`out[...] = array`, for arrays that do not overlap."""
    if array.dtype == out.dtype and out.itemsize <= 8 and direct.is_worthwhile(out.size):
        bits = f"u{out.itemsize}"
        direct.fill(out.view(bits), _same, [array.view(bits)])
    elif out.size > _BLOCK:
        fill_blocks(_assign, out, [array], _BLOCK)
    else:
        _assign(out, array)


def _same(x: Scalar) -> Scalar:
    return x.tracer.emit("cast", (x,), x.dtype)


def _assign(out: Array, array: Array) -> None:
    out[...] = array
