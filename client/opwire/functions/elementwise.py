"""The standard's elementwise functions."""

import builtins
import math

import numpy as np

from opwire.composites import arithmetic as quotients
from opwire.composites import elementary
from opwire.core.dtypes import BOOL, FLOAT64, is_complex, is_float
from opwire.functions.operands import (
    binary,
    bits,
    comparable,
    counted,
    integers,
    numbers,
    ordered,
    real_floats,
    real_numbers,
    reals,
    truths,
    unary,
)
from opwire.functions.promotion import Operand, floating, promoted
from opwire.ir import Value
from opwire.primitives import (
    arithmetic,
    bitwise,
    comparison,
    complex_elementwise,
    complex_parts,
    exponential,
    rounding,
    trigonometry,
)
from opwire.primitives.comparison import where
from opwire.primitives.complex_parts import by_parts
from opwire.primitives.power import power
from opwire.primitives.shape import zeros_like

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "ceil", "clip", "conj", "copysign", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor",
    "floor_divide", "greater", "greater_equal", "hypot", "imag", "isfinite", "isinf", "isnan",
    "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "multiply", "negative",
    "nextafter", "not_equal", "positive", "pow", "real", "reciprocal", "remainder", "round", "sign",
    "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "trunc",
]  # fmt: skip

_and, _or, _xor = comparison.logical_and, comparison.logical_or, comparison.logical_xor

add = binary(arithmetic.add, promoted, "x1 + x2.", _or)
subtract = binary(arithmetic.subtract, numbers, "x1 - x2.")
multiply = binary(arithmetic.multiply, promoted, "x1 times x2.", _and)
divide = binary(arithmetic.divide, floating, "x1 / x2. Integers give float64.")
maximum = binary(arithmetic.maximum, reals, "The larger of x1 and x2, or NaN if either is.", _or)
minimum = binary(arithmetic.minimum, reals, "The smaller of x1 and x2, or NaN if either is.", _and)
atan2 = binary(trigonometry.atan2, real_floats, "The angle of the point (x2, x1), from -pi to pi.")
copysign = binary(elementary.with_sign, real_floats, "The size of x1, with the sign of x2.")
hypot = binary(elementary.hypot, real_floats, "The square root of x1^2 + x2^2, without overflow.")
logaddexp = binary(elementary.logaddexp, real_floats, "ln(e^x1 + e^x2), without overflow.")
nextafter = binary(elementary.nextafter, real_floats, "The float that follows x1, towards x2.")

equal = binary(comparison.equal, comparable, "x1 == x2.")
not_equal = binary(comparison.not_equal, comparable, "x1 != x2.")
less = binary(comparison.less, ordered, "x1 < x2.")
less_equal = binary(comparison.less_equal, ordered, "x1 <= x2.")
greater = binary(comparison.greater, ordered, "x1 > x2.")
greater_equal = binary(comparison.greater_equal, ordered, "x1 >= x2.")

logical_and = binary(_and, truths, "True where both are.")
logical_or = binary(_or, truths, "True where either is.")
logical_xor = binary(_xor, truths, "True where just one is.")
logical_not = unary(comparison.logical_not, truths)
bitwise_and = binary(bitwise.bitwise_and, bits, "The bits that are set in both.", _and)
bitwise_or = binary(bitwise.bitwise_or, bits, "The bits that are set in either.", _or)
bitwise_xor = binary(bitwise.bitwise_xor, bits, "The bits that are set in just one.", _xor)
bitwise_left_shift = binary(bitwise.shift_left, integers, "x1, shifted left by x2 bits.")
bitwise_right_shift = binary(bitwise.shift_right, integers, "x1, shifted right by x2 bits.")

negative = unary(arithmetic.negative, numbers)
positive = unary(lambda x: x, numbers, "x itself.")
sign = unary(arithmetic.sign, numbers, "-1, 0 or 1. For a complex number, x / |x|.")
square, reciprocal = unary(arithmetic.square, counted), unary(arithmetic.reciprocal, floating)
isnan, isinf, isfinite = map(unary, (comparison.isnan, comparison.isinf, comparison.isfinite))

exp, expm1 = unary(exponential.exp, floating), unary(exponential.expm1, floating)
log, log1p = unary(exponential.log, floating), unary(exponential.log1p, floating)
sqrt = unary(exponential.sqrt, floating)
sin, asin = unary(trigonometry.sin, floating), unary(trigonometry.asin, floating)
cos, acos = unary(trigonometry.cos, floating), unary(trigonometry.acos, floating)
tan, atan = unary(trigonometry.tan, floating), unary(trigonometry.atan, floating)
sinh, asinh = unary(trigonometry.sinh, floating), unary(trigonometry.asinh, floating)
cosh, acosh = unary(trigonometry.cosh, floating), unary(trigonometry.acosh, floating)
tanh, atanh = unary(trigonometry.tanh, floating), unary(trigonometry.atanh, floating)


