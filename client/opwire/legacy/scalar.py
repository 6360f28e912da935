# mypy: ignore-errors
# ruff: noqa
"""Arithmetic between a tensor and one number."""

import math
from dataclasses import KW_ONLY
from typing import ClassVar

import ml_dtypes
import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, FLOAT64, DType, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.core.rounding import nearest
from opwire.core.spec import Array, Spec, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._families import Pairwise
from opwire.legacy._fields import Floats, Number, Numbers, OptionalNumber, TArg
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import check_scalar
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.broadcast import DivOp, FModOp, Maximum, Minimum, MulOp, RDivOp, RemainderOp
from opwire.legacy.compare import where
from opwire.legacy.pairwise import Assign


def rounded(number: int | float, dtype: DType) -> int | float:
    """The dtype's nearest value. A number outside its normal range stays as it is."""
    if not is_float(dtype):
        return int(number)
    return nearest(number, dtype) if _is_in_range(number, dtype) else float(number)


def _is_in_range(number: int | float, dtype: DType) -> bool:
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    is_normal = float(limits.smallest_normal) <= abs(number) <= float(limits.max)
    return is_normal or number == 0 or not math.isfinite(number)


def meet(x: Variable, name: str, number: int | float, *, rounds: bool) -> tuple[Variable, Array]:
    """A tensor and a scalar arg in one dtype: the tensor's if it holds the number, or float64.

    `rounds` accepts the nearest value in the tensor's dtype, if the number is within its range.
    """
    check_scalar(name, number, x.dtype)
    if not is_float(x.dtype):
        x = x.astype(np.uint8) if x.dtype == BOOL else x
        return x, np.array(int(number), x.dtype)
    is_held = _is_in_range(number, x.dtype) and (rounds or rounded(number, x.dtype) == number)
    x = x if is_held else x.astype(FLOAT64)
    return x, np.array(nearest(number, x.dtype), x.dtype)


class WithScalar(Expansion):
    """An op on two tensors, with this op's one arg for the second. That never changes the dtype."""

    x: Numbers

    pairwise: ClassVar[type[Pairwise]]
    rounds: ClassVar[bool] = True
    """False where rounding the number to x's dtype could cost the result more than a rounding."""
    op_type = OpType.SCALAR

    def expand(self, x: Variable) -> Variable:
        ((name, number),) = self.args.items()
        result = self.combine(*meet(x, name, number, rounds=self.rounds))
        return result if result.dtype == BOOL else result.astype(self.operand_dtype)

    def combine(self, x: Variable, number: Array) -> Variable:
        return self.pairwise(x, number).result


class WithNum(WithScalar):
    num: TArg[Number]

    example = {"args": {"num": 2}, "tensors": [[1, 2, 3]]}


class Shifting(Op):
    """It takes the number as it is. Rounding it to x's dtype first could cost every digit."""

    x: Numbers
    num: TArg[Number]

    op_type = OpType.SCALAR
    is_pointwise = True
    example = WithNum.example

    def infer(self) -> Spec:
        check_scalar("num", self.num, self.x.dtype)
        return spec_of(self.x.shape, self.x.dtype)

    @property
    def working_dtype(self) -> DType:
        """In float32, a half type's sum with a number of more digits would be rounded twice."""
        is_half = is_float(dtype := self.x.dtype) and dtype.itemsize == 2
        return FLOAT64 if is_half and nearest(self.num, dtype) != self.num else dtype

    def vjp(self, g: Variable) -> Grads:
        return [g]


class ScalarReverseSubtraction(Shifting, name="rsub_scalar"):
    """num - x."""

    op_num = 5
    example = {"args": {"num": 10}, "tensors": [[1, 2, 3]]}

    def vjp(self, g: Variable) -> Grads:
        return [-g]


class ScalarAdd(Shifting, name="add_scalar"):
    """x + num."""

    op_num = 0


class ScalarSubtraction(Shifting, name="sub_scalar"):
    """x - num."""

    op_num = 1


