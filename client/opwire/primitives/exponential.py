"""Exponentials, logarithms and square roots."""

import math

import numpy as np

from opwire.autodiff.backward import Grads
from opwire.ir import Value, elementwise
from opwire.ir.params import Floats
from opwire.primitives.comparison import where
from opwire.primitives.scalar import float_unary, scalar_op

_PAST_ANY_FACTOR = 1500
"""No float times e to this power, or to its negative, is in range."""

exp = scalar_op("exp", float_unary, "e raised to x.")
expm1 = scalar_op("expm1", float_unary, "e^x - 1, accurate for small x.")
log = scalar_op("log", float_unary, "The natural logarithm.", lambda g, out, x: g / x)
log1p = scalar_op(
    "log1p", float_unary, "ln(1 + x), accurate for small x.", lambda g, out, x: g / (1 + x)
)
log2 = scalar_op("log2", float_unary, "The logarithm to base 2.")
log10 = scalar_op("log10", float_unary, "The logarithm to base 10.")
log2.defvjp(lambda g, out, x: g / x / math.log(2))
log10.defvjp(lambda g, out, x: g / x / math.log(10))
sqrt = scalar_op("sqrt", float_unary, "The square root.", lambda g, out, x: g / (2 * out))


@elementwise(example={"tensors": [[0, -800], [1, 0], [2, 1e300]]})
def exp_bp(x: Floats, y: Floats, gradient: Floats) -> Value:
    """Gradient of Exp, given its result y. Where y is out of range, it is worked out from x."""
    limits = np.finfo(x.dtype)
    root = exp(x * 0.25)  # Each factor moves the product the same way, towards the result.
    has_root = (x > -_PAST_ANY_FACTOR) & (x < min(_PAST_ANY_FACTOR, 4 * math.log(limits.max / 2)))
    is_lost = (y < limits.tiny) | (y == math.inf)
    return where(is_lost & has_root, gradient * root * root * root * root, gradient * y)


exp.defvjp(lambda g, out, x: exp_bp(x, out, g))
expm1.defvjp(lambda g, out, x: exp_bp(x, exp(x), g))


@exp_bp.defvjp
def _(g: Value, out: Value, x: Value, y: Value, gradient: Value) -> Grads:
    """All that depends on x is credited to y."""
    return [0, g * gradient, exp_bp(x, y, g)]


@elementwise
def rsqrt(x: Floats) -> Value:
    """1 over the square root."""
    return 1 / sqrt(x)


rsqrt.defvjp(lambda g, out, x: -0.5 * g * out / x)
