"""ND4J's legacy logic, which always gives bools, and questions about a tensor as a whole."""

from dataclasses import KW_ONLY
from typing import Annotated, ClassVar

import numpy as np

from opwire.declare.expansion import Expansion
from opwire.declare.fields import ABSENT, Maybe, OptionalNumber, Role, Shaped, TArg, Values
from opwire.declare.op import Op
from opwire.declare.op_type import OpType
from opwire.errors import mismatch
from opwire.graph.variable import Variable
from opwire.ops import compare
from opwire.ops.scalar import meet
from opwire.tensors.dtypes import BOOL
from opwire.tensors.spec import Spec, spec_of


def _truth(x: Variable, falsehood: int | float) -> Variable:
    if x.dtype == BOOL and falsehood == 0:
        return x
    return compare.NotEqualTo(*meet(x, "comparable", falsehood, rounds=True)).result


class Connective(Expansion, compare.Comparison):
    _: KW_ONLY
    comparable: TArg[OptionalNumber] = 0

    logical: ClassVar[type[compare.LogicalPair]]
    op_type, widens = OpType.PAIRWISE_BOOL, False
    example = {"tensors": [[0, 0, 2], [0, 3, 4]]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        return self.logical(_truth(x, self.comparable), _truth(y, self.comparable)).result


class And(Connective, name="and"):
    """True where both x and y differ from comparable."""

    op_num, logical = 7, compare.LogicalAnd


class Or(Connective, name="or"):
    """True where x or y differs from comparable."""

    op_num, logical = 8, compare.LogicalOr


class Xor(Connective, name="xor"):
    """True where just one of x and y differs from comparable."""

    op_num, logical = 9, compare.LogicalXor


class Not(Expansion, name="not"):
    """True where x is comparable or, if there is a y, where x is not y."""

    x: Values
    y: Annotated[Maybe, Role.VALUES] = ABSENT
    _: KW_ONLY
    comparable: TArg[OptionalNumber] = 0

    op_type, op_num, widens = OpType.TRANSFORM_BOOL, 10, False
    example = {"tensors": [[0, 2]]}

    def expand(self, x: Variable, y: Variable | None) -> Variable:
        return ~_truth(x, self.comparable) if y is None else x != y


class BooleanNot(Expansion, name="bool_not"):
    """True where x is 0."""

    x: Values

    op_type, op_num, widens = OpType.TRANSFORM_BOOL, 7, False
    example = {"tensors": [[0, 2]]}

    def expand(self, x: Variable) -> Variable:
        return ~_truth(x, 0)


class OfFirstElements(Expansion, compare.Comparison):
    test: ClassVar[type[compare.Comparison]]
    widens = False
    example = {"tensors": [1, 2]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        for name, tensor in self.keyed_inputs.items():
            if not tensor.size:
                raise mismatch("an element", list(tensor.shape)).within(name)
        return self.test(x[(0,) * x.ndim], y[(0,) * y.ndim]).result


class EqScalar(OfFirstElements, name="eq_scalar"):
    """Whether the first element of x equals that of y."""

    test, aliases = compare.EqualTo, ("Equals",)


class NeqScalar(OfFirstElements, name="neq_scalar"):
    """Whether the first element of x differs from that of y."""

    test, aliases = compare.NotEqualTo, ("NotEquals", "notequals")


class GtScalar(OfFirstElements, name="gt_scalar"):
    """Whether the first element of x is greater than that of y."""

    test = compare.GreaterThan


class GteScalar(OfFirstElements, name="gte_scalar"):
    """Whether the first element of x is at least that of y."""

    test, aliases = compare.GreaterThanOrEqual, ("GreaterOrEquals", "greaterOrEquals")


class LtScalar(OfFirstElements, name="lt_scalar"):
    """Whether the first element of x is less than that of y."""

    test = compare.LessThan


class LteScalar(OfFirstElements, name="lte_scalar"):
    """Whether the first element of x is at most that of y."""

    test, aliases = compare.LessThanOrEqual, ("LessOrEquals", "lessorequals")


class Monotonic(Op):
    x: Values

    differs = "NaN is in order with nothing, where ND4J takes it to be in order with anything."
    example = {"tensors": [[1, 2, 2]]}

    def infer(self) -> Spec:
        return spec_of((), BOOL)


class IsNonDecreasing(Monotonic, name="is_non_decreasing"):
    """Whether each element, in row-major order, is at least the one before."""


class IsStrictlyIncreasing(Monotonic, name="is_strictly_increasing"):
    """Whether each element, in row-major order, is greater than the one before."""


class IsNumericTensor(Expansion, name="is_numeric_tensor"):
    """Whether the dtype is any but bool."""

    x: Shaped

    example = {"tensors": [[1, 2]]}

    def expand(self, x: Variable) -> Variable:
        return x.graph.lift(np.array(x.dtype != BOOL))
