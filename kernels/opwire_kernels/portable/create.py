import math
from typing import Any

from opwire_kernels.indices import checked_whole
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


@kernel("onehot", moves=True, scratch=lambda indices, **_: 64 * indices.size)
def onehot(
    xp: Namespace,
    indices: Array,
    *,
    axis: int,
    depth: int,
    on: float,
    off: float,
    dtype: Any,
) -> Array:
    axis %= indices.ndim + 1
    outer, inner = indices.shape[:axis], indices.shape[axis:]
    hot = checked_whole(xp, "indices", indices)
    hot = (xp.clip(hot, -1.0, 2.0**62) if hot.dtype.kind == "f" else hot).astype(xp.int64)
    result = xp.full((math.prod(outer), depth, math.prod(inner)), off, dtype)
    if result.size:
        places = xp.flatnonzero((hot >= 0) & (hot < depth))
        width = result.shape[2]
        result[places // width, hot[places], places % width] = xp.full((), on, dtype)
    return result.reshape((*outer, depth, *inner))