class ScalarMultiplication(WithNum, name="mul_scalar"):
    """x times num."""

    op_num, pairwise = 2, MulOp


class Dividing(WithNum):
    def combine(self, x: Variable, number: Array) -> Variable:
        if number == 0 and not is_float(x.dtype):
            raise InvalidArgumentError(
                "num: expected no integer division by zero; cast to a float dtype"
            )
        return super().combine(x, number)


class ScalarDivision(Dividing, name="div_scalar"):
    """x / num. Integers are truncated towards zero."""

    op_num, pairwise = 3, DivOp


class ScalarReverseDivision(WithNum, name="rdiv_scalar"):
    """num / x. Integers are truncated towards zero."""

    op_num, pairwise = 4, RDivOp


class ScalarRemainder(Dividing, name="remainder_scalar"):
    """x less the nearest multiple of num, or at a tie the even one."""

    op_num, pairwise, rounds = 17, RemainderOp, False


class ScalarFMod(Dividing, name="fmod_scalar"):
    """The remainder of x / num, with the sign of x."""

    op_num, pairwise, rounds = 18, FModOp, False


class ScalarMax(WithNum, name="max_scalar"):
    """The larger of x and num."""

    op_num, pairwise, widens = 6, Maximum, False


class ScalarMin(WithNum, name="scalar_min"):
    """The smaller of x and num."""

    op_num, pairwise, widens = 13, Minimum, False


class ScalarSet(WithNum, name="set_scalar"):
    """num, in the shape and dtype of x."""

    op_num, pairwise, widens = 14, Assign, False


class ScalarSetValue(ScalarSet, name="setvalorless_scalar"):
    """num, in the shape and dtype of x. Despite its name, ND4J's op is set_scalar too."""

    op_type, op_num = OpType.SCALAR, 14


class ReplaceNans(WithScalar, name="replace_nans"):
    """x, with a number in place of each NaN."""

    set: TArg[Number]

    op_num, widens = 37, False
    example = {"args": {"set": 0}, "tensors": [[1, "NaN", 3]]}

    def combine(self, x: Variable, number: Array) -> Variable:
        return where(ops.IsNaN(x).result, number, x)


class Step(WithScalar, name="step"):
    """1 where x is above the cutoff, and 0 elsewhere."""

    _: KW_ONLY
    cutoff: TArg[OptionalNumber] = 0

    op_num, widens = 41, False
    example = {"tensors": [[-1, 0, 1]]}

    def combine(self, x: Variable, number: Array) -> Variable:
        return (x > number).astype(x.dtype)


class Raising(WithScalar):
    pow: TArg[Number]

    rounds = False
    example = {"args": {"pow": 3}, "tensors": [[1, 2, 3]]}

    def expand(self, x: Variable) -> Variable:
        if self.pow < 0 and not is_float(x.dtype):
            raise InvalidArgumentError(
                f"pow: expected no negative power of an integer, got {self.pow}; "
                "cast to a float dtype"
            )
        return super().expand(x)


def _raised(x: Variable, power: Array) -> Variable:
    return ops.Square(x).result if power == 2 else x**power


class ScalarPow(Raising, name="pow"):
    """x raised to pow."""

    op_num = 31

    def combine(self, x: Variable, number: Array) -> Variable:
        return _raised(x, number)


class PowDerivative(Raising, name="_powderivative"):
    """pow * x^(pow - 1), and 0 if pow is 0."""

    op_num = 32

    def combine(self, x: Variable, number: Array) -> Variable:
        base, power = meet(x, "pow", number.item() - 1 if number else 0, rounds=False)
        return _raised(base, power) * number


class LogX(Expansion, name="log_x"):
    """The logarithm to a base."""

    x: Floats
    base: TArg[Number]

    op_type, op_num = OpType.SCALAR, 38
    example = {"args": {"base": 2}, "tensors": [[1, 2, 8]]}

    def expand(self, x: Variable) -> Variable:
        return ops.Log(x).result / (math.log(self.base) if self.base > 0 else math.nan)
