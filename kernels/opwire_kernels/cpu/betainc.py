"""betainc on vectors, by the portable kernel's method. y is 1 - x, and `gap` is a y - b x."""

import math

from opwire_kernels import beta
from opwire_kernels.cpu.betainc_asymptotic import asymptotic_value
from opwire_kernels.cpu.betainc_edges import edge_value
from opwire_kernels.cpu.broadcasting import BLOCK, PADDED, Operand, broadcast, read, window
from opwire_kernels.cpu.compiler import compiled, helper, inlined
from opwire_kernels.cpu.elementary import exp_pair, log_pair
from opwire_kernels.cpu.simd import (
    LANES,
    Vector,
    any_lane,
    fma,
    polynomial,
    rarely,
    splat,
    stack_array,
    store,
    where,
    with_lane,
)
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_FLOAT32_TOLERANCE = 1e-10
_ROUNDS_PER_PASS = 4
_SUBNORMAL_SCALE = 2.0**200


@kernel("betainc", elementwise=True, cost=16)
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
    dtype = out.dtype
    buffers = stack_array(PADDED, dtype), stack_array(PADDED, dtype), stack_array(PADDED, dtype)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        a, b = window(all_a, buffers[0], at, count), window(all_b, buffers[1], at, count)
        x = window(all_x, buffers[2], at, count)
        for i in range(0, count, LANES):
            result = _betainc(read(a, i), read(b, i), read(x, i), tolerance)
            store(out, at + i, count - i, result)


@inlined
def _betainc(a: Vector, b: Vector, x: Vector, tolerance: float) -> Vector:
    low, high = where(a < b, a, b), where(a < b, b, a)
    is_extreme = (low < beta.SMALLEST) | (low > beta.ASYMPTOTIC_ABOVE) | (high > beta.LARGEST)
    inside = (low > 0) & (high < math.inf) & (x > 0) & (x < 1)
    if rarely(any_lane(inside & is_extreme)):
        return _with_extremes(a, b, x, tolerance, inside)
    return _in_range(a, b, x, tolerance, inside)


@helper
def _with_extremes(a: Vector, b: Vector, x: Vector, tolerance: float, inside: Vector) -> Vector:
    """Large a and b use the asymptotic expansion. Other extremes are clamped for the fraction."""
    is_large = inside & (a > beta.ASYMPTOTIC_ABOVE) & (b > beta.ASYMPTOTIC_ABOVE)
    expanded = asymptotic_value(a, b, x, is_large)
    if not any_lane(~is_large):
        return expanded

    scaled_x = x * (b / beta.LARGEST)
    x = where(inside & (b > beta.LARGEST), where(scaled_x < 0.5, scaled_x, 0.5), x)
    a = where(inside & (a > beta.LARGEST), beta.LARGEST, a)
    b = where(inside & (b > beta.LARGEST), beta.LARGEST, b)
    near_a = where(inside & (a < beta.SMALLEST), beta.SMALLEST, a)
    near_b = where(inside & (b < beta.SMALLEST), beta.SMALLEST, b)
    result = _in_range(near_a, near_b, where(is_large, 0, x), tolerance, inside & ~is_large)
    result *= where(inside, b / near_b * ((near_a + near_b) / (a + b)), 1)
    return where(is_large, expanded, where(result > 1, 1, result))


@helper
def _in_range(a: Vector, b: Vector, x: Vector, tolerance: float, inside: Vector) -> Vector:
    y = 1 - x
    gap = a * y - b * x
    swap = gap <= x - y
    inside = inside & ~(swap & (b < beta.SERIES_BELOW))

    # The fraction converges quickly only left of the mean, and I_x(a, b) = 1 - I_y(b, a).
    lanes = where(swap, b, a), where(swap, a, b), where(swap, y, x), where(swap, x, y)
    gap = where(swap, -gap, gap)
    tail = _prefactor(*lanes, gap)
    tail *= _fraction(*lanes, gap, tolerance, inside & (tail != 0))
    result = where(swap, 1 - tail, where(tail > 1, 1, tail))

    for lane in range(LANES if any_lane(~inside) else 0):
        if not inside[lane]:
            result = with_lane(result, lane, edge_value(a[lane], b[lane], x[lane]))
    return result


