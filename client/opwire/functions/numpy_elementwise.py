"""NumPy's elementwise functions that the standard lacks, and its names for those that it has."""

import math

from opwire.composites import arithmetic as quotients
from opwire.composites import elementary
from opwire.core.dtypes import FLOAT64, float_limits, is_complex, is_float
from opwire.functions import elementwise as standard
from opwire.functions.elementwise import isfinite, isinf, isnan
from opwire.functions.operands import real_floats, real_numbers, reals, unary
from opwire.functions.promotion import Operand, converted, floating, result_type
from opwire.ir import Value, constant
from opwire.primitives import complex_elementwise, rounding
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.complex_parts import by_parts
from opwire.primitives.reduction import reduce_all

__all__ = [
    "absolute", "allclose", "angle", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "around", "array_equal", "bitwise_not", "cbrt", "conjugate", "deg2rad", "degrees",
    "divmod", "exp2", "fabs", "fix", "float_power", "fmax", "fmin", "fmod", "heaviside", "invert",
    "isclose", "iscomplex", "isneginf", "isposinf", "isreal", "left_shift", "mod", "modf",
    "nan_to_num", "power", "rad2deg", "radians", "right_shift", "rint", "sinc", "true_divide",
]  # fmt: skip

arcsin, arccos, arctan, arctan2 = standard.asin, standard.acos, standard.atan, standard.atan2
arcsinh, arccosh, arctanh = standard.asinh, standard.acosh, standard.atanh
absolute, conjugate, around, fix = standard.abs, standard.conj, standard.round, standard.trunc
power, mod, true_divide = standard.pow, standard.remainder, standard.divide
left_shift, right_shift = standard.bitwise_left_shift, standard.bitwise_right_shift
invert = bitwise_not = standard.bitwise_invert

angle = unary(complex_elementwise.angle, floating)
cbrt = unary(elementary.cbrt, real_floats)
fabs = unary(standard.abs, real_floats, "The absolute value, as a float.")
rint = unary(rounding.rint, floating)
exp2 = unary(lambda x: power(2, x), floating, "2 raised to x.")
deg2rad = radians = unary(lambda x: x * (math.pi / 180), real_floats, "Degrees, as radians.")
rad2deg = degrees = unary(lambda x: x * (180 / math.pi), real_floats, "Radians, as degrees.")
isposinf = unary(lambda x: standard.equal(x, math.inf), reals, "True where x is +inf.")
isneginf = unary(lambda x: standard.equal(x, -math.inf), reals, "True where x is -inf.")
isreal = unary(lambda x: standard.imag(x) == 0, floating, "True where the imaginary part is 0.")
iscomplex = unary(lambda x: ~isreal(x), floating, "True where the imaginary part is not 0.")


def float_power(x1: Operand, x2: Operand, /) -> Value:
    """x1 raised to x2, in double precision."""
    return power(converted(x1, result_type(x1, FLOAT64)), x2)


def fmax(x1: Operand, x2: Operand, /) -> Value:
    """The larger of x1 and x2, or if one is NaN, the other."""
    x, y = reals(x1, x2)
    return where((x >= y) | isnan(y), x, y)


def fmin(x1: Operand, x2: Operand, /) -> Value:
    """The smaller of x1 and x2, or if one is NaN, the other."""
    x, y = reals(x1, x2)
    return where((x <= y) | isnan(y), x, y)


def fmod(x1: Operand, x2: Operand, /) -> Value:
    """The remainder of x1 / x2, with the sign of x1. An integer divided by 0 gives 0."""
    x, y = real_numbers(x1, x2)
    if is_float(x.dtype):
        return quotients.fmod(x, y)
    return where(y == 0, 0, x - quotients.divide_no_nan(x, y) * y)


def divmod(x1: Operand, x2: Operand, /) -> tuple[Value, Value]:
    """x1 // x2, and x1 % x2."""
    return standard.floor_divide(x1, x2), standard.remainder(x1, x2)


def modf(x: Value, /) -> tuple[Value, Value]:
    """The fractional part and the whole part, each with the sign of x."""
    (x,) = real_floats(x)
    return quotients.fmod(where(isinf(x), standard.sign(x), x), 1), fix(x)


def heaviside(x1: Operand, x2: Operand, /) -> Value:
    """0 where x1 is negative, x2 where it is 0, and 1 where it is positive."""
    x, y = real_floats(x1, x2)
    return where(x == 0, y, standard.maximum(standard.sign(x), 0))


def sinc(x: Value, /) -> Value:
    """sin(pi x) / (pi x), and 1 at 0."""
    (x,) = real_floats(x)
    wide = x.astype(FLOAT64)
    whole, angle = rounding.rint(wide), math.pi * wide
    # Reducing x first puts the zeros exactly on the whole numbers.
    sine = standard.sin(math.pi * (wide - whole)) * (1 - 2 * abs(quotients.fmod(whole, 2)))
    z = angle * angle  # The series keeps the gradient accurate near 0.
    series = 1 - z / 6 * (1 - z / 20 * (1 - z / 42 * (1 - z / 72 * (1 - z / 110))))
    return where(z < 0.01, series, sine / angle).astype(x.dtype)


def nan_to_num(
    x: Value,
    /,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Value:
    """x with a number for each NaN and infinity: by default 0, and the dtype's finite ends."""
    if not copy:
        raise ValueError("nan_to_num: cannot work in place; write x[...] = nan_to_num(x)")
    if is_complex(x.dtype):
        return by_parts(lambda part: nan_to_num(part, True, nan, posinf, neginf), x)
    if not is_float(x.dtype):
        return x
    end = float(float_limits(x.dtype).max)
    high = converted(end if posinf is None else posinf, x.dtype)
    low = converted(-end if neginf is None else neginf, x.dtype)
    return where(isfinite(x), x, where(isnan(x), converted(nan, x.dtype), where(x > 0, high, low)))


def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Value:
    """True where |a - b| <= atol + rtol |b|, or both are the same infinity."""
    x, y = map(widened, floating(a, b))
    is_near = standard.less_equal(abs(x - y), standard.add(standard.multiply(abs(y), rtol), atol))
    is_close = (is_near & isfinite(y)) | (x == y)
    return is_close | (isnan(x) & isnan(y)) if equal_nan else is_close


def allclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Value:
    """Whether `isclose` is true everywhere."""
    return reduce_all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Value, a2: Value, equal_nan: bool = False) -> Value:
    """Whether two arrays have the same shape and elements."""
    if a1.shape != a2.shape:
        return constant(False)
    is_same = standard.equal(a1, a2)
    return reduce_all(is_same | (isnan(a1) & isnan(a2)) if equal_nan else is_same)
