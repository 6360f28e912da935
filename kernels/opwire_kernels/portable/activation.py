import numpy as np

from opwire_kernels.portable.rectifier import gated
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_RATIONAL_HEIGHT, _RATIONAL_QUARTIC = 1.7159, 1.41645


@kernel("cube", elementwise=True, scratch=8)
def cube(xp: Namespace, x: Array) -> Array:
    return x * x * x


@kernel("sigmoid", elementwise=True, scratch=16)
def sigmoid(xp: Namespace, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


@kernel("sigmoid_bp", elementwise=True, scratch=32)
def sigmoid_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    root = _twice_cosh(xp, x / 2)
    return gradient / root / root


def _twice_cosh(xp: Namespace, x: Array) -> Array:
    """Dividing by it twice spares a slope that may underflow where the gradient does not."""
    power = xp.exp(x)
    return power + 1 / power


@kernel("hard_sigmoid", elementwise=True, scratch=16)
def hard_sigmoid(xp: Namespace, x: Array) -> Array:
    return xp.clip((x + 2.5) / 5, 0, 1)  # The sum is exact where it cancels.


@kernel("hardsigmoid_bp", elementwise=True, scratch=32)
def hardsigmoid_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gated(xp, x, gradient / 5, xp.abs(x) <= 2.5)


@kernel("tanh_bp", elementwise=True, scratch=32)
def tanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    root = _twice_cosh(xp, x) / 2
    return gradient / root / root


@kernel("hardtanh", elementwise=True)
def hardtanh(xp: Namespace, x: Array) -> Array:
    return xp.clip(x, -1, 1)


@kernel("hardtanh_bp", elementwise=True, scratch=24)
def hardtanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gated(xp, x, gradient, xp.abs(x) <= 1)


@kernel("rational_tanh", elementwise=True, scratch=40)
def rational_tanh(xp: Namespace, x: Array) -> Array:
    _, excess = _rational_parts(xp, x)
    return xp.copysign(_RATIONAL_HEIGHT * (excess / (1 + excess)), x)


@kernel("rationaltanh_bp", elementwise=True, scratch=48)
def rationaltanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    y, excess = _rational_parts(xp, x)
    growth, denominator = 1 + y * (2 + 4 * _RATIONAL_QUARTIC * y * y), 1 + excess
    return gradient * (_RATIONAL_HEIGHT * 2 / 3 * growth / denominator / denominator)


def _rational_parts(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """y, and the denominator less 1. By the bound on y, the value and slope have settled."""
    y = xp.minimum(xp.abs(x) * (2 / 3), float(np.finfo(x.dtype).max) ** 0.25 / 2)
    square = y * y
    return y, y + square * (1 + _RATIONAL_QUARTIC * square)


@kernel("rectified_tanh", elementwise=True, scratch=8)
def rectified_tanh(xp: Namespace, x: Array) -> Array:
    return xp.tanh(xp.maximum(x, 0))


@kernel("rectifiedtanh_bp", elementwise=True, scratch=32)
def rectifiedtanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gated(xp, x, tanh_bp(xp, x, gradient), x > 0)


@kernel("softsign", elementwise=True, scratch=24)
def softsign(xp: Namespace, x: Array) -> Array:
    finite = xp.clip(x, -1e30, 1e30)
    return finite / (1 + xp.abs(finite))


@kernel("softsign_bp", elementwise=True, scratch=24)
def softsign_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    denominator = 1 + xp.abs(x)
    return gradient / denominator / denominator
