import math
from typing import Any

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("fill", "create", "fill_as", "zeros_as", "ones_as", moves=True)
def filled(xp: Namespace, *like: Array, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
    return xp.full(shape, value, dtype)


@kernel("range", scratch=8)
def arange(xp: Namespace, *, start: float, step: float, count: int, dtype: Any) -> Array:
    if dtype.kind in "iu":  # Every element fits, so wrapping on the way does no harm.
        values, start, step = xp.arange(count, dtype=xp.uint64), start % 2**64, step % 2**64
    else:
        values, start, step = xp.arange(count, dtype=xp.float64), float(start), float(step)
    if step != 1:
        values *= step
    if start:
        values += start
    return values


@kernel("lin_space", scratch=8)
def lin_space(xp: Namespace, *, start: float, stop: float, number: int, dtype: Any) -> Array:
    if math.isinf(stop - start) and math.isfinite(stop) and math.isfinite(start):
        halves = xp.linspace(start / 2, stop / 2, number)
        return xp.multiply(halves, 2, out=halves)
    return xp.linspace(float(start), float(stop), number)
