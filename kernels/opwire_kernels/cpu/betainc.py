"""betainc by the portable kernel's method, on blocks of lanes. y is 1 - x, and `gap` a y - b x."""

import math

import numpy as np

from opwire_kernels import beta
from opwire_kernels.cpu.betainc_edges import edge_value
from opwire_kernels.cpu.blocks import LANES, Operand, broadcast, load, store
from opwire_kernels.cpu.compiler import compiled, fma, inlined, polynomial, stack_array
from opwire_kernels.cpu.elementary import exp_pair, log_pair
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_FLOAT32_TOLERANCE = 1e-10
_ROUNDS_PER_PASS = 4
_LIFT = 2.0**200

Lanes = tuple[Array, Array, Array, Array, Array]
"""a, b, x, y and gap, each mirrored where x lay right of the mean."""


@kernel("betainc", scratch=24)
def betainc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, operands = broadcast(a, b, x)
    out = empty(shape, x.dtype)
    tolerance = _FLOAT32_TOLERANCE if x.itemsize == 4 else beta.TOLERANCE
    spread(_evaluate, out.size, 64, *operands, tolerance, out.ravel())
    return out


@compiled
def _evaluate(
    start: int,
    stop: int,
    all_a: Operand,
    all_b: Operand,
    all_x: Operand,
    tolerance: float,
    out: Array,
) -> None:
    a, b = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    x, result = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    for at in range(start, stop, LANES):
        count = min(LANES, stop - at)
        load(a, all_a, at, count)
        load(b, all_b, at, count)
        load(x, all_x, at, count)
        _block(a, b, x, result, count, tolerance)
        store(out, result, at, count)


@compiled
def _block(
    given_a: Array, given_b: Array, given_x: Array, result: Array, count: int, tolerance: float
) -> None:
    a, b = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    x, y = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    gap, side = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    tail = stack_array(LANES, np.float64)
    for i in range(count):
        a[i], b[i], x[i], y[i], gap[i], side[i] = _oriented(given_a[i], given_b[i], given_x[i])
    _prefactors((a, b, x, y, gap), tail, count)
    _apply_fractions((a, b, x, y, gap), tail, count, tolerance)
    for i in range(count):
        value = 1 - tail[i] if side[i] < 0 else tail[i]
        result[i] = 1.0 if value > 1 else value
    for i in range(count):
        if side[i] == 0:
            result[i] = edge_value(given_a[i], given_b[i], given_x[i])


@inlined
def _oriented(a: float, b: float, x: float) -> tuple[float, float, float, float, float, float]:
    """One lane, and its side of the mean: 1 for left, -1 for right, 0 if it is an edge case."""
    y = 1 - x
    gap = a * y - b * x
    flip = gap <= x - y
    in_range = (a >= beta.SMALLEST) & (b >= beta.SMALLEST) & (max(a, b) <= beta.LARGEST)
    inside = in_range & (min(a, b) <= beta.SHARPEST) & (x > 0) & (x < 1)
    if not inside or flip & (b < beta.SERIES_BELOW):
        return 1.0, 1.0, 0.5, 0.5, 0.0, 0.0
    return (b, a, y, x, -gap, -1.0) if flip else (a, b, x, y, gap, 1.0)


@inlined
def _log_ratio(z: float, scale: float, excess: float) -> float:
    """ln(z scale), given that z scale = 1 + excess."""
    near_one = excess > -0.5
    subnormal = z < 1 / _LIFT**5
    ratio = 1 + excess if near_one else (z * _LIFT if subnormal else z) * scale
    rest = (excess - (ratio - 1)) / ratio if near_one else -math.log(_LIFT) if subnormal else 0.0
    return log_pair(ratio)[0] + rest


@inlined
def _shifted_gamma(z: float) -> tuple[float, float, float]:
    """With big = z + SHIFT: 1 / big, Stirling's remainder, and the product of (z + k) / big."""
    inverse = 1 / (z + beta.SHIFT)
    first = product = z * inverse
    for k in range(1, beta.SHIFT):
        product *= fma(k, inverse, first)
    return inverse, inverse * polynomial(inverse * inverse, beta.STIRLING), product


