"""Special functions."""

import math

from opwire.ir import Value
from opwire.primitives.exponential import exp
from opwire.primitives.scalar import float_unary, scalar_op

erf = scalar_op("erf", float_unary, "The error function.")
erfc = scalar_op("erfc", float_unary, "1 - Erf, accurate for large x.")

erf.defvjp(lambda g, out, x: 2 / math.sqrt(math.pi) * _times_gaussian(g, x))
erfc.defvjp(lambda g, out, x: -2 / math.sqrt(math.pi) * _times_gaussian(g, x))


def _times_gaussian(g: Value, x: Value) -> Value:
    """g times e^(-x^2), in two steps since that may underflow where the product does not."""
    root = exp(x**2 * -0.5)
    return g * root * root
