"""Sums, products, quotients, signs and extremes, element by element."""

from opwire.autodiff.backward import Grads
from opwire.core.spec import Tensor
from opwire.ir import Value, elementwise
from opwire.ir.params import Floats, Numbers
from opwire.primitives.checks import checked_divisor
from opwire.primitives.comparison import route_extreme
from opwire.primitives.scalar import binary, internal_scalar_op, scalar_op, unary, zero_gradient
from opwire.primitives.scaling import product

negative = scalar_op("neg", unary, "-x.", lambda g, out, x: -g, kernel="negative")
sign = scalar_op("sign", unary, "-1, 0 or 1.", zero_gradient)
absolute = scalar_op("abs", unary, "The absolute value.", lambda g, out, x: g * sign(x))
copysign = internal_scalar_op("copysign", binary)
"""For floats: x with the sign of y."""

add = scalar_op("add", binary, "x + y.", lambda g, out, x, y: [g, g])
subtract = scalar_op("subtract", binary, "x - y.", lambda g, out, x, y: [g, -g])
multiply = scalar_op("multiply", binary, "x times y.", lambda g, out, x, y: [g * y, g * x])

maximum = scalar_op(
    "maximum",
    binary,
    "The larger of x and y. At a tie, x takes the gradient.",
    lambda g, out, x, y: route_extreme(g, x >= y, x, y),
)
minimum = scalar_op(
    "minimum",
    binary,
    "The smaller of x and y. At a tie, x takes the gradient.",
    lambda g, out, x, y: route_extreme(g, x <= y, x, y),
)

unchecked_divide = internal_scalar_op("divide", binary)
"""Integers are truncated towards zero, and an integer divisor of 0 counts as 1."""


@elementwise
def divide(x: Numbers, y: Numbers) -> Value:
    """x / y. Integers are truncated towards zero."""
    return unchecked_divide(x, checked_divisor("y", y))


@divide.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    return [g / y, product(-1, g, x, over=[y, y])]


@elementwise(name="Reciprocal")
def reciprocal(x: Floats) -> Value:
    """1 / x."""
    return 1 / x


reciprocal.defvjp(lambda g, out, x: -g * out * out)


@elementwise
def square(x: Numbers) -> Value:
    """x times x."""
    return x * x


square.defvjp(lambda g, out, x: g * x * 2)


def clamp(x: Value, low: Tensor | float, high: Tensor | float) -> Value:
    """x, kept between two bounds. NaN stays NaN."""
    return minimum(maximum(x, low), high)


def as_unsigned(x: Value) -> Value:
    """The bits of an integer, in the unsigned dtype of the same width."""
    return x.astype(f"uint{8 * x.dtype.itemsize}")


def magnitude(x: Value) -> Value:
    """|x|, in a dtype that also holds it for the lowest signed integer."""
    return as_unsigned(abs(x)) if x.dtype.kind == "i" else abs(x)
