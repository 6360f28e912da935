"""The gradients of softmax and its logarithm, with the formulas of portable/softmax.py.

Vectors run along the axis if it is the last, and otherwise across it, with a softmax in each lane.
"""

import math
from functools import partial

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.rows import padded
from opwire_kernels.cpu.simd import (
    LANES,
    Vector,
    any_lane,
    load,
    prefetch,
    splat,
    store,
    total,
    where,
)
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.softmax import DOMINANT
from opwire_kernels.table import Array, Namespace

_SHORT = 24
"""Rows shorter than this use scalar code, since summing the lanes of a vector costs too much."""


def _gradient(
    name: str, xp: Namespace, x: Array, gradient: Array, *, axis: tuple[int, ...]
) -> Array:
    if axis:
        length, inner = x.shape[axis[0]], math.prod(x.shape[axis[0] :][1:])
        out, failed = empty(x.shape, x.dtype), np.zeros(1, bool)
        count = x.size // (length * inner) * -(-inner // LANES)
        cost = 4 * max(length * (LANES if inner > 1 else 1), LANES)
        arrays = readable(x), readable(gradient), out.ravel(), failed
        is_log = name == "log_softmax_grad"
        if inner == 1 and length < _SHORT:
            spread(_with_scalars, count, 4 * length, is_log, length, *arrays)
        else:
            spread(_with_vectors, count, cost, is_log, length, inner, *arrays)
        if not failed[0]:
            return out
        del out, arrays
    return PORTABLE[name].run(xp, x, gradient, axis=axis)


for _name in ("softmax_grad", "log_softmax_grad"):
    kernel(_name, scratch=PORTABLE[_name].scratch)(partial(_gradient, _name))


@inlined
def _load_both(x: Array, g: Array, at: int, count: int) -> tuple[Vector, Vector]:
    """A vector of x and one of g, with 0 in the lanes from `count` on."""
    return padded(load(x, at, count), count, 0.0), padded(load(g, at, count), count, 0.0)


@compiled
def _with_vectors(
    start: int,
    stop: int,
    is_log: bool,
    length: int,
    inner: int,
    x: Array,
    g: Array,
    out: Array,
    failed: Array,
) -> None:
    """Sets `failed` if any result is not finite."""
    groups, step = -(-inner // LANES), LANES if inner == 1 else inner
    zeros = checks = splat(0.0)
    for item in range(start, stop):
        outer, column = item // groups, item % groups * LANES
        first, end = outer * length * inner + column, (outer + 1) * length * inner
        width = min(inner - column, LANES) if inner > 1 else LANES

        top_x = top_g = rest_x = rest_g = zeros
        for at in range(first, end, step):
            p, q = _load_both(x, g, at, min(width, end - at))
            prefetch(x, at + 8 * step)
            prefetch(g, at + 8 * step)
            is_top = p > DOMINANT
            top_x, rest_x = top_x + where(is_top, p, 0.0), rest_x + where(is_top, 0.0, p)
            top_g, rest_g = top_g + where(is_top, q, 0.0), rest_g + where(is_top, 0.0, q)
        top_x, rest_x = _summed(top_x, inner), _summed(rest_x, inner)
        top_g, rest_g = _summed(top_g, inner), _summed(rest_g, inner)
        all_x, all_g, mean = top_x + rest_x, top_g + rest_g, zeros
        if not is_log:
            for at in range(first, end, step):
                p, q = _load_both(x, g, at, min(width, end - at))
                mean += p * (q - top_g)
            mean = _summed(mean, inner)

        for at in range(first, end, step):
            count = min(width, end - at)
            p, q = _load_both(x, g, at, count)
            if is_log:
                slope = where(p > DOMINANT, q * rest_x - p * rest_g, q * all_x - p * all_g)
            else:
                slope = p * ((q - top_g) * all_x - mean)
            store(out, at, count, slope)
            checks += slope * 0.0
    if any_lane(checks != 0.0):
        failed[0] = True


@inlined
def _summed(partial_sums: Vector, inner: int) -> Vector:
    return splat(total(partial_sums)) if inner == 1 else partial_sums


@compiled
def _with_scalars(
    start: int, stop: int, is_log: bool, length: int, x: Array, g: Array, out: Array, failed: Array
) -> None:
    """`_with_vectors` for a short last axis, in scalar code."""
    check = 0.0
    for first in range(start * length, stop * length, length):
        p, q, slopes = x[first : first + length], g[first : first + length], out[first:]
        top_x = top_g = rest_x = rest_g = mean = 0.0
        for k in range(length):
            if p[k] > DOMINANT:
                top_x, top_g = top_x + p[k], top_g + q[k]
            else:
                rest_x, rest_g = rest_x + p[k], rest_g + q[k]
        all_x, all_g = top_x + rest_x, top_g + rest_g
        for k in range(0 if is_log else length):
            mean += p[k] * (q[k] - top_g)
        for k in range(length):
            if not is_log:
                slope = p[k] * ((q[k] - top_g) * all_x - mean)
            elif p[k] > DOMINANT:
                slope = q[k] * rest_x - p[k] * rest_g
            else:
                slope = q[k] * all_x - p[k] * all_g
            slopes[k] = slope
            check += slope * 0.0
    if check != 0.0:
        failed[0] = True
