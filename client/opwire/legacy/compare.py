# mypy: ignore-errors
# ruff: noqa
"""Comparisons, logic, and choosing by a condition."""

from typing import Any

from opwire.core.dtypes import BOOL
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Condition, Values
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import broadcast
from opwire.autodiff.masked import MaskedGradient, within
from opwire.ir.node import Value as Variable, constant


class Comparison(Op):
    x: Values
    y: Values

    example = {"tensors": [[1, 2, 3], 2]}

    def infer(self) -> Spec | list[Spec]:
        return spec_of(broadcast(x=self.x, y=self.y), BOOL)


class EqualTo(Comparison, name="equals"):
    """x == y."""

    aliases = ("equal",)
    tensorflow_names = onnx_names = ("Equal",)


class NotEqualTo(Comparison, name="not_equals"):
    """x != y."""

    tensorflow_names = ("NotEqual",)


class GreaterThan(Comparison, name="greater"):
    """x > y."""

    tensorflow_names = onnx_names = ("Greater",)


class GreaterThanOrEqual(Comparison, name="greater_equal"):
    """x >= y."""

    tensorflow_names = ("GreaterEqual",)
    onnx_names = ("GreaterOrEqual",)


class LessThan(Comparison, name="less"):
    """x < y."""

    tensorflow_names = onnx_names = ("Less",)


class LessThanOrEqual(Comparison, name="less_equal"):
    """x <= y."""

    tensorflow_names = ("LessEqual",)
    onnx_names = ("LessOrEqual",)


class Predicate(Op):
    x: Values

    example = {"tensors": [[1, "Infinity", "NaN"]]}

    def infer(self) -> Spec:
        return spec_of(self.x.shape, BOOL)


class IsNaN(Predicate, name="isnan"):
    """True where x is NaN."""

    op_type, op_num = OpType.TRANSFORM_BOOL, 2
    tensorflow_names = ("IsNan",)
    onnx_names = ("IsNaN",)


class IsInf(Predicate, name="isinf"):
    """True where x is infinite, with either sign."""

    op_type, op_num = OpType.TRANSFORM_BOOL, 1
    tensorflow_names = onnx_names = ("IsInf",)


class IsFinite(Predicate, name="isfinite"):
    """True where x is neither infinite nor NaN."""

    op_type, op_num = OpType.TRANSFORM_BOOL, 3
    tensorflow_names = ("IsFinite",)


class Logical(Elementwise):
    """Numbers serve as booleans, and then the result is 0 or 1 in their dtype."""

    x: Values

    def vjp(self, g: Variable) -> Grads:
        return [0] * len(self.inputs)


class LogicalPair(Logical):
    y: Values

    differs = "Any number but 0 is true, where ND4J casts numbers to int32 and combines their bits."

    example = {"tensors": [[True, True, False], [True, False, False]]}


class LogicalNot(Logical, name="boolean_not"):
    """True where x is false."""

    tensorflow_names = ("LogicalNot",)
    onnx_names = ("Not",)
    differs = "A second input is an error, where ND4J ignores it."
    example = {"tensors": [[True, False]]}


class LogicalAnd(LogicalPair, name="boolean_and"):
    """True where both are."""

    tensorflow_names = ("LogicalAnd",)
    onnx_names = ("And",)


class LogicalOr(LogicalPair, name="boolean_or"):
    """True where either is."""

    tensorflow_names = ("LogicalOr",)
    onnx_names = ("Or",)


class LogicalXor(LogicalPair, name="boolean_xor"):
    """True where just one is."""

    onnx_names = ("Xor",)


class Select(Elementwise, name="select"):
    """x where cond is true, and y elsewhere. All three broadcast."""

    cond: Condition
    x: Values
    y: Values

    tensorflow_names = ("SelectV2",)
    differs = "A smaller cond broadcasts as in NumPy, where ND4J's picks rows; Where does that."
    onnx_names = ("Where",)
    example = {"tensors": [[True, False], [1, 2], 0]}

    def vjp(self, g: Variable) -> Grads:
        cond: Any = self.cond
        return [0, *share(g, cond.astype(BOOL))]


def where(cond: Tensor, x: Tensor | float, y: Tensor | float) -> Variable:
    return Select(cond, x, y).result


def share(g: Variable, to_first: Variable) -> list[MaskedGradient]:
    """Each element of a gradient goes to one of two inputs."""
    return [within(to_first, g), MaskedGradient(where(to_first, 0, g), ~to_first)]


def share_extreme(g: Variable, is_first: Variable, operands: list[Variable]) -> Grads:
    """`share`, for an op whose result is NaN if either operand is."""
    return [term.unless_nan(x) for term, x in zip(share(g, is_first), operands, strict=True)]
