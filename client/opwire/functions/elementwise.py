"""The standard's elementwise functions."""

import math
from collections.abc import Callable
from typing import Any

from opwire.composites import arithmetic as quotients
from opwire.core.dtypes import BOOL, is_float
from opwire.functions.promotion import Operand, floating, promoted
from opwire.ir import Value
from opwire.primitives import (
    arithmetic,
    bitwise,
    comparison,
    exponential,
    power,
    rounding,
    trigonometry,
)
from opwire.primitives.comparison import where

__all__ = [
    *["abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and"],
    *["bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor"],
    *["ceil", "clip", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor", "floor_divide"],
    *["greater", "greater_equal", "isfinite", "isinf", "isnan", "less", "less_equal", "log"],
    *["log1p", "log2", "log10", "logical_and", "logical_not", "logical_or", "logical_xor"],
    *["maximum", "minimum", "multiply", "negative", "not_equal", "positive", "pow", "reciprocal"],
    *["remainder", "round", "sign", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh"],
    "trunc",
]

Operands = Callable[..., tuple[Value, ...]]


def unary(op: Any, operands: Operands = promoted, doc: str = "") -> Callable[[Operand], Value]:
    def function(x: Operand, /) -> Value:
        result: Value = op(*operands(x))
        return result

    function.__doc__ = doc or op.doc
    return function


def binary(
    op: Any, doc: str, operands: Operands = promoted, of_bools: Any = None
) -> Callable[[Operand, Operand], Value]:
    def function(x1: Operand, x2: Operand, /) -> Value:
        x, y = operands(x1, x2)
        result: Value = (of_bools if of_bools and x.dtype == BOOL else op)(x, y)
        return result

    function.__doc__ = doc
    return function


def _truths(*operands: Operand) -> tuple[Value, ...]:
    return tuple([promoted(x)[0].astype(BOOL) for x in operands])


_and, _or, _xor = comparison.logical_and, comparison.logical_or, comparison.logical_xor

add = binary(arithmetic.add, "x1 + x2.", of_bools=_or)
subtract = binary(arithmetic.subtract, "x1 - x2.")
multiply = binary(arithmetic.multiply, "x1 times x2.", of_bools=_and)
divide = binary(arithmetic.divide, "x1 / x2. Integers give float64.", floating)
floor_divide = binary(quotients.floor_divide, "x1 / x2, rounded down.")
remainder = binary(quotients.floor_mod, "The remainder of x1 / x2, with the sign of x2.")
pow = binary(power.power, "x1 raised to x2.")
maximum = binary(arithmetic.maximum, "The larger of x1 and x2, or NaN if either is.", of_bools=_or)
minimum = binary(arithmetic.minimum, "The lesser of x1 and x2, or NaN if either is.", of_bools=_and)
atan2 = binary(trigonometry.atan2, "The angle of the point (x2, x1), from -pi to pi.", floating)

equal = binary(comparison.equal, "x1 == x2.")
not_equal = binary(comparison.not_equal, "x1 != x2.")
less = binary(comparison.less, "x1 < x2.")
less_equal = binary(comparison.less_equal, "x1 <= x2.")
greater = binary(comparison.greater, "x1 > x2.")
greater_equal = binary(comparison.greater_equal, "x1 >= x2.")

logical_and = binary(_and, "True where both are.", _truths)
logical_or = binary(_or, "True where either is.", _truths)
logical_xor = binary(_xor, "True where just one is.", _truths)
logical_not = unary(comparison.logical_not, _truths)
bitwise_and = binary(bitwise.bitwise_and, "The bits that are set in both.", of_bools=_and)
bitwise_or = binary(bitwise.bitwise_or, "The bits that are set in either.", of_bools=_or)
bitwise_xor = binary(bitwise.bitwise_xor, "The bits that are set in just one.", of_bools=_xor)
bitwise_left_shift = binary(bitwise.shift_left, "x1, shifted left by x2 bits.")
bitwise_right_shift = binary(bitwise.shift_right, "x1, shifted right by x2 bits.")

abs, sign, negative = map(unary, (arithmetic.absolute, arithmetic.sign, arithmetic.negative))
square, reciprocal = unary(arithmetic.square), unary(arithmetic.reciprocal, floating)
floor, ceil, round = map(unary, (rounding.floor, rounding.ceil, rounding.rint))
isnan, isinf, isfinite = map(unary, (comparison.isnan, comparison.isinf, comparison.isfinite))
exp, expm1, log, log1p, sqrt = (
    unary(getattr(exponential, name), floating) for name in ("exp", "expm1", "log", "log1p", "sqrt")
)
sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh = (
    unary(getattr(trigonometry, f"{inverse}{name}{kind}"), floating)
    for kind in ("", "h")
    for inverse in ("", "a")
    for name in ("sin", "cos", "tan")
)


def positive(x: Value, /) -> Value:
    """x itself."""
    return promoted(x)[0]


def trunc(x: Value, /) -> Value:
    """x, rounded towards zero."""
    return where(x < 0, ceil(x), floor(x)) if is_float(x.dtype) else x


def log2(x: Value, /) -> Value:
    """The logarithm to base 2."""
    return log(x) / math.log(2)


def log10(x: Value, /) -> Value:
    """The logarithm to base 10."""
    return log(x) / math.log(10)


def bitwise_invert(x: Value, /) -> Value:
    """x with every bit flipped."""
    return logical_not(x) if x.dtype == BOOL else bitwise_xor(x, ~x.dtype.type(0))


def clip(x: Value, /, min: Operand | None = None, max: Operand | None = None) -> Value:
    """x, held between two bounds."""
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)
