import math

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# Past this, every gate here is exactly 0 or 1. A bound keeps an infinity from meeting that 0.
_SETTLED = 1000
# Mish's gate is 1 from here on.
_MISH_OPEN = 22
_GELU_SCALE = 1.702
# (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
_PRECISE_LINEAR = 2 * math.sqrt(2 / math.pi)
_PRECISE_CUBIC = 0.044715 * _PRECISE_LINEAR


@kernel("softplus", elementwise=True, scratch=32)
def softplus(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@kernel("softplus_bp", elementwise=True, scratch=16)
def softplus_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gradient / (1 + xp.exp(-x))


@kernel("logsigmoid", elementwise=True, scratch=32)
def logsigmoid(xp: Namespace, x: Array) -> Array:
    return xp.minimum(x, 0) - xp.log1p(xp.exp(-xp.abs(x)))


@kernel("swish", elementwise=True, scratch=24)
def swish(xp: Namespace, x: Array) -> Array:
    return _gated(xp, x, -x)


@kernel("_swishderivative", elementwise=True, scratch=48)
def swish_derivative(xp: Namespace, x: Array) -> Array:
    x = xp.clip(x, -_SETTLED, _SETTLED)
    return _gated_slope(xp, x, x)


@kernel("gelu", elementwise=True, scratch=24)
def gelu(xp: Namespace, x: Array) -> Array:
    return _gated(xp, x, -_GELU_SCALE * x)


@kernel("_geluderivative", elementwise=True, scratch=56)
def gelu_derivative(xp: Namespace, x: Array) -> Array:
    return swish_derivative(xp, _GELU_SCALE * x)


@kernel("precise_gelu", elementwise=True, scratch=32)
def precise_gelu(xp: Namespace, x: Array) -> Array:
    return _gated(xp, x, x * (-_PRECISE_LINEAR - _PRECISE_CUBIC * x * x))


@kernel("_precise_geluderivative", elementwise=True, scratch=72)
def precise_gelu_derivative(xp: Namespace, x: Array) -> Array:
    x = xp.clip(x, -_SETTLED, _SETTLED)
    cubic = _PRECISE_CUBIC * x * x * x
    logit = _PRECISE_LINEAR * x + cubic
    return _gated_slope(xp, logit, logit + 2 * cubic)


def _gated(xp: Namespace, x: Array, log_odds: Array) -> Array:
    """x times a sigmoid gate, given the log odds that the gate is closed."""
    return xp.maximum(x, -_SETTLED) / (1 + xp.exp(log_odds))


def _gated_slope(xp: Namespace, logit: Array, lever: Array) -> Array:
    """The derivative of x sigmoid(logit), where `lever` is x times the logit's."""
    small = xp.exp(-xp.abs(logit))
    total = 1 + small
    return (xp.maximum(small, logit > 0) + lever * small / total) / total


@kernel("mish", elementwise=True, scratch=40)
def mish(xp: Namespace, x: Array) -> Array:
    # With n = (1 + e^x)^2 - 1, tanh(softplus(x)) is n / (n + 2).
    power = xp.exp(xp.minimum(x, _MISH_OPEN))
    n = power * (power + 2)
    return xp.maximum(x, -_SETTLED) * (n / (n + 2))


@kernel("_mishderivative", elementwise=True, scratch=56)
def mish_derivative(xp: Namespace, x: Array) -> Array:
    x = xp.clip(x, -_SETTLED, _MISH_OPEN)
    power = xp.exp(x)
    n = power * (power + 2)
    total = n + 2
    return (n + 4 * x * power * (power + 1) / total) / total
