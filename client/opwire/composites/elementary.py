"""Functions from C's maths library that are short formulas of the scalar ops."""

import math

from opwire.autodiff.backward import Grads
from opwire.composites.activation import sigmoid
from opwire.core.dtypes import FLOAT32, FLOAT64
from opwire.ir import Value, composite, elementwise
from opwire.ir.params import Floats
from opwire.primitives.arithmetic import copysign, maximum, sign
from opwire.primitives.casting import bitcast
from opwire.primitives.comparison import isinf, isnan, where
from opwire.primitives.exponential import exp, log, log1p, sqrt
from opwire.primitives.shape import stop_gradient


@elementwise(name="copysign", example={"tensors": [[1, -2, 3], [-1, 1, 0]]})
def with_sign(x: Floats, y: Floats) -> Value:
    """The size of x, with the sign of y."""
    return copysign(x, y)


with_sign.defvjp(lambda g, out, x, y: [g * sign(x) * with_sign(1, y), 0])


@composite(pointwise=True, widens=False, example={"tensors": [[0, 1], 2]})
def nextafter(x: Floats, y: Floats) -> Value:
    """The float that follows x in the direction of y."""
    bits = bitcast(x, f"int{8 * x.dtype.itemsize}")  # They count up from zero, on both sides.
    stepped = where((y > x) == (x > 0), bits + 1, bits - 1)
    moved = with_sign(bitcast(where(x == 0, 1, stepped), x.dtype), where(x == 0, y, x))
    return where(isnan(x) | isnan(y), math.nan, where(x == y, y, moved))


nextafter.defvjp(lambda g, out, x, y: [g, 0])


@elementwise(example={"tensors": [[3, 3e200], [4, 4e200]]})
def hypot(x: Floats, y: Floats) -> Value:
    """The square root of x^2 + y^2, even if those are out of range."""
    if x.dtype == FLOAT32:
        length = sqrt(x.astype(FLOAT64) ** 2 + y.astype(FLOAT64) ** 2).astype(FLOAT32)
    else:
        size = maximum(abs(x), abs(y))
        scale = where(size > 2.0**400, 2.0**-600, where(size < 2.0**-400, 2.0**600, 1))
        length = sqrt((x * scale) ** 2 + (y * scale) ** 2) / scale
    return where(isinf(x) | isinf(y), math.inf, length)


@hypot.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    scale = stop_gradient(maximum(abs(x), abs(y)))  # The length itself may be out of range.
    u, v = (each / where(scale == 0, 1, scale) for each in (x, y))
    length = where(scale == 0, 1, hypot(u, v))
    return [g * (u / length), g * (v / length)]


@elementwise(example={"tensors": [[-8, 0, 27]]})
def cbrt(x: Floats) -> Value:
    """The cube root."""
    size = abs(x).astype(FLOAT64)
    guess = exp(log(size) / 3)
    root = guess - (guess - size / (guess * guess)) / 3  # One step of Newton's method.
    return where((x == 0) | isinf(x), x, copysign(root.astype(x.dtype), x))


cbrt.defvjp(lambda g, out, x: g / (3 * out * out))


@elementwise
def logaddexp(x: Floats, y: Floats) -> Value:
    """ln(e^x + e^y), without overflow."""
    return maximum(x, y) + log1p(exp(-abs(_gap(x, y))))


logaddexp.defvjp(lambda g, out, x, y: [g * sigmoid(_gap(x, y)), g * sigmoid(_gap(y, x))])


def _gap(x: Value, y: Value) -> Value:
    return where(isinf(x) & (x == y), 0, x - y)
