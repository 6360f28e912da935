"""ND4J's legacy logic and comparisons, which always give bools.

A number is first rounded to the tensor's dtype, so that 0.1 equals a float32 0.1. One that is
outside the dtype's range is compared as it is.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from opwire.composites.numbers import in_one_dtype
from opwire.core.dtypes import BOOL
from opwire.core.errors import mismatch
from opwire.ir import Definition, Value, composite, constant, elementwise
from opwire.ir.params import Scalar, Shaped, Values
from opwire.ops.api import OpType, declare
from opwire.ops.families.condition import eps
from opwire.primitives.reduction import reduce_all

Test: TypeAlias = Callable[[Any, Any], Value]


def _truth(x: Value, falsehood: float) -> Value:
    """True where x differs from the number that stands for false."""
    if x.dtype == BOOL and falsehood == 0:
        return x
    wide, number = in_one_dtype(x, "comparable", falsehood)
    return wide != number


def _connective(class_name: str, op_num: int, connect: Test, doc: str) -> Definition:
    def function(x: Values, y: Values, *, comparable: Scalar = 0) -> Value:
        return connect(_truth(x, comparable), _truth(y, comparable))

    example = {"tensors": [[0, 0, 2], [0, 3, 4]]}
    op = elementwise(function, name=class_name.lower(), doc=doc, widens=False, example=example)
    declare(class_name, op, OpType.PAIRWISE_BOOL, op_num)
    return op


_and = _connective("And", 7, operator.and_, "True where both x and y differ from comparable.")
_or = _connective("Or", 8, operator.or_, "True where x or y differs from comparable.")
_xor = _connective(
    "Xor", 9, operator.xor, "True where just one of x and y differs from comparable."
)


@elementwise(name="not", widens=False, example={"tensors": [[0, 2]]})
def _not(x: Values, y: Values | None = None, *, comparable: Scalar = 0) -> Value:
    """True where x is comparable or, if there is a y, where x is not y."""
    return ~_truth(x, comparable) if y is None else x != y


@elementwise(widens=False, example={"tensors": [[0, 2]]})
def bool_not(x: Values) -> Value:
    """True where x is 0."""
    return ~_truth(x, 0)


declare("Not", _not, OpType.TRANSFORM_BOOL, 10)
declare("BooleanNot", bool_not, OpType.TRANSFORM_BOOL, 7)


def _with_number(name: str, op_num: int, test: Test, doc: str) -> Definition:
    def function(x: Values, num: Scalar) -> Value:
        return test(*in_one_dtype(x, "num", num))

    op = elementwise(function, widens=False, name=f"{name.lower()}_scalar", doc=doc)
    declare(f"Scalar{name}", op, OpType.SCALAR_BOOL, op_num)
    return op


_with_number("Equals", 0, operator.eq, "x == num.")
_with_number("NotEquals", 6, operator.ne, "x != num.")
_with_number("Not", 10, operator.ne, "True where x is not num.")
exceeds = _with_number("GreaterThan", 1, operator.gt, "x > num.")
reaches = _with_number("GreaterThanOrEqual", 4, operator.ge, "x >= num.")
_with_number("LessThan", 2, operator.lt, "x < num.")
_with_number("LessThanOrEqual", 11, operator.le, "x <= num.")
_with_number("Eps", 3, eps, "True where x is within 1e-12 of num.")
_with_number("And", 7, _and, "True where neither x nor num is 0.")
_with_number("Or", 8, _or, "True where x or num is not 0.")
_with_number("Xor", 9, _xor, "True where just one of x and num is 0.")


def _of_first_elements(name: str, test: Test, relation: str, aliases: str = "") -> None:
    def function(x: Values, y: Values) -> Value:
        for field, tensor in ("x", x), ("y", y):
            if not tensor.size:
                raise mismatch("an element", list(tensor.shape)).within(field)
        return test(x[(0,) * x.ndim], y[(0,) * y.ndim])

    doc, example = f"Whether the first element of x {relation} that of y.", {"tensors": [1, 2]}
    op = composite(function, name=f"{name.lower()}_scalar", doc=doc, widens=False, example=example)
    declare(f"{name}Scalar", op, aliases=aliases)


_of_first_elements("Eq", operator.eq, "equals", "Equals")
_of_first_elements("Neq", operator.ne, "differs from", "NotEquals notequals")
_of_first_elements("Gt", operator.gt, "is greater than")
_of_first_elements("Gte", operator.ge, "is at least", "GreaterOrEquals greaterOrEquals")
_of_first_elements("Lt", operator.lt, "is less than")
_of_first_elements("Lte", operator.le, "is at most", "LessOrEquals lessorequals")


def _monotonic(class_name: str, name: str, test: Test, relation: str) -> None:
    def function(x: Values) -> Value:
        flat = x.reshape(-1)
        return reduce_all(test(flat[:-1], flat[1:]))

    doc = f"Whether each element, in row-major order, is {relation} the one before."
    op = composite(function, name=name, doc=doc, widens=False, example={"tensors": [[1, 2, 2]]})
    differs = "NaN is in order with nothing, where ND4J takes it to be in order with anything."
    declare(class_name, op, differs=differs)


_monotonic("IsNonDecreasing", "is_non_decreasing", operator.le, "at least")
_monotonic("IsStrictlyIncreasing", "is_strictly_increasing", operator.lt, "greater than")


@composite
def is_numeric_tensor(x: Shaped) -> Value:
    """Whether the dtype is any but bool."""
    return constant(x.dtype != BOOL)
