"""log and exp for Numba's vectors. Unlike codegen/elementary.py, they handle no special cases.

log takes positive normal numbers, and exp takes |t| up to 700. The `rough` forms have a relative
error of about 1e-10, which is enough for a float32 result.
"""

import math
from decimal import Decimal

import numpy as np

from opwire_kernels.cpu.codegen.fitting import EXP_INTERVAL, LOG_INTERVAL, exp_tail, fit, log_tail
from opwire_kernels.cpu.compiler import inlined
from opwire_kernels.cpu.simd import Vector, fma, polynomial, reinterpret

_LN2 = math.log(2)
# The high part ends in enough zeros that its product with any exponent is exact.
_LN2_HIGH = round(_LN2 * 2**40) / 2**40
_LN2_LOW = float(Decimal(2).ln() - Decimal(_LN2_HIGH))

_MANTISSA_BITS = 52
_ONE, _ROOT_HALF, _TWO_TO_52 = np.array([1, math.sqrt(0.5), 2**52]).view(np.uint64)
# Adding this rounds to a whole number, and leaves it, with the exponent's bias, in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023


# ln m = 2 atanh s = s (2 + 2 s^2/3 + 2 s^4/5 + ...), where s = (m - 1) / (m + 1).
_ATANH_ROUGH = fit(lambda z: 2 + z * log_tail(z), *LOG_INTERVAL, 5)
_ATANH_TAIL = fit(log_tail, *LOG_INTERVAL, 8)
_EXP_ROUGH = fit(Decimal.exp, *EXP_INTERVAL, 8)
_EXP_TAIL = fit(exp_tail, *EXP_INTERVAL, 10)


@inlined
def _factor(x: Vector) -> tuple[Vector, Vector]:
    """x as m * 2^e, with m between the roots of 1/2 and 2."""
    bits = reinterpret(x) + (_ONE - _ROOT_HALF)
    e = reinterpret((bits >> _MANTISSA_BITS) | _TWO_TO_52) - (2.0**52 + 1023)
    return reinterpret((bits & (2**_MANTISSA_BITS - 1)) + _ROOT_HALF), e


@inlined
def log_rough(x: Vector) -> Vector:
    m, e = _factor(x)
    s = (m - 1) / (m + 1)
    return fma(s, polynomial(s * s, _ATANH_ROUGH), e * _LN2)


@inlined
def log_pair(x: Vector) -> tuple[Vector, Vector]:
    """ln x as a float64 and the part that rounding left out, some 58 bits in all."""
    m, e = _factor(x)
    f = m - 1
    reciprocal = 1 / (m + 1)
    s = f * reciprocal
    s_error = fma(-s, f, fma(-2, s, f)) * reciprocal
    z = s * s
    whole, twice_s = e * _LN2_HIGH, s + s
    head = whole + twice_s
    tail = fma(s * z, polynomial(z, _ATANH_TAIL), fma(s_error, fma(2, z, 2), e * _LN2_LOW))
    tail += (whole - head) + twice_s
    high = head + tail
    return high, (head - high) + tail


@inlined
def _nearest_power_of_two(t: Vector) -> tuple[Vector, Vector]:
    """The whole number k nearest to t / ln 2, and 2^k."""
    rounded = fma(t, 1 / _LN2, _ROUNDER)
    return rounded - _ROUNDER, reinterpret(reinterpret(rounded) << _MANTISSA_BITS)


@inlined
def exp_rough(t: Vector) -> Vector:
    k, scale = _nearest_power_of_two(t)
    return scale * polynomial(fma(k, -_LN2, t), _EXP_ROUGH)


@inlined
def exp_pair(t: Vector, t_low: Vector) -> Vector:
    """e^(t + t_low), to within an ulp."""
    k, scale = _nearest_power_of_two(t)
    r, r_low = fma(k, -_LN2_HIGH, t), fma(k, -_LN2_LOW, t_low)
    whole_r = r + r_low
    return scale * (1 + (r + fma(whole_r * whole_r, polynomial(whole_r, _EXP_TAIL), r_low)))
