"""Transcendental functions on vectors of float32 or float64, for any argument.

Each reduces its argument to a short interval, and evaluates a polynomial from `fitting.py` there.
A name that ends in `_low` holds what rounding left out of the value with the same name.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

import numpy as np

from opwire_kernels.cpu.codegen import fitting, target
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.fitting import EXP_INTERVAL, LOG_INTERVAL, fit, parts
from opwire_kernels.cpu.codegen.libm import libm
from opwire_kernels.cpu.codegen.vector import (
    FLOAT32,
    FLOAT64,
    Operand,
    Vector,
    constant,
    fma,
    repeat_while,
    where,
    where_needed,
)

_LN2 = math.log(2)
_SINE_INTERVAL = 0, 0.79**2
_MAX_MULTIPLIED_POWER = 8


def exp(x: Vector) -> Vector:
    k, biased = _nearest_whole(x := _within_exp_range(x), 1 / _LN2, 2 * _bias(x))
    return _scaled(_exp_of_remainder(x, k), biased)


def expm1(x: Vector) -> Vector:
    info = np.finfo(x.dtype)
    clamped = _clamp(x, -(info.nmant + 3) * _LN2, (info.maxexp + 0.25) * _LN2)
    # Half of the result, since 2^k may overflow where e^x does not.
    k, biased = _nearest_whole(clamped, 1 / _LN2, _bias(x) - 1)
    r, rest = _expm1_of_remainder(clamped, k, 0)
    scale = _power_of_two(biased, x)
    offset = scale - 0.5
    head = fma(scale, r, offset)
    head_low = fma(scale, r, offset - head) + ((scale - offset) - 0.5)
    half = head + fma(scale, rest, head_low)
    return where(abs(x) < float(info.eps) / 4, x, half + half)


def log(x: Vector) -> Vector:
    f, e = _split_any(x)
    return _with_log_limits(x, _log_of_parts(f, e, x.like(0)))


def log1p(x: Vector) -> Vector:
    total = x + 1
    f, e = _split(total)
    is_near = e == 0
    lost = where(is_near, 0, (x - (total - 1)) / total)
    result = _log_of_parts(where(is_near, x, f), e, lost)
    return _with_log_limits(total, result.intrinsic("copysign", x))


def _log_to_base(base: int, x: Vector) -> Vector:
    """The exponent's share is added last, so that a power of the base gives a whole number."""
    f, e = _split_any(x)
    ln_base = Decimal(base).ln()
    high, low = parts(Decimal(2).ln() / ln_base, x.dtype, 2)
    rest = fma(_log_of_parts(f, x.like(0), x.like(0)), float(1 / ln_base), e * low)
    return _with_log_limits(x, fma(e, high, rest))


def tanh(x: Vector) -> Vector:
    size, z = abs(x), x * x
    near = fma(size * z, polynomial(z, fit(fitting.tanh_tail, 0, 1, _by_dtype(x, 7, 16))), size)
    twice = _clamp(size + size, None, 40)
    k, biased = _nearest_whole(twice, 1 / _LN2, _bias(x))
    far = 1 - 2 / fma(_exp_of_remainder(twice, k), _power_of_two(biased, x), 1)
    return where(size < 1, near, far).intrinsic("copysign", x)


def sinh(x: Vector) -> Vector:
    size, z = abs(x), x * x
    near = fma(size * -z, polynomial(-z, fit(fitting.sin_tail, -1, 0, _by_dtype(x, 4, 7))), size)
    half = _half_exp(size)
    return where(size < 1, near, half - 0.25 / half).intrinsic("copysign", x)


