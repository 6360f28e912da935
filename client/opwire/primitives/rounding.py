"""Rounding to whole numbers. Integers pass unchanged."""

from collections.abc import Callable

import numpy as np

from opwire.core.dtypes import is_float
from opwire.ir import Definition, Value, elementwise
from opwire.ir.params import Numbers
from opwire.primitives.arithmetic import copysign
from opwire.primitives.scalar import float_unary, internal_scalar_op, zero_gradient

_floor, _rint = internal_scalar_op("floor", float_unary), internal_scalar_op("rint", float_unary)
trunc = internal_scalar_op("trunc", float_unary)
"""For floats: x, rounded towards zero."""


def _rounding(name: str, of_floats: Callable[[Value], Value], doc: str) -> Definition:
    def formula(x: Numbers) -> Value:
        return of_floats(x) if is_float(x.dtype) else x

    example = {"tensors": [[-1.5, 0.2, 2.5]]}
    op = elementwise(formula, name=name, doc=doc, example=example)
    op.defvjp(zero_gradient)
    return op


def _half_away(x: Value) -> Value:
    # Adding a whole half would carry the float just below 0.5 up to 1.
    almost_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0))
    return trunc(x + copysign(almost_half, x))


floor = _rounding("floor", _floor, "x, rounded down.")
ceil = _rounding("ceil", lambda x: -_floor(-x), "x, rounded up.")
round_towards_zero = _rounding("trunc", trunc, "x, rounded towards zero.")
rint = _rounding("rint", _rint, "The nearest whole number. Halves go to the even one.")
round_half_away = _rounding(
    "round", _half_away, "The nearest whole number. Halves go away from zero."
)
