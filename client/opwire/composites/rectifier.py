"""Activations that are straight above a kink, with their gradients."""

import math

import numpy as np

from opwire.composites.activation import passed_where
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.rounding import nearest
from opwire.ir import Value, composite, elementwise
from opwire.ir.params import Axes, Floats, Numbers, Scalar
from opwire.ir.rules import check_ndim, is_known
from opwire.primitives.arithmetic import clamp, maximum, minimum
from opwire.primitives.comparison import where
from opwire.primitives.creation import element
from opwire.primitives.exponential import exp, expm1
from opwire.primitives.joining import concat
from opwire.primitives.shape import shape_of
from opwire.primitives.unary_gradient import gradient_of

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


# The cutoff may become an element of the result, so it is rounded once, to x's own dtype.
@elementwise(widens=False)
def relu(x: Numbers, *, cutoff: Scalar = 0) -> Value:
    """The larger of x and the cutoff."""
    return maximum(x, element("cutoff", cutoff, x.dtype))


@gradient_of(relu)
def relu_bp(x: Floats, gradient: Floats, *, scalar: Scalar = 0) -> Value:
    """Gradient of RectifiedLinear, which is 0 up to and at its cutoff, `scalar`."""
    return passed_where(x > element("scalar", scalar, x.dtype), gradient, x)


relu.defvjp(lambda g, out, x, cutoff: relu_bp(x, g, scalar=cutoff))  # The arg's names differ.


@elementwise(widens=False)
def relu6(x: Numbers, *, cutoff: Scalar = 0) -> Value:
    """x, raised to the cutoff and then capped at 6."""
    return clamp(x, element("cutoff", cutoff, x.dtype), 6)


@gradient_of(relu6)
def relu6_bp(x: Floats, gradient: Floats, *, cutoff: Scalar = 0) -> Value:
    """Gradient of Relu6, which is 0 but strictly between the cutoff and 6."""
    return passed_where((x > element("cutoff", cutoff, x.dtype)) & (x < 6), gradient, x)


@elementwise(name="thresholdedrelu")
def thresholded_relu(x: Numbers, *, cutoff: Scalar = 0) -> Value:
    """x where it is above the cutoff, and 0 elsewhere."""
    return where(x <= element("cutoff", cutoff, x.dtype), 0, x)  # This way round, NaN is kept.


@gradient_of(thresholded_relu)
def thresholdedrelu_bp(x: Floats, gradient: Floats, *, cutoff: Scalar = 0) -> Value:
    """Gradient of ThresholdRelu, which is 0 up to and at the cutoff."""
    return relu_bp(x, gradient, scalar=cutoff)


@elementwise(name="leakyrelu")
def leaky_relu(x: Floats, *, alpha: Scalar = 0.01) -> Value:
    """alpha x where x is negative, and x elsewhere."""
    slope = nearest(alpha, x.dtype)
    if 0 <= slope <= 1:
        return maximum(x, x * slope if slope else slope)  # 0 times an infinity would be NaN.
    return where(x < 0, x * slope, x)


@gradient_of(leaky_relu)
def lrelu_bp(x: Floats, gradient: Floats, *, alpha: Scalar = 0.01) -> Value:
    """Gradient of LeakyReLU, whose slope at 0 is 1."""
    leak = gradient * nearest(alpha, x.dtype) if alpha else 0
    return where(x < 0, leak, gradient) + clamp(x, 0, 0)  # The sum is NaN where x is.


@composite(example={"tensors": [[[-1, -2], [3, -4]], [0.1, 0.5]]})
def prelu(x: Floats, alpha: Floats, *, axis: Axes = ()) -> Value:
    """alpha x where x is negative, and x elsewhere, with an alpha for each feature.

    Axis 0 of x is the batch. It and the axes in `axis` share their alphas, so `alpha` has an
    element, in row-major order, for each place along the other axes. As in ND4J, `axis` counts
    back from 0, not from -1: 0 is the last axis, and -1 is the one before it.
    """
    check_ndim("x", x, 2)
    alpha = _aligned(alpha, x, axis)
    floor = where(alpha == 0, np.finfo(x.dtype).min, -math.inf)  # 0 times -inf would be NaN.
    return maximum(x, floor) * where(x < 0, alpha, 1)


def _aligned(alpha: Value, x: Value, axes: Axes) -> Value:
    """alpha in a shape that broadcasts against x."""
    last = x.ndim - 1
    if not all(-last < axis <= last for axis in axes):
        raise mismatch(f"axes from {1 - last} to {last}", list(axes)).within("axis")
    shared = {0, *[axis if axis > 0 else axis + last for axis in axes]}
    sizes = [1 if axis in shared else n for axis, n in enumerate(x.shape)]
    known = [n for n in sizes if n is not None]
    if len(known) < x.ndim:
        return alpha.reshape(where([axis in shared for axis in range(x.ndim)], 1, shape_of(x)))
    if is_known(alpha.shape) and alpha.size != math.prod(known):
        raise InvalidArgumentError(
            f"alpha: expected the {math.prod(known)} element(s) of shape {known[1:]}, "
            f"got shape {list(alpha.shape)}"
        )
    return alpha.reshape(known)


@composite
def crelu(x: Floats) -> Value:
    """relu(x) and relu(-x), joined along the last axis."""
    return concat([relu(x), relu(-x)], axis=-1)


@elementwise
def elu(x: Floats, *, alpha: Scalar = 1) -> Value:
    """alpha (e^x - 1) where x is negative, and x elsewhere."""
    return maximum(x, 0) + nearest(alpha, x.dtype) * expm1(minimum(x, 0))


@gradient_of(elu, lambda x: x < 0)
def elu_bp(x: Floats, gradient: Floats, *, alpha: Scalar = 1) -> Value:
    """Gradient of ELU, whose slope at 0 is 1."""
    return gradient * where(x >= 0, 1, nearest(alpha, x.dtype) * exp(x))


@elementwise
def selu(x: Floats) -> Value:
    """About 1.0507 times ELU with an alpha of 1.6733, which keeps a variance of 1."""
    return _SELU_SCALE * elu(x, alpha=_SELU_ALPHA)


@gradient_of(selu, lambda x: x <= 0)
def selu_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of SELU, whose slope at 0 is that of its curved side."""
    return gradient * (_SELU_SCALE * where(x > 0, 1, _SELU_ALPHA * exp(x)))