def cosh(x: Vector) -> Vector:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def erf(x: Vector) -> Vector:
    if x.dtype == FLOAT32 and target.has("avx512f"):
        return _erf_by_table(x)
    if x.dtype == FLOAT32:  # One polynomial in float64 reaches to 4, where erf rounds to 1.
        x = cast(_clamp(x, -4, 4), FLOAT64)
        return cast(x * polynomial(fma(x, x, -8), fit(fitting.erf_over_x, -8, 8, 19)), FLOAT32)
    near = fma(x, polynomial(x * x, fit(fitting.erf_tail, 0, 1, 13)), x)
    return where_needed(
        abs(x) > 1, lambda: (1 - _erfc_of_size(abs(x), 6, 18)).intrinsic("copysign", x), near
    )


def erfc(x: Vector) -> Vector:
    wide = cast(x, FLOAT64)
    tail = _erfc_of_size(abs(wide), _by_dtype(x, 11, 28), _by_dtype(x, 13, 26))
    return cast(where(wide < 0, 2 - tail, tail), x.dtype)


def power(x: Vector, y: Vector) -> Vector:
    """C's pow. The commonest exponents have shortcuts, which are also correctly rounded."""

    def root() -> Vector:
        return where(x == -math.inf, math.inf, (x + 0).intrinsic("sqrt"))

    def others() -> Vector:
        result = where_needed(y == 0.5, root, where(y == 0, 1, x))
        result = where_needed(y == -1, lambda: 1 / x, result)
        is_left = (abs(y) != 1) & (y != 0.5) & (y != 0) & (y != 2)
        is_small = is_left & (y > 0) & (y <= _MAX_MULTIPLIED_POWER) & (y.intrinsic("trunc") == y)
        if x.dtype == FLOAT64:  # The products' rounding errors must be in range too.
            is_small &= (abs(x) > 2.0**-100) & (abs(x) < 2.0**100)
        result = where_needed(is_small, partial(_multiplied_power, x, y), result)
        return where_needed(is_left & ~is_small, partial(_general_power, x, y), result)

    return where_needed(y != 2, others, x * x)


def fmod(x: Vector, y: Vector) -> Vector:
    """Exact. While floats can hold the quotient, rounding makes it at most 1 too large."""
    size, modulus = abs(x), abs(y)
    quotient = (size / modulus).intrinsic("trunc")
    remainder = fma(-quotient, modulus, size)
    remainder = where(remainder < 0, fma(1 - quotient, modulus, size), remainder)
    is_easy = (quotient < 2 ** np.finfo(x.dtype).nmant) & (modulus < math.inf)
    return where_needed(~is_easy, partial(libm, "fmod", x, y), remainder.intrinsic("copysign", x))


def _sine(name: str, quarter_turns: int, x: Vector) -> Vector:
    """sin(x + quarter_turns * pi / 2). Only the C library can reduce a huge x accurately."""
    size = abs(x)
    k, quadrant = _nearest_whole(size, 2 / math.pi, quarter_turns)
    first, second, third = parts(fitting.HALF_PI, x.dtype, 3)
    product = k * -second
    r, r_low = _add_exactly(fma(k, -first, size), product)
    r, r_low = _add_exactly(r, r_low + fma(k, -third, fma(k, -second, -product)))
    z = r * r
    sin_tail = polynomial(z, fit(fitting.sin_tail, *_SINE_INTERVAL, _by_dtype(x, 4, 7)))
    cos_tail = polynomial(z, (-0.5, *fit(fitting.cos_tail, *_SINE_INTERVAL, _by_dtype(x, 3, 6))))
    sine, cosine = r + fma(r * z, sin_tail, r_low), fma(z, cos_tail, -r * r_low) + 1
    sign_bit = 8 * x.dtype.itemsize - 1
    sign = quadrant << (sign_bit - 1)
    sign = (sign if quarter_turns else sign ^ x.bits) & (1 << sign_bit)
    result = (where((quadrant & 1) == 0, sine, cosine).bits ^ sign).view(x.dtype)
    return where_needed(size > _by_dtype(x, 2**17, 2**36), partial(libm, name, x), result)


