# mypy: ignore-errors
# ruff: noqa
"""Comparisons and logic between a tensor and one number.

The number is first rounded to the tensor's dtype, so that 0.1 equals a float32 0.1. One that is
outside the dtype's range is compared as it is.
"""

from typing import ClassVar

from opwire.core.spec import Array
from opwire.legacy._fields import Values
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy import compare, condition, logic
from opwire.legacy.scalar import WithNum


class ScalarComparison(WithNum):
    x: Values

    test: ClassVar[type[compare.Comparison]]
    op_type, widens = OpType.SCALAR_BOOL, False

    def combine(self, x: Variable, number: Array) -> Variable:
        return self.test(x, number).result


class ScalarEquals(ScalarComparison, name="equals_scalar"):
    """x == num."""

    op_num, test = 0, compare.EqualTo


class ScalarNotEquals(ScalarComparison, name="notequals_scalar"):
    """x != num."""

    op_num, test = 6, compare.NotEqualTo


class ScalarNot(ScalarNotEquals, name="not_scalar"):
    """True where x is not num."""

    op_type, op_num = OpType.SCALAR_BOOL, 10


class ScalarGreaterThan(ScalarComparison, name="greaterthan_scalar"):
    """x > num."""

    op_num, test = 1, compare.GreaterThan


class ScalarGreaterThanOrEqual(ScalarComparison, name="greaterthanorequal_scalar"):
    """x >= num."""

    op_num, test = 4, compare.GreaterThanOrEqual


class ScalarLessThan(ScalarComparison, name="lessthan_scalar"):
    """x < num."""

    op_num, test = 2, compare.LessThan


class ScalarLessThanOrEqual(ScalarComparison, name="lessthanorequal_scalar"):
    """x <= num."""

    op_num, test = 11, compare.LessThanOrEqual


class ScalarEps(ScalarComparison, name="eps_scalar"):
    """True where x is within 1e-12 of num."""

    op_num, test = 3, condition.Eps


class ScalarAnd(ScalarComparison, name="and_scalar"):
    """True where neither x nor num is 0."""

    op_num, test = 7, logic.And


class ScalarOr(ScalarComparison, name="or_scalar"):
    """True where x or num is not 0."""

    op_num, test = 8, logic.Or


class ScalarXor(ScalarComparison, name="xor_scalar"):
    """True where just one of x and num is 0."""

    op_num, test = 9, logic.Xor
