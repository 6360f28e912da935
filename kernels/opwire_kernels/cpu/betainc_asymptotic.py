"""betainc where a and b are both large, on vectors. It follows portable/beta_asymptotic.py."""

import math

from opwire_kernels import beta
from opwire_kernels.cpu.compiler import helper, inlined
from opwire_kernels.cpu.simd import (
    LANES,
    Vector,
    any_lane,
    fma,
    polynomial,
    splat,
    where,
    with_lane,
)

_ROW = beta.ASYMPTOTIC_TERMS // 2


@helper
def asymptotic_value(a: Vector, b: Vector, x: Vector, chosen: Vector) -> Vector:
    """The result is valid only in the chosen lanes."""
    # In halves, since a + b may overflow.
    low, high = 0.5 * where(a < b, a, b), 0.5 * where(a < b, b, a)
    half_sum = high + low
    gap = 2 * fma((half_sum - high) - low, x, fma(-half_sum, x, 0.5 * a))
    p, q = 0.5 * a / half_sum, 0.5 * b / half_sum
    width = 1 / math.sqrt(a * q)
    offset = -gap * width
    result, is_near = where(offset > 0, splat(1.0), 0), chosen & (abs(offset) < beta.REACH)
    if not any_lane(is_near):
        return result

    u = offset * width
    z = offset * math.sqrt(2 * (q * _log_remainder(q * u) + p * _log_remainder(-p * u)))
    d = q - p
    total = term = previous = splat(0.0)
    for n in range(beta.ASYMPTOTIC_TERMS - 1, -1, -1):
        row = splat(0.0)
        for k in range(n // 2, -1, -1):
            row = fma(row, d * d, beta.ASYMPTOTIC[n * _ROW + k])
        term, previous = fma((n + 1) * width * width, previous, row * d if n % 2 else row), term
        if n:
            total = fma(total, z * width, term)
    correction = width * total / (term * math.sqrt(2 * math.pi))

    for lane in range(LANES):
        if is_near[lane]:
            normal, bell = math.erfc(-z[lane] * math.sqrt(0.5)) / 2, math.exp(-0.5 * z[lane] ** 2)
            result = with_lane(result, lane, max(normal - bell * correction[lane], 0.0))
    return result


@inlined
def _log_remainder(w: Vector) -> Vector:
    """(w - ln(1 + w)) / w^2."""
    t = 1 / (2 + w)
    s = w * t
    return t - s * t * t * polynomial(s * s, beta.ATANH)