@inlined
def _prefactors(lanes: Lanes, out: Array, count: int) -> None:
    """x^a y^b / B(a, b). Short loops let the processor overlap more lanes than one long loop."""
    a, b, x, y, gap = lanes
    over_a, over_b = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    exponent = stack_array(LANES, np.float64)
    for i in range(count):
        over_a[i], rest_a, rising_a = _shifted_gamma(a[i])
        over_b[i], rest_b, rising_b = _shifted_gamma(b[i])
        over_c, rest_c, rising_c = _shifted_gamma(a[i] + b[i])
        exponent[i] = beta.SHIFT + (rest_c - rest_a - rest_b)
        spread_squared = (a[i] + beta.SHIFT) * over_c * (b[i] + beta.SHIFT) * (0.5 / math.pi)
        out[i] = rising_a * rising_b / rising_c * math.sqrt(spread_squared)
    for i in range(count):
        scale = (a[i] + b[i] + beta.SHIFT) * over_a[i]
        exponent[i] += a[i] * _log_ratio(x[i], scale, (-gap[i] - beta.SHIFT * y[i]) * over_a[i])
    for i in range(count):
        scale = (a[i] + b[i] + beta.SHIFT) * over_b[i]
        exponent[i] += b[i] * _log_ratio(y[i], scale, (gap[i] - beta.SHIFT * x[i]) * over_b[i])
    for i in range(count):
        # Squaring the root lets the result underflow gradually.
        root = exp_pair(max(0.5 * exponent[i], -700.0), 0.0)
        out[i] = out[i] * root * root


@inlined
def _apply_fractions(lanes: Lanes, tail: Array, count: int, tolerance: float) -> None:
    """Multiply each tail by its continued fraction. This overwrites the lanes.

    A lane keeps the value at which it first converged, so its neighbours never change its bits.
    Whenever half have converged, the rest are packed to the front.
    """
    a, b, x, y, gap = lanes
    p, p_old = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    q_old, value = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    place, going = stack_array(LANES, np.uintp), stack_array(LANES, np.uintp)
    for i in range(count):
        p[i] = q_old[i] = (a[i] + 1) / (a[i] * (gap[i] + 1))
        p_old[i], place[i] = 0.0, i
        value[i] = 0.0 if tail[i] == 0 else -1.0  # Negative until it has converged.
    for m in range(1, beta.MAX_ROUNDS, _ROUNDS_PER_PASS):
        left = 0
        for i in range(count):
            new, old, scale = _advance(m, a[i], b[i], x[i], y[i], gap[i], p[i], p_old[i], q_old[i])
            p[i], p_old[i], q_old[i] = new, old, scale
            converged = abs(fma(new, scale, -old)) <= tolerance * old
            value[i] = new if converged & (value[i] < 0) else value[i]
            left += value[i] < 0
        if 2 * left > count:
            continue
        kept = np.uintp(0)
        for i in range(count):
            tail[place[i]] *= 1.0 if value[i] < 0 else value[i]
            going[kept] = i
            kept += np.uintp(value[i] < 0)
        count = left
        if not count:
            return
        for i in range(count):
            j = going[i]
            a[i], b[i], x[i], y[i], gap[i] = a[j], b[j], x[j], y[j], gap[j]
            p[i], p_old[i], q_old[i], place[i], value[i] = p[j], p_old[j], q_old[j], place[j], -1.0
    for i in range(count):
        tail[place[i]] *= math.nan if value[i] < 0 else value[i]


@inlined
def _advance(
    first: int,
    a: float,
    b: float,
    x: float,
    y: float,
    gap: float,
    p: float,
    p_old: float,
    q_old: float,
) -> tuple[float, float, float]:
    """A few rounds on from the convergents p_old / q_old and p / 1, scaled back to that form."""
    q = 1.0
    behind = 1 / (a + (2 * first - 1))
    for k in range(_ROUNDS_PER_PASS):
        m = float(first + k)
        ahead = 1 / (a + (2 * m + 1))
        ratio = x * behind
        w = m * (b - m) * ratio
        numerator = (a + (m - 1)) * ratio * (a + b + (m - 1)) * w
        denominator = fma((a + m) * ahead, fma(m, 1 + y, gap + 1), m + w)
        p, p_old = fma(denominator, p, numerator * p_old), p
        q, q_old = fma(denominator, q, numerator * q_old), q
        behind = ahead
    scale = 1 / q
    return p * scale, p_old * scale, q_old * scale