def abs(x: Value, /) -> Value:
    """The absolute value."""
    return x if x.dtype.kind in "bu" else arithmetic.absolute(x)


def real(x: Value, /) -> Value:
    """The real part."""
    return complex_parts.real(x) if is_complex(x.dtype) else x


def imag(x: Value, /) -> Value:
    """The imaginary part, which is 0 for a real dtype."""
    return complex_parts.imag(x) if is_complex(x.dtype) else zeros_like(x)


def conj(x: Value, /) -> Value:
    """The complex conjugate."""
    return complex_elementwise.conj(x) if is_complex(x.dtype) else x


def floor(x: Value, /) -> Value:
    """x, rounded down."""
    (x,) = reals(x)
    return rounding.floor(x) if is_float(x.dtype) else x


def ceil(x: Value, /) -> Value:
    """x, rounded up."""
    (x,) = reals(x)
    return rounding.ceil(x) if is_float(x.dtype) else x


def trunc(x: Value, /) -> Value:
    """x, rounded towards zero."""
    (x,) = reals(x)
    return rounding.round_towards_zero(x) if is_float(x.dtype) else x


def round(x: Value, /, decimals: int = 0) -> Value:
    """x, rounded to a number of decimal places. Halves go to the even neighbor."""
    if is_complex(x.dtype):
        return by_parts(lambda part: round(part, decimals), x)
    if not is_float(x.dtype) and decimals >= 0:
        return x
    if decimals == 0:
        return rounding.rint(x)
    wide = x.astype(FLOAT64) if x.dtype != np.float32 or builtins.abs(decimals) > 38 else x
    scale: float = 10.0 ** min(builtins.abs(decimals), 308)
    if decimals < 0:
        return (rounding.rint(wide / scale) * scale).astype(x.dtype)
    scaled = rounding.rint(wide * scale)
    return where(isinf(scaled), x, (scaled / scale).astype(x.dtype))


def log2(x: Value, /) -> Value:
    """The logarithm to base 2."""
    (x,) = floating(x)
    return _complex_log(x, 2) if is_complex(x.dtype) else exponential.log2(x)


def log10(x: Value, /) -> Value:
    """The logarithm to base 10."""
    (x,) = floating(x)
    return _complex_log(x, 10) if is_complex(x.dtype) else exponential.log10(x)


def _complex_log(x: Value, base: int) -> Value:
    return by_parts(lambda part: part / math.log(base), log(x))


def signbit(x: Value, /) -> Value:
    """True where the sign bit is set, as it is in -0."""
    return copysign(1, x) < 0


def bitwise_invert(x: Value, /) -> Value:
    """x with every bit flipped."""
    (x,) = bits(x)
    return ~x if x.dtype == BOOL else bitwise.bitwise_xor(x, ~np.zeros((), x.dtype))


def pow(x1: Operand, x2: Operand, /) -> Value:
    """x1 raised to x2. A negative power of an integer is an error."""
    x, y = counted(x1, x2)
    if type(x2) is int and x2 < 0 and x.dtype.kind == "i":
        raise ValueError("pow: expected no negative power of an integer; cast to a float dtype")
    return arithmetic.square(x) if type(x2) in (int, float) and x2 == 2 else power(x, y)


def floor_divide(x1: Operand, x2: Operand, /) -> Value:
    """x1 / x2, rounded down. An integer divided by 0 gives 0."""
    x, y = real_numbers(x1, x2)
    if is_float(x.dtype):  # The standard has 1 // -inf = -0, where Python has -1.
        return where(isinf(y), rounding.floor(x / y), quotients.floor_divide(x, y))
    quotient, _, is_short = _truncated_division(x, y)
    return quotient - is_short


def remainder(x1: Operand, x2: Operand, /) -> Value:
    """The remainder of x1 / x2, with the sign of x2. An integer divided by 0 gives 0."""
    x, y = real_numbers(x1, x2)
    if is_float(x.dtype):
        return quotients.floor_mod(x, y)
    _, rest, is_short = _truncated_division(x, y)
    return where(y == 0, 0, where(is_short, rest + y, rest))


def _truncated_division(x: Value, y: Value) -> tuple[Value, Value, Value]:
    """The quotient and remainder of integers, and where the latter has the opposite sign to y."""
    quotient = quotients.divide_no_nan(x, y)
    rest = x - quotient * y
    return quotient, rest, rest * arithmetic.sign(y) < 0


def clip(x: Value, /, min: Operand | None = None, max: Operand | None = None) -> Value:
    """x, held between two bounds. The result is NaN where x or a bound is."""
    (x,) = reals(x)
    if x.dtype.kind in "iu":  # A Python integer past the dtype's range holds nothing back.
        limits = np.iinfo(x.dtype)
        min = None if type(min) is int and min < limits.min else min
        max = None if type(max) is int and max > limits.max else max
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)
