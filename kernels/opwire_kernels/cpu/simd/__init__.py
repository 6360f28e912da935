"""Vectors for Numba kernels: LANES numbers that take Python's operators, each lane on its own.

LLVM maps them onto whatever registers the machine has. Left to vectorize a loop by itself, it
gives up at the first branch, and it cannot overlap the long chains of a polynomial.
"""

from opwire_kernels.cpu.simd.lanes import (
    LANES,
    Vector,
    any_lane,
    fma,
    largest,
    polynomial,
    rarely,
    reinterpret,
    splat,
    total,
    where,
    with_lane,
)
from opwire_kernels.cpu.simd.memory import (
    AHEAD,
    fence,
    itemsize,
    load,
    prefetch,
    stack_array,
    store,
    stream,
    vectors,
)

__all__ = [
    "AHEAD",
    "LANES",
    "Vector",
    "any_lane",
    "fence",
    "fma",
    "itemsize",
    "largest",
    "load",
    "polynomial",
    "prefetch",
    "rarely",
    "reinterpret",
    "splat",
    "stack_array",
    "store",
    "stream",
    "total",
    "vectors",
    "where",
    "with_lane",
]
