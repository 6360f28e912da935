# mypy: ignore-errors
# ruff: noqa
"""Reductions that ask whether elements are true, zero or finite, and how many."""

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, FLOAT64, INT64
from opwire.core.spec import Spec, spec_like, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import Condition, Numbers
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.reduce import Reduction, reduced_count, reduced_shape


class Quantifier(Reduction):
    x: Condition

    op_type = OpType.REDUCE_BOOL
    example = {"args": {"axis": [1]}, "tensors": [[[True, True], [True, False]]]}

    def infer(self) -> Spec:
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), BOOL)


class All(Quantifier, name="all"):
    """Whether every element along the axes is true."""

    op_num = 1
    tensorflow_names = ("All",)


class Any(Quantifier, name="any"):
    """Whether some element along the axes is true."""

    op_num = 0
    tensorflow_names = ("Any",)


class HasNan(Expansion, Reduction, name="hasnan"):
    """Whether some element along the axes is NaN."""

    shared_name = "IsNaN"
    op_type, op_num = OpType.REDUCE_BOOL, 4
    widens = False

    def expand(self, x: Variable) -> Variable:
        return Any(ops.IsNaN(x).result, **self.args).result


class HasInf(Expansion, Reduction, name="hasinf"):
    """Whether some element along the axes is infinite."""

    shared_name = "IsInf"
    op_type, op_num = OpType.REDUCE_BOOL, 5
    widens = False

    def expand(self, x: Variable) -> Variable:
        return Any(ops.IsInf(x).result, **self.args).result


class CountNonZero(Reduction, name="countNonZero"):
    """How many elements along the axes are not 0."""

    x: Condition

    op_type, op_num = OpType.REDUCE_LONG, 0

    def infer(self) -> Spec:
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), INT64)


class CountZero(Expansion, Reduction, name="countZero"):
    """How many elements along the axes are 0."""

    x: Condition

    op_type, op_num = OpType.REDUCE_LONG, 1

    def expand(self, x: Variable) -> Variable:
        return reduced_count(x, self.axis, INT64) - CountNonZero(x, **self.args).result


class ZeroFraction(Expansion, name="zero_fraction"):
    """The fraction of the elements that are 0, in float64."""

    x: Condition

    example = {"tensors": [[0, 1, 2, 0]]}

    def expand(self, x: Variable) -> Variable:
        return CountZero(x).result / reduced_count(x, (), FLOAT64)


class CheckNumerics(Op, name="check_numerics"):
    """x itself, or an error if it holds a NaN or an infinity."""

    x: Numbers

    tensorflow_names = ("CheckNumerics",)
    differs = (
        "It takes no message, since no tensor holds text; in a graph, the error names the node."
    )
    example = {"tensors": [[1, 2]]}

    def infer(self) -> Spec:
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return [g]
