"""The circular and hyperbolic functions, and their inverses."""

import math

from opwire.autodiff.backward import Grads
from opwire.ir import Value, primitive
from opwire.ir.params import Floats
from opwire.primitives.arithmetic import maximum
from opwire.primitives.comparison import isinf, where
from opwire.primitives.exponential import exp, sqrt
from opwire.primitives.scalar import float_unary, scalar_op
from opwire.primitives.shape import stop_gradient
from opwire.primitives.unary_gradient import gradient_of

_INSIDE = {"tensors": [[-0.5, 0, 0.5]]}
_INSIDE_WITH_GRADIENT = {"tensors": [[-0.5, 0, 0.6], [1, 1, 1]]}

sin = scalar_op("sin", float_unary, "The sine.")
cos = scalar_op("cos", float_unary, "The cosine.")
tan = scalar_op("tan", float_unary, "The tangent.")

asin = scalar_op("asin", float_unary, "The inverse sine, from -pi/2 to pi/2.", example=_INSIDE)
acos = scalar_op("acos", float_unary, "The inverse cosine, from 0 to pi.", example=_INSIDE)
atan = scalar_op("atan", float_unary, "The inverse tangent, from -pi/2 to pi/2.")

sinh = scalar_op("sinh", float_unary, "The hyperbolic sine.")
cosh = scalar_op("cosh", float_unary, "The hyperbolic cosine.")
tanh = scalar_op("tanh", float_unary, "The hyperbolic tangent.")

asinh = scalar_op("asinh", float_unary, "The inverse hyperbolic sine.")
acosh = scalar_op("acosh", float_unary, "The inverse hyperbolic cosine, which is not negative.")
atanh = scalar_op("atanh", float_unary, "The inverse hyperbolic tangent.", example=_INSIDE)

sin.defvjp(lambda g, out, x: g * cos(x))
cos.defvjp(lambda g, out, x: -g * sin(x))
tan.defvjp(lambda g, out, x: g * (1 + out**2))
sinh.defvjp(lambda g, out, x: g * cosh(x))
cosh.defvjp(lambda g, out, x: g * sinh(x))
asinh.defvjp(lambda g, out, x: g / cosh(out))  # That is sqrt(1 + x^2), without its overflow.
acosh.defvjp(lambda g, out, x: g / (sqrt(x - 1) * sqrt(x + 1)))


def _asin_curvature(x: Value) -> Value:
    """x / (1 - x^2)."""
    return atanh_bp(x, x)


@gradient_of(asin, _asin_curvature, example=_INSIDE_WITH_GRADIENT)
def asin_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of ASin."""
    return gradient / sqrt(_one_minus_square(x))


acos.defvjp(lambda g, out, x: asin_bp(x, -g))


@gradient_of(atanh, lambda x: 2 * _asin_curvature(x), example=_INSIDE_WITH_GRADIENT)
def atanh_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of ATanh."""
    return gradient / _one_minus_square(x)


def _one_minus_square(x: Value) -> Value:
    """1 - x^2, factored so that it stays accurate near 1 and -1."""
    return (1 - x) * (1 + x)


def _atan_curvature(x: Value) -> Value:
    """-2x / (1 + x^2), which is 0 at the infinities."""
    return -2 * atan_bp(x, where(isinf(x), 0, x))


@gradient_of(atan, _atan_curvature)
def atan_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of ATan."""
    divisor = 1 + x * x
    overflows = divisor == math.inf
    return gradient / where(overflows, x, divisor) / where(overflows, x, 1)


@gradient_of(tanh, lambda x: -2 * tanh(x))
def tanh_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of Tanh, which stays accurate where that has rounded to 1."""
    root = twice_cosh(x) * 0.5
    return gradient / root / root  # The slope alone could underflow where this does not.


def twice_cosh(x: Value) -> Value:
    power = exp(x)
    return power + 1 / power


@primitive(
    name="tf_atan2",
    kernel="atan2",
    elementwise=True,
    is_scalar=True,
    example={"tensors": [[1, 1, -1], [1, -1, 0]]},
)
def atan2(y: Floats, x: Floats) -> None:
    """The angle of the point (x, y), from -pi to pi."""


@atan2.defvjp
def _(g: Value, out: Value, y: Value, x: Value) -> Grads:
    scale = stop_gradient(maximum(abs(x), abs(y)))  # The plain squares could leave the range.
    u, v = x / scale, y / scale
    weight = g / (u**2 + v**2)
    return [weight * u / scale, -weight * v / scale]
