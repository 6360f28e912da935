"""Arithmetic between a tensor and one number.

These ops widen x themselves, so that a result in float64 is rounded to a half type only once.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from opwire.composites.arithmetic import fmod, remainder
from opwire.composites.numbers import as_element, in_one_dtype
from opwire.core.dtypes import FLOAT64, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.core.rounding import nearest
from opwire.core.spec import Array
from opwire.ir import Definition, Value, composite, elementwise
from opwire.ir.params import Floats, Numbers, Scalar
from opwire.ops.api import OpType, declare
from opwire.ops.families.arithmetic import reversedivide
from opwire.primitives.arithmetic import divide, maximum, minimum
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log
from opwire.primitives.shape import broadcast_as

Combine: TypeAlias = Callable[[Any, Any], Value]


def _shifted(x: Value, num: float, shift: Combine, sign: int = 1) -> Value:
    """A sum or difference with the exact number. A rounded one could lose every digit of it."""
    if not is_float(x.dtype):
        return shift(x, as_element("num", num, x.dtype))
    result = shift(x if nearest(num, x.dtype) == num else x.astype(FLOAT64), float(num))
    if isinstance(num, int) and (past_float64 := num - int(float(num))):
        result += sign * past_float64
    return result.astype(x.dtype)


@elementwise(widens=False)
def add_scalar(x: Numbers, num: Scalar) -> Value:
    """x + num."""
    return _shifted(x, num, lambda x, n: x + n)


@elementwise(widens=False)
def sub_scalar(x: Numbers, num: Scalar) -> Value:
    """x - num."""
    return _shifted(x, num, lambda x, n: x - n, sign=-1)


@elementwise(widens=False)
def rsub_scalar(x: Numbers, num: Scalar) -> Value:
    """num - x."""
    return _shifted(x, num, lambda x, n: n - x)


def _with_num(
    name: str, doc: str, combine: Combine, *, rounds: bool = True, widens: bool = True
) -> Definition:
    """An op of x and `num`. `rounds` is false if rounding `num` first would magnify its error."""

    def function(x: Numbers, num: Scalar) -> Value:
        if combine in (divide, fmod, remainder) and num == 0 and not is_float(x.dtype):
            raise InvalidArgumentError(
                "num: expected no integer division by zero; cast to a float dtype"
            )
        operands = in_one_dtype(widened(x) if widens else x, "num", num, rounds=rounds)
        return combine(*operands).astype(x.dtype)

    return elementwise(function, widens=False, name=name, doc=doc)


_TRUNCATES = "Integers are truncated towards zero."
_NEAREST = "x less the nearest multiple of num, or at a tie the even one."
mul_scalar = _with_num("mul_scalar", "x times num.", lambda x, n: x * n)
div_scalar = _with_num("div_scalar", f"x / num. {_TRUNCATES}", divide)
rdiv_scalar = _with_num("rdiv_scalar", f"num / x. {_TRUNCATES}", reversedivide)
remainder_scalar = _with_num("remainder_scalar", _NEAREST, remainder, rounds=False)
fmod_scalar = _with_num(
    "fmod_scalar", "The remainder of x / num, with the sign of x.", fmod, rounds=False
)
max_scalar = _with_num("max_scalar", "The larger of x and num.", maximum, widens=False)
min_scalar = _with_num("scalar_min", "The smaller of x and num.", minimum, widens=False)


@composite(widens=False)
def set_scalar(x: Numbers, num: Scalar) -> Value:
    """num, in the shape and dtype of x."""
    return broadcast_as(as_element("num", num, x.dtype), x)


@elementwise(widens=False, example={"args": {"set": 0}, "tensors": [[1, "NaN", 3]]})
def replace_nans(x: Numbers, set: Scalar) -> Value:
    """x, with a number in place of each NaN."""
    wide, number = in_one_dtype(x, "set", set)
    return where(x != x, number, wide).astype(x.dtype)


@elementwise(widens=False)
def step(x: Numbers, *, cutoff: Scalar = 0) -> Value:
    """1 where x is above the cutoff, and 0 elsewhere."""
    wide, number = in_one_dtype(x, "cutoff", cutoff)
    return (wide > number).astype(x.dtype)


def _base_and_power(x: Value, power: float) -> tuple[Value, Array]:
    if power < 0 and not is_float(x.dtype):
        raise InvalidArgumentError(
            f"pow: expected no negative power of an integer, got {power}; cast to a float dtype"
        )
    return in_one_dtype(widened(x), "pow", power, rounds=False)


def _raised(x: Value, power: Array) -> Value:
    return x ** (2 if power == 2 else power)


@elementwise(name="pow", widens=False)
def pow_scalar(x: Numbers, pow: Scalar) -> Value:
    """x raised to pow."""
    return _raised(*_base_and_power(x, pow)).astype(x.dtype)


@elementwise(name="_powderivative", widens=False)
def pow_derivative(x: Numbers, pow: Scalar) -> Value:
    """pow * x^(pow - 1), and 0 if pow is 0."""
    base, power = _base_and_power(x, pow)
    return (_raised(*_base_and_power(base, power.item() - 1 if pow else 0)) * power).astype(x.dtype)


@elementwise(example={"args": {"base": 2}, "tensors": [[1, 2, 8]]})
def log_x(x: Floats, base: Scalar) -> Value:
    """The logarithm to a base."""
    return log(x) / (math.log(base) if base > 0 else math.nan)


_SET_TOO = "num, in the shape and dtype of x. Despite its name, ND4J's op is set_scalar too."
for class_name, op, op_num in [
    ("ScalarAdd", add_scalar, 0),
    ("ScalarSubtraction", sub_scalar, 1),
    ("ScalarMultiplication", mul_scalar, 2),
    ("ScalarDivision", div_scalar, 3),
    ("ScalarReverseDivision", rdiv_scalar, 4),
    ("ScalarReverseSubtraction", rsub_scalar, 5),
    ("ScalarMax", max_scalar, 6),
    ("ScalarMin", min_scalar, 13),
    ("ScalarSet", set_scalar, 14),
    ("ScalarSetValue", set_scalar.renamed("setvalorless_scalar", _SET_TOO), 14),
    ("ScalarRemainder", remainder_scalar, 17),
    ("ScalarFMod", fmod_scalar, 18),
    ("ScalarPow", pow_scalar, 31),
    ("PowDerivative", pow_derivative, 32),
    ("ReplaceNans", replace_nans, 37),
    ("LogX", log_x, 38),
    ("Step", step, 41),
]:
    declare(class_name, op, OpType.SCALAR, op_num)
