"""log and exp as straight-line arithmetic. The C library's are calls, and stop a loop vectorizing.

They check nothing: log takes positive normal numbers, and exp takes |t| up to 700.
The `rough` forms are good to 1e-9, which is ample for a float32 result.
"""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import fma, inlined, polynomial

_LN2 = math.log(2)
# The high part ends in enough zeros that its product with any exponent is exact.
_LN2_HIGH = round(_LN2 * 2**40) / 2**40
_LN2_LOW = float(Decimal(2).ln() - Decimal(_LN2_HIGH))

_MANTISSA_BITS = np.uint64(52)
_MANTISSA_MASK = np.uint64(2**52 - 1)
_ONE, _ROOT_HALF, _TWO_TO_52 = np.array([1, math.sqrt(0.5), 2**52]).view(np.uint64)
# Adding this rounds to a whole number, and leaves it, with the exponent's bias, in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023

# ln m = 2 atanh s = 2 s + s^3 (2/3 + 2 s^2/5 + ...), where s = (m - 1) / (m + 1).
_ATANH = tuple(2 / (2 * k + 1) for k in range(12))
_ATANH_ROUGH, _ATANH_TAIL = _ATANH[:6], _ATANH[1:]
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_EXP_ROUGH, _EXP_TAIL = _EXP[:9], _EXP[2:]


@inlined
def _bits(x: float) -> Any:
    return np.float64(x).view(np.uint64)


@inlined
def _from_bits(bits: Any) -> Any:
    return np.uint64(bits).view(np.float64)


@inlined
def _factor(x: float) -> tuple[float, float]:
    """x as m * 2^e, with m between the roots of 1/2 and 2."""
    bits = _bits(x) + (_ONE - _ROOT_HALF)
    e = _from_bits((bits >> _MANTISSA_BITS) | _TWO_TO_52) - (2.0**52 + 1023)
    return _from_bits((bits & _MANTISSA_MASK) + _ROOT_HALF), e


@inlined
def log_rough(x: float) -> float:
    m, e = _factor(x)
    s = (m - 1) / (m + 1)
    result: float = fma(s, polynomial(s * s, _ATANH_ROUGH), e * _LN2)
    return result


@inlined
def log_pair(x: float) -> tuple[float, float]:
    """ln x as a float64 and the part that rounding left out, some 58 bits in all."""
    m, e = _factor(x)
    f = m - 1
    reciprocal = 1 / (m + 1)
    s = f * reciprocal
    s_error = fma(-s, f, fma(-2.0, s, f)) * reciprocal
    z = s * s
    whole, twice_s = e * _LN2_HIGH, 2 * s
    head = whole + twice_s
    tail = fma(s * z, polynomial(z, _ATANH_TAIL), fma(s_error, fma(2.0, z, 2.0), e * _LN2_LOW))
    tail += (whole - head) + twice_s
    high = head + tail
    return high, (head - high) + tail


@inlined
def _nearest_power_of_two(t: float) -> tuple[float, float]:
    """The whole number k nearest to t / ln 2, and 2^k."""
    rounded = fma(t, 1 / _LN2, _ROUNDER)
    return rounded - _ROUNDER, _from_bits(_bits(rounded) << _MANTISSA_BITS)


@inlined
def exp_rough(t: float) -> float:
    k, scale = _nearest_power_of_two(t)
    result: float = scale * polynomial(fma(-k, _LN2, t), _EXP_ROUGH)
    return result


@inlined
def exp_pair(t: float, t_low: float) -> float:
    """e^(t + t_low), to within an ulp."""
    k, scale = _nearest_power_of_two(t)
    r, r_low = fma(-k, _LN2_HIGH, t), fma(-k, _LN2_LOW, t_low)
    whole_r = r + r_low
    result: float = scale * (
        1 + (r + fma(whole_r * whole_r, polynomial(whole_r, _EXP_TAIL), r_low))
    )
    return result
