"""The gradients of x^y. Vector code does the ordinary lanes, and scalar code redoes the rest."""

import math

import numpy as np

from opwire_kernels import float64
from opwire_kernels.cpu.broadcasting import (
    BLOCK,
    PADDED,
    Operand,
    add_back,
    broadcast,
    read,
    window,
)
from opwire_kernels.cpu.codegen import direct, power_gradients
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
from opwire_kernels.cpu.threads import in_order, spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

# While x, y and x^y are all within a factor of 2^300 of 1, no product of them leaves the range.
_MODERATE = 2.0**300
_MODERATE_LOG = math.log(_MODERATE)

_STRIP = 1 << 14
_MAX_STRIPS = 256

Gradient = tuple[Array, Array]
"""A flat output, and each strip's partial sums. Only a broadcast input uses the sums."""


def _strips(size: int, x: Array, y: Array) -> int:
    """How many strips to sum separately. That depends only on the shapes, so rounding does too."""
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
    gradients = [_gradient_of(v, size, strips) for v in (x, y)]
    is_plain = x.dtype == np.float32 and x.size == y.size == dldz.size == size
    if is_plain and direct.is_worthwhile(size):
        (dx, _), (dy, _) = gradients
        if power_gradients.fill(readable(x), readable(y), readable(dldz), dx, dy):
            return dx.reshape(x.shape), dy.reshape(y.shape)
    span = -(-size // (strips * BLOCK)) * BLOCK
    spread(_of_strips, strips, 8 * span, span, size, *operands, *gradients)
    return tuple(
        (sums.sum(axis=0) if sums.size else out).reshape(v.shape)
        for v, (out, sums) in zip((x, y), gradients, strict=True)
    )


def _gradient_of(array: Array, size: int, strips: int) -> Gradient:
    if array.size < size:
        return np.empty(0, array.dtype), np.zeros((strips, array.size))
    return empty((size,), array.dtype), np.empty((0, 0))


def _of_strips(start: int, stop: int, span: int, size: int, *arrays: Operand | Gradient) -> None:
    """Runs in cancellable steps, since broadcasting can make a single strip take seconds."""
    first, end = start * span, min(stop * span, size)
    in_order(_gradients, -((first - end) // BLOCK), 8 * BLOCK, first, span, size, *arrays)


@compiled
def _gradients(
    start: int,
    stop: int,
    first: int,
    span: int,
    size: int,
    xs: Operand,
    ys: Operand,
    gs: Operand,
    dxs: Gradient,
    dys: Gradient,
) -> None:
    dtype = xs[0].dtype
    buffers = stack_array(PADDED, dtype), stack_array(PADDED, dtype), stack_array(PADDED, dtype)
    x_terms, y_terms = stack_array(BLOCK, np.float64), stack_array(BLOCK, np.float64)
    (x_out, x_sums), (y_out, y_sums) = dxs, dys
    for at in range(first + start * BLOCK, first + stop * BLOCK, BLOCK):
        strip, count = at // span, min(BLOCK, size - at)
        x, y = window(xs, buffers[0], at, count), window(ys, buffers[1], at, count)
        g = window(gs, buffers[2], at, count)
        for i in range(0, count, LANES):
            dx, dy = _terms(read(x, i), read(y, i), read(g, i), itemsize(x_out) == 4)
            _store_gradient(dx, x_out, x_terms, at, i)
            _store_gradient(dy, y_out, y_terms, at, i)
        if len(x_sums):
            add_back(x_sums[strip], xs[1], x_terms, at, count)
        if len(y_sums):
            add_back(y_sums[strip], ys[1], y_terms, at, count)
    fence()


@inlined
def _store_gradient(vector: Vector, out: Array, terms: Array, block: int, index: int) -> None:
    """Store a gradient in its output, or in `terms` if it still has to be summed."""
    if len(out):
        stream(out, block + index, len(out) - block - index, vector)
    else:
        store(terms, index, LANES, vector)


@inlined
def _terms(x: Vector, y: Vector, g: Vector, is_float32: bool) -> tuple[Vector, Vector]:
    dx, dy, ordinary = _float32(abs(x), y, g) if is_float32 else _float64(abs(x), y, g)
    # Negative bases, zeros and NaNs are common in real data, so they stay in vector code too.
    if rarely(any_lane(~ordinary | (x < 0))):
        dx = where(x == 0, g * (y * where(y > 1, 0, where(y == 1, 1, math.inf))), dx)
        is_negative = (x < 0) | (1 / x < 0)
        dx = where(is_negative & (math.floor(0.5 * y) - 0.5 * y == 0), -dx, dx)
        dx = where((x != x) | (x < 0) & (math.floor(y) != y), math.nan, dx)
        dx = where((x != x) & (y == 1), g, dx)
        dy = where(x != x, math.nan, where(x <= 0, 0, dy))
        is_unusual = ~ordinary & (abs(x) > 0)
        if rarely(any_lane(is_unusual)):
            dx, dy = _redo_lanes(x, y, g, dx, dy, is_unusual)
    return where(y == 0, 0, dx), dy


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
def _redo_lanes(
    x: Vector, y: Vector, g: Vector, dx: Vector, dy: Vector, is_unusual: Vector
) -> tuple[Vector, Vector]:
    for lane in range(LANES):
        if is_unusual[lane]:
            lane_dx, lane_dy = _scalar_gradients(x[lane], y[lane], g[lane])
            dx, dy = with_lane(dx, lane, lane_dx), with_lane(dy, lane, lane_dy)
    return dx, dy


@helper
def _scalar_gradients(x: float, y: float, g: float) -> tuple[float, float]:
    """The portable kernel's method, for one element whose x is not 0."""
    if not (math.isfinite(x) and math.isfinite(y)):
        limit = (-y if x < 0 and y % 2 == 0 else y) * np.power(abs(x), y - 1)
        return g * limit, 0.0 if x <= 0 else g * (np.power(x, y) * np.log(x))
    whole = np.power(x, y)
    mantissa, exponent = math.frexp(whole)
    if math.isinf(whole) or abs(whole) < float64.SMALLEST_NORMAL:
        root = min(max(np.power(abs(x), y / 4), float64.SMALLEST), float64.LARGEST)
        mantissa, exponent = math.frexp(root)
        mantissa, exponent = math.copysign(mantissa**4, whole), 4 * exponent
    (gm, ge), (xm, xe), (ym, ye) = math.frexp(g), math.frexp(x), math.frexp(y)
    dx = math.ldexp(mantissa / xm * ym * gm, exponent - xe + ye + ge)
    return dx, 0.0 if x < 0 else math.ldexp(mantissa * math.log(x) * gm, exponent + ge)
