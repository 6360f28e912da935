"""A neural network's S-shaped nonlinearities, with their gradients."""

import numpy as np

from opwire.core.dtypes import FLOAT64
from opwire.ir import Value, elementwise
from opwire.ir.params import Floats
from opwire.primitives.arithmetic import clamp, copysign, maximum, minimum, sign
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp
from opwire.primitives.trigonometry import tanh, tanh_bp, twice_cosh
from opwire.primitives.unary_gradient import gradient_of

_RATIONAL_HEIGHT, _RATIONAL_QUARTIC = 1.7159, 1.41645


def passed_where(is_sloped: Value, gradient: Value, x: Value) -> Value:
    """The gradient where a condition on x holds, NaN where x is NaN, and 0 elsewhere."""
    return where(is_sloped, gradient, 0) + clamp(x, 0, 0)


@elementwise
def sigmoid(x: Floats) -> Value:
    """1 / (1 + e^-x)."""
    return 1 / (1 + exp(-x))


@gradient_of(sigmoid, lambda x: tanh(x / -2))
def sigmoid_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of Sigmoid, which stays accurate where that has rounded to 1."""
    root = twice_cosh(x * 0.5)
    return gradient / root / root  # The slope alone could underflow where this does not.


@elementwise
def hard_sigmoid(x: Floats) -> Value:
    """x / 5 + 1 / 2, kept between 0 and 1."""
    return clamp((x + 2.5) / 5, 0, 1)  # The sum is exact where it cancels.


@gradient_of(hard_sigmoid)
def hardsigmoid_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of HardSigmoid, whose slope is 1 / 5 from -2.5 to 2.5, ends included."""
    return passed_where(abs(x) <= 2.5, gradient / 5, x)


@elementwise
def hardtanh(x: Floats) -> Value:
    """x, kept between -1 and 1."""
    return clamp(x, -1, 1)


@gradient_of(hardtanh)
def hardtanh_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of HardTanh, whose slope is 1 from -1 to 1, ends included."""
    return passed_where(abs(x) <= 1, gradient, x)


@elementwise
def rational_tanh(x: Floats) -> Value:
    """A rational function that is close to 1.7159 tanh(2x / 3).

    It is 1.7159 sign(x) (1 - 1 / (1 + y + y^2 + 1.41645 y^4)), where y = 2|x| / 3.
    """
    _, excess = _rational_parts(x)
    return copysign(_RATIONAL_HEIGHT * (excess / (1 + excess)), x)


def _rational_parts(x: Value) -> tuple[Value, Value]:
    """y, and the denominator less 1. Past the bound on y, the value and slope no longer change."""
    y = minimum(abs(x) * (2 / 3), float(np.finfo(x.dtype).max) ** 0.25 / 2)
    square = y * y
    return y, y + square * (1 + _RATIONAL_QUARTIC * square)


def _rational_curvature(x: Value) -> Value:
    # The second derivative has underflowed by this bound, and y^5 has not overflowed.
    signed = clamp(x.astype(FLOAT64), -1e60, 1e60) * (2 / 3)
    y, q = abs(signed), _RATIONAL_QUARTIC
    denominator = 1 + y * (1 + y * (1 + q * y**2))
    growth = 1 + y * (2 + 4 * q * y**2)
    # The curvature is growth' / growth - 2 growth / denominator. Both are 2 at y = 0, so they are
    # subtracted symbolically, which leaves y times this over both divisors.
    rest = -6 + y * (12 * q - 6 - q * y * (4 + y * (18 + 20 * q * y**2)))
    return signed * (rest / growth / denominator) * (2 / 3)


@gradient_of(rational_tanh, _rational_curvature)
def rationaltanh_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of RationalTanh."""
    y, excess = _rational_parts(x)
    growth, denominator = 1 + y * (2 + 4 * _RATIONAL_QUARTIC * y * y), 1 + excess
    return gradient * (_RATIONAL_HEIGHT * 2 / 3 * growth / denominator / denominator)


@elementwise
def rectified_tanh(x: Floats) -> Value:
    """The larger of tanh(x) and 0."""
    return tanh(maximum(x, 0))


@gradient_of(rectified_tanh, lambda x: -2 * tanh(x))
def rectifiedtanh_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of RectifiedTanh, which is 0 up to and at 0."""
    return passed_where(x > 0, tanh_bp(x, gradient), x)


@elementwise
def softsign(x: Floats) -> Value:
    """x / (1 + |x|)."""
    finite = clamp(x, -1e30, 1e30)
    return finite / (1 + abs(finite))


@gradient_of(softsign, lambda x: -2 * sign(x) / (1 + abs(x)))
def softsign_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of SoftSign."""
    denominator = 1 + abs(x)
    return gradient / denominator / denominator