@inlined
def _prefactor(a: Vector, b: Vector, x: Vector, y: Vector, gap: Vector) -> Vector:
    """x^a y^b / B(a, b)."""
    over_a, rest_a, rising_a = _shifted_gamma(a)
    over_b, rest_b, rising_b = _shifted_gamma(b)
    over_c, rest_c, rising_c = _shifted_gamma(a + b)
    big_c = a + b + beta.SHIFT
    exponent = beta.SHIFT + (rest_c - rest_a - rest_b)
    exponent += a * _log_ratio(x, big_c * over_a, (-gap - beta.SHIFT * y) * over_a)
    exponent += b * _log_ratio(y, big_c * over_b, (gap - beta.SHIFT * x) * over_b)
    # Squaring the root lets the result underflow gradually.
    root = exp_pair(where(exponent > -1400, 0.5 * exponent, -700), splat(0.0))
    width = math.sqrt((a + beta.SHIFT) * over_c * (b + beta.SHIFT) * (0.5 / math.pi))
    return rising_a * rising_b / rising_c * width * root * root


@inlined
def _shifted_gamma(z: Vector) -> tuple[Vector, Vector, Vector]:
    """With big = z + SHIFT: 1 / big, Stirling's remainder, and the product of (z + k) / big."""
    inverse = 1 / (z + beta.SHIFT)
    first = product = z * inverse
    for k in range(1, beta.SHIFT):
        product *= fma(k, inverse, first)
    return inverse, inverse * polynomial(inverse * inverse, beta.STIRLING), product


@inlined
def _log_ratio(z: Vector, scale: Vector, excess: Vector) -> Vector:
    """ln(z scale), given that z scale = 1 + excess."""
    near_one, subnormal = excess > -0.5, z < 1 / _SUBNORMAL_SCALE**5
    ratio = where(near_one, 1 + excess, where(subnormal, z * _SUBNORMAL_SCALE, z) * scale)
    lost = (excess - (ratio - 1)) / ratio
    return log_pair(ratio)[0] + where(
        near_one, lost, where(subnormal, -math.log(_SUBNORMAL_SCALE), 0)
    )


@inlined
def _fraction(
    a: Vector, b: Vector, x: Vector, y: Vector, gap: Vector, tolerance: float, active: Vector
) -> Vector:
    """The continued fraction. A lane stops when it converges, so other lanes never affect it."""
    value = splat(0.0)
    # The last two convergents are p_old / q_old and p / q.
    p = q_old = (a + 1) / (a * (gap + 1))
    p_old, behind = splat(0.0), 1 / (a + 1)
    for first in range(1, beta.MAX_ROUNDS, _ROUNDS_PER_PASS):
        q = splat(1.0)
        for k in range(_ROUNDS_PER_PASS):
            m = float(first + k)
            ahead, ratio = 1 / (a + (2 * m + 1)), x * behind
            w = m * (b - m) * ratio
            numerator = (a + (m - 1)) * ratio * (a + b + (m - 1)) * w
            denominator = fma((a + m) * ahead, fma(m, 1 + y, gap + 1), m + w)
            p, p_old = fma(denominator, p, numerator * p_old), p
            q, q_old = fma(denominator, q, numerator * q_old), q
            behind = ahead
        scale = 1 / q
        p, p_old, q_old = p * scale, p_old * scale, q_old * scale
        value = where(active, p, value)
        active = active & ~(abs(fma(p, q_old, -p_old)) <= tolerance * p_old)
        if not any_lane(active):
            break
    return where(active, math.nan, value)