def _multiplied_power(x: Vector, y: Vector) -> Vector:
    """For a small whole y. The products have twice the digits of x, and are rounded once."""
    wide = cast(x, FLOAT64)

    def step(left: Vector, product: Vector, low: Vector) -> tuple[Vector, list[Vector]]:
        factor = where(left > 1, wide, 1)
        following = product * factor
        if x.dtype == FLOAT64:
            low = fma(low, factor, fma(product, factor, -following))
        return left > 2, [left - 1, following, low]

    steps = where(y <= _MAX_MULTIPLIED_POWER, y, 0)
    _, product, low = repeat_while(step, steps, wide, wide.like(0))
    return product + low if x.dtype == FLOAT64 else cast(product, FLOAT32)


def _general_power(x: Vector, y: Vector) -> Vector:
    size = abs(x)
    if x.dtype == FLOAT32:
        result = cast(rough_exp(cast(y, FLOAT64) * rough_log(cast(size, FLOAT64)), 110), FLOAT32)
    else:
        logarithm, logarithm_low = _log_pair(size)
        t = y * logarithm
        t_low = where(abs(t) < 1000, fma(y, logarithm_low, fma(y, logarithm, -t)), 0)
        result = _scaled(*_exp_pair(t, t_low))

    def with_edges() -> Vector:
        is_whole, half = y.intrinsic("trunc") == y, y * 0.5
        is_odd = is_whole & (half.intrinsic("trunc") != half)
        at_ends = where((size == 0) ^ (y < 0), 0, x.like(math.inf))
        fixed = where((size == 0) | (size == math.inf), at_ends, result)
        fixed = where(size == 1, 1, where((x != x) | (y != y), math.nan, fixed))
        fixed = where(is_odd, fixed.intrinsic("copysign", x), fixed)
        return where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, fixed)

    return where_needed(~((x > 0) & (x + abs(y) < math.inf)), with_edges, result)


def rough_log(x: Vector) -> Vector:
    """In float64, to about 1e-11, for a positive normal x."""
    f, e = _split(x)
    s = f / (f + 2)
    return fma(s, polynomial(s * s, (2, *fit(fitting.log_tail, *LOG_INTERVAL, 4))), e * _LN2)


def rough_exp(x: Vector, limit: float) -> Vector:
    """In float64, to about 1e-9, of x clamped to a limit that is within the range."""
    t = _clamp(x, -limit, limit)
    k, biased = _nearest_whole(t, 1 / _LN2, _bias(t))
    series = polynomial(fma(k, -_LN2, t), (1, 1, *fit(fitting.exp_tail, *EXP_INTERVAL, 6)))
    return series * _power_of_two(biased, t)


def _erf_by_table(x: Vector) -> Vector:
    """In float32, by a polynomial around the nearest eighth. The first two terms have low parts."""
    size = _clamp(abs(x), None, 3.93)  # Here erf has rounded to 1.
    k, index = _nearest_whole(size, 8, 0)
    offset = fma(k, -1 / 8, size)
    value, value_low, slope, slope_low, *rest = [
        _look_up(column, index) for column in fitting.erf_table()
    ]
    head = fma(offset, slope, value)
    head_low = fma(offset, slope, value - head)
    result = head + (head_low + _horner(offset, [value_low, slope_low, *rest]))

    def of_tiny() -> Vector:  # The low parts would underflow.
        return cast(cast(size, FLOAT64) * (2 / math.sqrt(math.pi)), FLOAT32)

    return where_needed((size < 2.0**-100) & (size > 0), of_tiny, result).intrinsic("copysign", x)


