# mypy: ignore-errors
# ruff: noqa
"""ND4J's legacy logic, which always gives bools."""

from dataclasses import KW_ONLY
from typing import Annotated, ClassVar

from opwire.core.dtypes import BOOL
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import ABSENT, Maybe, OptionalNumber, Role, TArg, Values
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy import compare
from opwire.legacy.scalar import meet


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
