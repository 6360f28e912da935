"""Comparisons, logic, and choosing by a condition."""

import math

import numpy as np

from opwire.autodiff.backward import Grads
from opwire.autodiff.masked import MaskedGradient, within
from opwire.core.dtypes import BOOL, DType, is_float
from opwire.ir import Definition, Value, elementwise
from opwire.ir.params import Condition, Values
from opwire.primitives.scalar import internal_scalar_op, scalar_op, zero_gradient


def _comparison(x: Values, y: Values) -> DType:
    return BOOL


equal = scalar_op("equals", _comparison, "x == y.", kernel="equal")
not_equal = scalar_op("not_equals", _comparison, "x != y.", kernel="not_equal")
less = scalar_op("less", _comparison, "x < y.")
less_equal = scalar_op("less_equal", _comparison, "x <= y.")


@elementwise
def greater(x: Values, y: Values) -> Value:
    """x > y."""
    return less(y, x)


@elementwise
def greater_equal(x: Values, y: Values) -> Value:
    """x >= y."""
    return less_equal(y, x)


_predicate = elementwise(example={"tensors": [[1, "Infinity", "NaN"]]})


@_predicate
def isnan(x: Values) -> Value:
    """True where x is NaN."""
    return x != x


@_predicate
def isinf(x: Values) -> Value:
    """True where x is infinite, with either sign."""
    return abs(x) == math.inf if is_float(x.dtype) else x != x


@_predicate
def isfinite(x: Values) -> Value:
    """True where x is neither infinite nor NaN."""
    return abs(x) < math.inf if is_float(x.dtype) else x == x


def _two_operands(x: Values, y: Values) -> None: ...


_BITWISE = {name: internal_scalar_op(name, _two_operands) for name in ("and", "or", "xor")}


def invert(x: Value) -> Value:
    """Flips each bit of an integer, or a bool."""
    return _BITWISE["xor"](x, ~np.zeros((), x.dtype))


def _truth(x: Value) -> Value:
    return x if x.dtype == BOOL else x != 0


@elementwise(name="boolean_not", example={"tensors": [[True, False]]})
def logical_not(x: Values) -> Value:
    """True where x is false."""
    return invert(x) if x.dtype == BOOL else (x == 0).astype(x.dtype)


def _connective(kernel: str, doc: str) -> Definition:
    """A logical op of two operands. If they are numbers, it gives 0 or 1 in their dtype."""

    def formula(x: Values, y: Values) -> Value:
        return _BITWISE[kernel](_truth(x), _truth(y)).astype(x.dtype)

    example = {"tensors": [[True, True, False], [True, False, False]]}
    op = elementwise(formula, name=f"boolean_{kernel}", doc=doc, example=example)
    op.defvjp(zero_gradient)
    return op


logical_and = _connective("and", "True where both are.")
logical_or = _connective("or", "True where either is.")
logical_xor = _connective("xor", "True where just one is.")


def _choice(cond: Condition, x: Values, y: Values) -> None: ...


where = scalar_op(
    "select",
    _choice,
    "x where cond is true, and y elsewhere. All three broadcast.",
    lambda g, out, cond, x, y: [0, *route(g, cond.astype(BOOL))],
    example={"tensors": [[True, False], [1, 2], 0]},
)


def route(g: Value, to_first: Value) -> list[MaskedGradient]:
    """The gradients of two inputs: the first gets g where `to_first`, the second elsewhere."""
    return [within(to_first, g), MaskedGradient(where(to_first, 0, g), ~to_first)]


def route_extreme(g: Value, is_first: Value, x: Value, y: Value) -> Grads:
    """`route`, for an op whose result is NaN if either operand is."""
    return [term.unless_nan(v) for term, v in zip(route(g, is_first), (x, y), strict=True)]