def _look_up(table: Sequence[float], index: Vector) -> Vector:
    """One of 32 float32 values for each lane, by its index's low bits. It needs AVX-512."""
    if index.lanes > 16:
        halves = [index.shuffle(range(k, k + index.lanes // 2)) for k in (0, index.lanes // 2)]
        return _look_up(table, halves[0]).shuffle(range(index.lanes), _look_up(table, halves[1]))
    numbers = [str(constant(index.builder, value, FLOAT32)) for value in table]
    low, high = [f"<16 x float> <{', '.join(numbers[k : k + 16])}>" for k in (0, 16)]
    permute = "call <16 x float> @llvm.x86.avx512.vpermi2var.ps.512"
    found = index.assign(f"{permute}({low}, {index.broadcast(16)}, {high})", FLOAT32, 16)
    return found.shuffle([0]) if index.lanes == 1 else found


def _erfc_of_size(x: Vector, end: float, terms: int) -> Vector:
    """In float64, for x >= 0. It is taken to be constant past `end`."""
    x = _clamp(x, None, end)
    coefficients = fit(fitting.scaled_erfc, -1, (end - 3) / (end + 3), terms)
    ratio = polynomial((x - 3) / (x + 3), coefficients) / (x + 0.5)
    square = x * x
    mantissa, biased = _exp_pair(-square, fma(-x, x, square))
    return _scaled(mantissa * ratio, biased)


def _half_exp(x: Vector) -> Vector:
    mantissa, biased = _exp_pair(x, x.like(0))
    return _scaled(mantissa, biased - 1)


def _within_exp_range(x: Vector) -> Vector:
    """Clamped to where e^x has rounded to 0, or even its half has overflowed."""
    info = np.finfo(x.dtype)
    return _clamp(x, (info.minexp - info.nmant - 2) * _LN2, (info.maxexp + 2) * _LN2)


def _exp_of_remainder(x: Vector, k: Vector) -> Vector:
    """e^(x - k ln 2)."""
    high, low = parts(fitting.LN2, x.dtype, 2)
    r = fma(k, -low, fma(k, -high, x))
    return polynomial(r, (1, 1, *fit(fitting.exp_tail, *EXP_INTERVAL, _by_dtype(x, 5, 11))))


def _expm1_of_remainder(x: Vector, k: Vector, x_low: Operand) -> tuple[Vector, Vector]:
    """e^(x + x_low - k ln 2) - 1, as an exact first term and the rest."""
    high, low = parts(fitting.LN2, x.dtype, 2)
    r, r_low = fma(k, -high, x), fma(k, -low, x_low)
    tail = polynomial(r, fit(fitting.exp_tail, *EXP_INTERVAL, _by_dtype(x, 6, 11)))
    rest = r * r * tail
    return r, fma(r_low, r + rest, r_low) + rest


def _exp_pair(x: Vector, x_low: Vector) -> tuple[Vector, Vector]:
    """e^(x + x_low), as the arguments of `_scaled`."""
    k, biased = _nearest_whole(x := _within_exp_range(x), 1 / _LN2, 2 * _bias(x))
    r, rest = _expm1_of_remainder(x, k, x_low)
    head, head_low = _add_exactly(x.like(1), r)
    return head + (head_low + rest), biased


def _scaled(x: Vector, biased: Vector) -> Vector:
    """x * 2^k, given k plus twice the exponent's bias. 2^k itself may be out of range."""
    half = biased >> 1
    return x * _power_of_two(half, x) * _power_of_two(biased - half, x)


def _split(x: Vector) -> tuple[Vector, Vector]:
    """A positive normal x as (1 + f) * 2^e, with 1 + f between the roots of 1/2 and 2."""
    digits = np.finfo(x.dtype).nmant
    numbers = np.array([1, math.sqrt(0.5), 2**digits], x.dtype)
    one, root_half, whole = numbers.view(f"u{x.dtype.itemsize}").tolist()
    bits = x.bits + (one - root_half)
    e = ((bits >> digits) | whole).view(x.dtype) - (2**digits + _bias(x))
    return ((bits & (2**digits - 1)) + root_half).view(x.dtype) - 1, e


def _split_any(x: Vector) -> tuple[Vector, Vector]:
    """Like `_split`, for subnormal numbers too."""
    is_subnormal = x < float(np.finfo(x.dtype).smallest_normal)
    f, e = _split(where(is_subnormal, x * 2.0**60, x))
    return f, e - where(is_subnormal, x.like(60), 0)


def _log_of_parts(f: Vector, e: Vector, extra: Vector) -> Vector:
    """ln((1 + f) * 2^e) + extra. With s = f / (2 + f), ln(1 + f) is 2 atanh s, and 2s = f - sf."""
    high, low = parts(fitting.LN2, f.dtype, 2)
    s = f / (f + 2)
    z = s * s
    tail = polynomial(z, fit(fitting.log_tail, *LOG_INTERVAL, _by_dtype(f, 3, 7)))
    head = fma(e, high, f)
    head_low = fma(e, high, -head) + f
    return head + fma(s, fma(z, tail, -f), head_low + fma(e, low, extra))


def _log_pair(x: Vector) -> tuple[Vector, Vector]:
    """ln x to about 65 bits, in float64, since `power` multiplies its error by up to 745."""
    f, e = _split_any(x)
    reciprocal = 1 / (f + 2)
    s = f * reciprocal
    s_low = fma(-s, f, fma(s, -2, f)) * reciprocal
    z = s * s
    cube = z * s
    cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube))
    high, low = parts(fitting.TWO_THIRDS, x.dtype, 2)
    third = cube * high
    third_low = fma(cube_low, high, fma(cube, low, fma(cube, high, -third)))
    tail = polynomial(z, fit(fitting.log_far_tail, *LOG_INTERVAL, 8))
    rest = fma(cube * z, tail, fma(s_low + s_low, fma(z, z, z) + 1, third_low))
    high, low = parts(fitting.LN2, x.dtype, 2)
    whole = e * high
    head, first_low = _add_exactly(whole, s + s)
    head, second_low = _add_exactly(head, third)
    return _add_exactly(head, first_low + second_low + fma(e, low, fma(e, high, -whole)) + rest)


def _with_log_limits(x: Vector, logarithm: Vector) -> Vector:
    """The logarithm where x is positive and finite, and otherwise its limit or NaN."""

    def limits() -> Vector:
        return where(x == 0, -math.inf, where(x < 0, math.nan, x))

    return where_needed(~((x > 0) & (x < math.inf)), limits, logarithm)


def _nearest_whole(x: Vector, factor: float, offset: int) -> tuple[Vector, Vector]:
    """The whole number k nearest to x * factor, and integers whose low bits are k + offset."""
    rounder = 1.5 * 2 ** np.finfo(x.dtype).nmant + offset
    shifted = fma(x, factor, rounder)
    return shifted - rounder, shifted.bits


def _power_of_two(biased: Vector, like: Vector) -> Vector:
    return (biased << np.finfo(like.dtype).nmant).view(like.dtype)


def _add_exactly(x: Vector, y: Vector) -> tuple[Vector, Vector]:
    """The sum and its rounding error. x must be a multiple of y's ulp, as it is if it is larger."""
    total = x + y
    return total, (x - total) + y


def polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Horner's rule. The high terms of a long one go two at a time, which shortens the chain."""
    if len(coefficients) > 10:
        square, high = x * x, coefficients[3:]
        total = fma(_horner(square, high[1::2]), x, _horner(square, high[::2]))
        return _horner(x, [*coefficients[:3], total])
    return _horner(x, coefficients)


def _horner(x: Vector, coefficients: Sequence[Operand]) -> Vector:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def _clamp(x: Vector, low: float | None, high: float) -> Vector:
    """NaN stays NaN."""
    x = x if low is None else where(x < low, low, x)
    return where(x > high, high, x)


def _bias(x: Vector) -> int:
    return int(np.finfo(x.dtype).maxexp) - 1


def _by_dtype(x: Vector, in_float32: int, in_float64: int) -> int:
    return in_float32 if x.dtype == FLOAT32 else in_float64


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{each.__name__: each for each in (exp, expm1, log, log1p, sinh, cosh, tanh, erf, erfc, fmod)},
    "log2": partial(_log_to_base, 2),
    "log10": partial(_log_to_base, 10),
    "sin": partial(_sine, "sin", 0),
    "cos": partial(_sine, "cos", 1),
}
