"""Grids, dtypes and arguments, in the forms that the kernels need. CuPy checks none of these."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opwire_kernels.table import Array, Namespace

THREADS = 256
"""The most threads in a block."""

FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "uint8", "uint16", "uint32", "uint64")
"""Signed integers run as unsigned ones: the bits are the same, and C++ lets those wrap."""


def wide(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype in which sums and products accumulate: `Wide<T>` in common.cuh."""
    return np.dtype("float64" if np.dtype(dtype).kind == "f" else "uint64")


def operand(xp: Namespace, array: Array) -> Array:
    """The array, contiguous and in one of NUMBERS."""
    array = xp.ascontiguousarray(array)
    return array.view(f"u{array.itemsize}") if array.dtype.kind == "i" else array


def struct(fields: Iterable[int]) -> np.ndarray[Any, Any]:
    """A struct of `Index` fields. CuPy passes a host array with one element by value."""
    values = np.fromiter(fields, np.int64)
    return values.view(f"V{values.nbytes}")


def one_thread_each(count: int) -> tuple[tuple[int], tuple[int]]:
    """The grid and the block. A grid holds 2^39 threads, more than any GPU has bytes."""
    return (ceil_div(count, THREADS),), (THREADS,)


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
