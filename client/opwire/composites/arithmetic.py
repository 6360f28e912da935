"""Rounded quotients, remainders, and other short formulas of arithmetic."""

import math

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import FLOAT64, is_float
from opwire.ir import Value, elementwise
from opwire.ir.params import Numbers
from opwire.primitives.arithmetic import copysign, sign, unchecked_divide
from opwire.primitives.bitwise import bitwise_and
from opwire.primitives.checks import checked_divisor
from opwire.primitives.comparison import where
from opwire.primitives.rounding import rint, round_half_away, trunc
from opwire.primitives.scalar import binary, internal_scalar_op, zero_gradient
from opwire.primitives.scaling import affine, product

_float_fmod = internal_scalar_op("fmod", binary)


@elementwise
def cube(x: Numbers) -> Value:
    """x times x times x."""
    return x * x * x


cube.defvjp(lambda g, out, x: g * x * x * 3)


@elementwise(name="squaredsubtract")
def squared_difference(x: Numbers, y: Numbers) -> Value:
    """The square of x - y."""
    return (x - y) ** 2


@squared_difference.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    dx = affine(x, origin=y, gain=g, divisor=0.5)
    return [dx, -dx]


@elementwise(example={"tensors": [[1, 2, 3], [2, 0, 4]]})
def divide_no_nan(x: Numbers, y: Numbers) -> Value:
    """x / y, and 0 wherever y is 0. Integers are truncated towards zero."""
    return where(y == 0, 0, unchecked_divide(x, y))


@divide_no_nan.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    is_divided = y != 0
    divisor = y + ~is_divided
    terms = g / divisor, product(-1, g, x, over=[divisor, divisor])
    return [where(is_divided, term, 0) for term in terms]


@elementwise(name="truncatediv")
def truncate_divide(x: Numbers, y: Numbers) -> Value:
    """x / y, rounded towards zero."""
    quotient = unchecked_divide(x, checked_divisor("y", y))
    return trunc(quotient) if is_float(x.dtype) else quotient


@elementwise(name="floordiv")
def floor_divide(x: Numbers, y: Numbers) -> Value:
    """x / y, rounded down."""
    if not is_float(dtype := x.dtype):
        quotient = truncate_divide(x, y)
        return quotient if dtype.kind == "u" else quotient - _has_other_sign(x - quotient * y, y)
    # Flooring the rounded quotient would disagree with the remainder, as for 1 / 0.1.
    x, y = x.astype(FLOAT64), y.astype(FLOAT64)
    rest, quotient = fmod(x, y), x / y
    whole = rint((x - rest) / y) - _has_other_sign(rest, y)
    return where(abs(quotient) == math.inf, quotient, copysign(whole, quotient)).astype(dtype)


truncate_divide.defvjp(zero_gradient)
floor_divide.defvjp(zero_gradient)


def _has_other_sign(rest: Value, y: Value) -> Value:
    return rest * sign(y) < 0


@elementwise
def fmod(x: Numbers, y: Numbers) -> Value:
    """The remainder of x / y, with the sign of x."""
    return _float_fmod(x, y) if is_float(x.dtype) else x - truncate_divide(x, y) * y


@elementwise(name="floormod")
def floor_mod(x: Numbers, y: Numbers) -> Value:
    """The remainder of x / y, with the sign of y."""
    rest = fmod(x, y)
    if x.dtype.kind == "u":
        return rest
    signed = copysign(rest, y) if is_float(x.dtype) else rest  # A remainder of 0 has a sign too.
    return where(_has_other_sign(rest, y), rest + y, signed)


floor_mod.defvjp(lambda g, out, x, y: [g, -g * (x // y)])


@elementwise
def remainder(x: Numbers, y: Numbers) -> Value:
    """IEEE's remainder: x less the nearest multiple of y, or at a tie the even one."""
    if not is_float(x.dtype):
        quotient = x // y
        rest = x - quotient * y
        gap = y - rest
        is_up = where(rest == gap, bitwise_and(quotient, 1) == 1, (rest > gap) == (y > 0))
        return where(is_up, rest - y, rest)
    # Every step is exact. The remainder by twice y also tells whether the quotient is odd.
    step = abs(y)
    rest = fmod(abs(x), 2 * step)
    is_odd = rest >= step
    rest = where(is_odd, rest - step, rest)
    is_up = where(is_odd, 2 * rest >= step, 2 * rest > step)
    return where(is_up, rest - step, rest) * copysign(1, x)


@fmod.defvjp
@remainder.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    """The quotient is taken from the remainder, as rounding x / y could put it off by one."""
    return [g, -g * round_half_away(x / y - out / y)]
