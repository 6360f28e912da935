"""Softmax along the last axes of float32, for sizes too small or rows too long to be fused."""

import math

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.elementary import exp_rough
from opwire_kernels.cpu.simd import LANES, Vector, largest, load, splat, store, total, where
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.reduction import Axes, reduced_count
from opwire_kernels.table import Array, Namespace

_LANE_NUMBERS = np.arange(LANES, dtype=np.float64)
_MIN_EXPONENT = -200.0
"""The exponential of this, or of anything less, is 0 in float32."""


def are_last_axes(x: Array, axis: Axes) -> bool:
    rank = len(x.shape)
    return [k % rank for k in axis] == [*range(rank - len(axis), rank)]


def _is_rows(x: Array, axis: Axes) -> bool:
    return x.dtype == np.float32 and are_last_axes(x, axis)


def _scratch(x: Array, *, axis: Axes) -> int:
    """Rows need none. The portable kernel runs any other input."""
    return (
        0 if _is_rows(x, axis) else PORTABLE["softmax"].scratch_bytes(x.size, [x], {"axis": axis})
    )


@kernel("softmax", scratch=_scratch)
def softmax(xp: Namespace, x: Array, *, axis: Axes) -> Array:
    if not _is_rows(x, axis):
        return PORTABLE["softmax"].run(xp, x, axis=axis)
    out, width = empty(x.shape, x.dtype), reduced_count(x.shape, axis)
    spread(_softmax, x.size // width, 4 * max(width, LANES), width, readable(x), out.ravel())
    return out


@inlined
def padded(vector: Vector, count: int, filler: float) -> Vector:
    """The vector with `filler` in the lanes from `count` on."""
    if count >= LANES:
        return vector
    return where(load(_LANE_NUMBERS, 0, LANES) < count, vector, filler)


@compiled
def _softmax(start: int, stop: int, width: int, x: Array, out: Array) -> None:
    """The maximum skips a NaN, but the NaN still reaches the row's sum, and so every result."""
    for first in range(start * width, stop * width, width):
        end, tops, sums = first + width, splat(-math.inf), splat(0.0)
        for at in range(first, end, LANES):
            scores = padded(load(x, at, end - at), end - at, -math.inf)
            tops = where(scores > tops, scores, tops)
        top = largest(tops)
        for at in range(first, end, LANES):
            shifted = load(x, at, end - at) - top
            powers = exp_rough(where(shifted < _MIN_EXPONENT, _MIN_EXPONENT, shifted))
            store(out, at, end - at, powers)
            sums += padded(powers, end - at, 0.0)
        scale = 1 / total(sums)
        for at in range(first, end, LANES):
            store(out, at, end - at, load(out, at, end - at) * scale)


@inlined
def row_mean(x: Array, first: int, end: int, origin: float) -> float:
    """The mean of `x[first:end] - origin`, in float64."""
    sums = splat(0.0)
    for at in range(first, end, LANES):
        sums += padded(load(x, at, end - at) - origin, end - at, 0.0)
    mean: float = total(sums) / (end - first)
    return mean
