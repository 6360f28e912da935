"""Pow_bp. Vector code does the ordinary lanes, and the few odd ones are done again with care."""

import math

import numpy as np

from opwire_kernels.cpu.broadcasting import (
    BLOCK,
    SPARE,
    Operand,
    Window,
    add_back,
    broadcast,
    read,
    window,
)
from opwire_kernels.cpu.compiler import compiled, helper, inlined
from opwire_kernels.cpu.elementary import exp_pair, exp_rough, log_pair, log_rough
from opwire_kernels.cpu.simd import (
    LANES,
    Vector,
    any_lane,
    fence,
    fma,
    itemsize,
    rarely,
    stack_array,
    store,
    stream,
    where,
    with_lane,
)
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

# While x, y and x^y are all within a factor of 2^300 of 1, no product of them leaves the range.
_MODERATE = 2.0**300
_MODERATE_LOG = math.log(_MODERATE)
_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)
_LARGEST = float(np.finfo(np.float64).max)

_STRIP = 1 << 14
_MAX_STRIPS = 256

Pair = tuple[Array, Array]
"""An output, which is empty for a stretched input, and where that one's terms go instead."""


def _strips(size: int, x: Array, y: Array) -> int:
    """Terms are summed strip by strip. The shapes alone fix the strips, and so the bits."""
    sums = sum(array.size for array in (x, y) if array.size < size)
    return min(-(-size // _STRIP), _MAX_STRIPS, max(2, size // (32 * sums + 1)))


def _scratch(x: Array, y: Array, dldz: Array) -> int:
    size = math.prod(np.broadcast_shapes(x.shape, y.shape, dldz.shape))
    return 8 * (_strips(size, x, y) + 1) * sum(v.size for v in (x, y) if v.size < size)


@kernel("Pow_bp", scratch=_scratch)
def power_bp(xp: Namespace, x: Array, y: Array, dldz: Array) -> tuple[Array, ...]:
    shape, operands = broadcast(x, y, dldz)
    size = math.prod(shape)
    strips = _strips(size, x, y)
    gradients = [
        (empty((v.size * (v.size == size),), v.dtype), np.zeros((strips, v.size * (v.size < size))))
        for v in (x, y)
    ]
    span = -(-size // (strips * BLOCK)) * BLOCK
    spread(_gradients, strips, 8 * span, span, size, *operands, *gradients)
    return tuple(
        (sums.sum(axis=0) if sums.size else out).reshape(v.shape)
        for v, (out, sums) in zip((x, y), gradients, strict=True)
    )


@compiled
def _gradients(
    start: int,
    stop: int,
    span: int,
    size: int,
    xs: Operand,
    ys: Operand,
    gs: Operand,
    dxs: Pair,
    dys: Pair,
) -> None:
    dtype = xs[0].dtype
    spares = stack_array(SPARE, dtype), stack_array(SPARE, dtype), stack_array(SPARE, dtype)
    x_terms, y_terms = stack_array(BLOCK, np.float64), stack_array(BLOCK, np.float64)
    for strip in range(start, stop):
        for at in range(strip * span, min(size, (strip + 1) * span), BLOCK):
            count = min(BLOCK, size - at)
            x, y = window(xs, spares[0], at, count), window(ys, spares[1], at, count)
            g = window(gs, spares[2], at, count)
            _block(x, y, g, at, count, (dxs[0], x_terms), (dys[0], y_terms))
            if not len(dxs[0]):
                add_back(dxs[1][strip], xs[1], x_terms, at, count)
            if not len(dys[0]):
                add_back(dys[1][strip], ys[1], y_terms, at, count)
    fence()


@helper
def _block(xs: Window, ys: Window, gs: Window, at: int, count: int, dxs: Pair, dys: Pair) -> None:
    for i in range(0, count, LANES):
        x, y, g = read(xs, i), read(ys, i), read(gs, i)
        dx, dy, ordinary = _float32(x, y, g) if itemsize(xs[0]) == 4 else _float64(x, y, g)
        if rarely(any_lane(~ordinary)):
            dx, dy = _odd(x, y, g)
        _deliver(dxs, at, i, count, where(y == 0, 0, dx))
        _deliver(dys, at, i, count, dy)


@inlined
def _deliver(to: Pair, at: int, index: int, count: int, vector: Vector) -> None:
    out, terms = to
    if len(out):
        stream(out, at + index, count - index, vector)
    else:
        store(terms, index, LANES, vector)


@inlined
def _float32(x: Vector, y: Vector, g: Vector) -> tuple[Vector, Vector, Vector]:
    """Both gradients for a positive x, and which lanes are ordinary."""
    log_x = log_rough(x)
    t = fma(y, log_x, -log_x)
    slope = g * exp_rough(t)
    return slope * y, slope * x * log_x, fma(t, t, log_x * log_x) < _MODERATE_LOG**2


@inlined
def _float64(x: Vector, y: Vector, g: Vector) -> tuple[Vector, Vector, Vector]:
    log_x, log_low = log_pair(x)
    t = y * log_x
    power = exp_pair(t, fma(y, log_low, fma(y, log_x, -t)))
    moderate = (fma(t, t, log_x * log_x) < _MODERATE_LOG**2) & (abs(y) > 1 / _MODERATE)
    return g * (power / x * y), g * (power * log_x), moderate | (y == 0) & (abs(log_x) < 700)


@helper
def _odd(x: Vector, y: Vector, g: Vector) -> tuple[Vector, Vector]:
    """Negative bases and zeros are common in real data, so they stay in vector code too."""
    dx, dy, ordinary = _float64(abs(x), y, g)
    is_even, is_whole = math.floor(0.5 * y) == 0.5 * y, math.floor(y) == y
    dx = where(x < 0, where(is_even, -dx, where(is_whole, dx, math.nan)), dx)
    flat = (x == 0) & (y >= 1)
    dx, dy = where(flat, g * y * where(y == 1, 1, 0), dx), where(x <= 0, 0, dy)
    odd = ~(ordinary | flat)
    for lane in range(LANES if any_lane(odd) else 0):
        if odd[lane]:
            careful_dx, careful_dy = _careful(x[lane], y[lane], g[lane])
            dx, dy = with_lane(dx, lane, careful_dx), with_lane(dy, lane, careful_dy)
    return dx, dy


@helper
def _careful(x: float, y: float, g: float) -> tuple[float, float]:
    """The portable kernel's method, for one element."""
    if x == 0 or not (math.isfinite(x) and math.isfinite(y)):
        return g * (y * np.power(x, y - 1)), 0.0 if x <= 0 else g * (np.power(x, y) * np.log(x))
    whole = np.power(x, y)
    mantissa, exponent = math.frexp(whole)
    if math.isinf(whole) or abs(whole) < _SMALLEST_NORMAL:
        root = min(max(np.power(abs(x), y / 4), _SMALLEST_NORMAL), _LARGEST)
        mantissa, exponent = math.frexp(root)
        mantissa, exponent = math.copysign(mantissa**4, whole), 4 * exponent
    (gm, ge), (xm, xe), (ym, ye) = math.frexp(g), math.frexp(x), math.frexp(y)
    dx = math.ldexp(mantissa / xm * ym * gm, exponent - xe + ye + ge)
    return dx, 0.0 if x < 0 else math.ldexp(mantissa * math.log(x) * gm, exponent + ge)
