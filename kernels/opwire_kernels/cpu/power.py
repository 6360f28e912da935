"""Pow_bp. Vector code does the ordinary lanes, and leaves NaN in those that need care."""

import math

import numpy as np

from opwire_kernels.cpu.blocks import LANES, Operand, broadcast, load, store
from opwire_kernels.cpu.compiler import compiled, fma, inlined, stack_array
from opwire_kernels.cpu.elementary import exp_pair, exp_rough, log_pair, log_rough
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.layout import sum_to_shape
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

# While x, y and x^y are all within a factor of 2^300 of 1, no product of them leaves the range.
_MODERATE = 2.0**300
_MODERATE_LOG = math.log(_MODERATE)
_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)
_LARGEST = float(np.finfo(np.float64).max)


@kernel("Pow_bp", scratch=24)
def power_bp(xp: Namespace, x: Array, y: Array, dldz: Array) -> tuple[Array, Array]:
    shape, operands = broadcast(x, y, dldz)
    size = math.prod(shape)
    # Terms that are still to be summed are not narrowed first.
    dtype = x.dtype if x.size == y.size == size else np.float64
    dx, dy = empty(shape, dtype), empty(shape, dtype)
    spread(_gradients, size, 8, *operands, dx.ravel(), dy.ravel())
    return sum_to_shape(xp, dx, x.shape), sum_to_shape(xp, dy, y.shape)


@compiled
def _gradients(
    start: int, stop: int, xs: Operand, ys: Operand, gs: Operand, dxs: Array, dys: Array
) -> None:
    x, y = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    dx, dy = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    g = stack_array(LANES, np.float64)
    for at in range(start, stop, LANES):
        count = min(LANES, stop - at)
        load(x, xs, at, count)
        load(y, ys, at, count)
        load(g, gs, at, count)
        if xs[0].itemsize == 4:
            _ordinary_float32(x, y, g, dx, dy, count)
        else:
            _ordinary_float64(x, y, g, dx, dy, count)
        odd = 0
        for i in range(count):
            odd += math.isnan(dx[i])
        for i in range(count if odd else 0):
            if math.isnan(dx[i]):
                dx[i], dy[i] = _careful(x[i], y[i], g[i])
        store(dxs, dx, at, count)
        store(dys, dy, at, count)


@inlined
def _sign_of_power(x: float, y: float) -> float:
    half = 0.5 * y
    negative_base = 1.0 if np.floor(half) == half else -1.0 if np.floor(y) == y else math.nan
    return negative_base if x < 0 else 1.0


@inlined
def _is_moderate(value: float) -> bool:
    return (abs(value) > 1 / _MODERATE) & (abs(value) < _MODERATE)


@inlined
def _ordinary_float32(x: Array, y: Array, g: Array, dx: Array, dy: Array, count: int) -> None:
    # Short loops let the processor overlap more lanes than one long loop would.
    log_x = stack_array(LANES, np.float64)
    for i in range(count):
        log_x[i] = log_rough(abs(x[i]))
    for i in range(count):
        t = (y[i] - 1) * log_x[i]
        ordinary = (abs(log_x[i]) < _MODERATE_LOG) & (abs(t) < _MODERATE_LOG)
        dx[i] = g[i] * exp_rough(t) if ordinary else math.nan
    for i in range(count):
        slope = dx[i]
        dx[i] = slope * y[i] * _sign_of_power(x[i], y[i] - 1)
        dy[i] = slope * x[i] * log_x[i] if x[i] > 0 else 0.0


@inlined
def _ordinary_float64(x: Array, y: Array, g: Array, dx: Array, dy: Array, count: int) -> None:
    log_x, log_low = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    power = stack_array(LANES, np.float64)
    for i in range(count):
        log_x[i], log_low[i] = log_pair(abs(x[i]))
    for i in range(count):
        t = y[i] * log_x[i]
        t_low = fma(y[i], log_low[i], fma(y[i], log_x[i], -t))
        power[i] = exp_pair(t, t_low) if abs(t) < _MODERATE_LOG else math.nan
    for i in range(count):
        ordinary = _is_moderate(x[i]) & (_is_moderate(y[i]) | (y[i] == 0))
        slope = _sign_of_power(x[i], y[i]) * power[i] / x[i] * y[i]
        dx[i] = g[i] * slope if ordinary else math.nan
        dy[i] = g[i] * (power[i] * log_x[i]) if x[i] > 0 else 0.0


@compiled
def _careful(x: float, y: float, g: float) -> tuple[float, float]:
    """The portable kernel's method, for one element."""
    if x == 0 or not (math.isfinite(x) and math.isfinite(y)):
        dx = 0.0 if y == 0 else g * (y * np.power(x, y - 1))
        return dx, 0.0 if x <= 0 else g * (np.power(x, y) * np.log(x))
    whole = np.power(x, y)
    mantissa, exponent = math.frexp(whole)
    if math.isinf(whole) or abs(whole) < _SMALLEST_NORMAL:
        root = min(max(np.power(abs(x), y / 4), _SMALLEST_NORMAL), _LARGEST)
        mantissa, exponent = math.frexp(root)
        mantissa, exponent = math.copysign(mantissa**4, whole), 4 * exponent
    (gm, ge), (xm, xe), (ym, ye) = math.frexp(g), math.frexp(x), math.frexp(y)
    dx = 0.0 if y == 0 else math.ldexp(mantissa / xm * ym * gm, exponent - xe + ye + ge)
    return dx, 0.0 if x < 0 else math.ldexp(mantissa * math.log(x) * gm, exponent + ge)
