"""Softmax and the mean along the last axes of a float32 array, the usual case in models.

A row stays in the cache between passes, and the cores share the rows.
"""

import math
from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.elementary import exp_rough
from opwire_kernels.cpu.simd import LANES, Vector, largest, load, splat, store, total, where
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.reduction import Axes, reduced_count, reduced_shape
from opwire_kernels.table import Array, Namespace, Scratch

_LANE_NUMBERS = np.arange(LANES, dtype=np.float64)
_MIN_EXPONENT = -200.0
"""The exponential of this, or of anything less, is 0 in float32."""


def are_last_axes(x: Array, axis: Axes) -> bool:
    rank = len(x.shape)
    return [k % rank for k in axis] == [*range(rank - len(axis), rank)]


def _is_rows(x: Array, axis: Axes) -> bool:
    return x.dtype == np.float32 and are_last_axes(x, axis)


def _unless_rows(op_name: str) -> Scratch:
    """No scratch for rows, and the portable kernel's for any other input, which that one runs."""

    def scratch(x: Array, **args: Any) -> int:
        portable = PORTABLE[op_name].scratch_bytes(x.size, [x], args)
        return 0 if _is_rows(x, args["axis"]) else portable

    return scratch


@kernel("softmax", scratch=_unless_rows("softmax"))
def softmax(xp: Namespace, x: Array, *, axis: Axes) -> Array:
    if not _is_rows(x, axis):
        return PORTABLE["softmax"].run(xp, x, axis=axis)
    out, width = empty(x.shape, x.dtype), reduced_count(x.shape, axis)
    spread(_softmax, x.size // width, 4 * max(width, LANES), width, readable(x), out.ravel())
    return out


@kernel("reduce_mean", scratch=_unless_rows("reduce_mean"))
def reduce_mean(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if not _is_rows(x, axis):
        return PORTABLE["reduce_mean"].run(xp, x, axis=axis, keep_dims=keep_dims)
    out = empty(reduced_shape(x.shape, axis, keep_dims), x.dtype)
    width = x.size // out.size
    spread(_mean, out.size, max(width, LANES), width, readable(x), out.ravel())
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


@compiled
def _mean(start: int, stop: int, width: int, x: Array, out: Array) -> None:
    for row in range(start, stop):
        out[row] = row_mean(x, row * width, (row + 1) * width, 0.0)


@inlined
def row_mean(x: Array, first: int, end: int, origin: float) -> float:
    """The mean of `x[first:end] - origin`, in float64."""
    sums = splat(0.0)
    for at in range(first, end, LANES):
        sums += padded(load(x, at, end - at) - origin, end - at, 0.0)
    mean: float = total(sums) / (end - first)
    return mean
