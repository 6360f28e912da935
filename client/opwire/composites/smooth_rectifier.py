"""Smooth activations that approach `relu` far from 0, with their gradients."""

import math
from collections.abc import Callable
from functools import partial

from opwire.composites.activation import sigmoid, sigmoid_bp
from opwire.core.dtypes import FLOAT64
from opwire.ir import Definition, Value, elementwise
from opwire.ir.params import Floats
from opwire.primitives.arithmetic import clamp, maximum, minimum
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp, log1p
from opwire.primitives.trigonometry import tanh, tanh_bp
from opwire.primitives.unary_gradient import gradient_of

_SATURATED = 1000
"""Past this, every gate here is exactly 0 or 1. Clamping x keeps an infinity from meeting a 0."""
_MISH_SATURATED = 22
"""Mish's gate is 1 from here on."""
_GELU_SCALE = 1.702
# (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
_PRECISE_LINEAR = 2 * math.sqrt(2 / math.pi)
_PRECISE_CUBIC = 0.044715 * _PRECISE_LINEAR


@elementwise
def softplus(x: Floats) -> Value:
    """ln(1 + e^x)."""
    return maximum(x, 0) + log1p(exp(-abs(x)))


@gradient_of(softplus, lambda x: sigmoid(-x))
def softplus_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of SoftPlus."""
    return gradient / (1 + exp(-x))


@elementwise(name="logsigmoid")
def log_sigmoid(x: Floats) -> Value:
    """The logarithm of Sigmoid, which stays accurate where that has rounded to 0 or 1."""
    return minimum(x, 0) - log1p(exp(-abs(x)))


log_sigmoid.defvjp(lambda g, out, x: softplus_bp(-x, g))


def _derivative_of(
    forward: Definition, second: Callable[[Value], Value]
) -> Callable[[Callable[..., Value]], Definition]:
    """Decorates the derivative of x times a gate. `second` is the second derivative."""

    def define(formula: Callable[..., Value]) -> Definition:
        op = elementwise(formula, name=f"_{forward.name}derivative")
        forward.defvjp(lambda g, out, x: g * op(x))
        op.defvjp(lambda g, out, x: g * second(_bounded(x.astype(FLOAT64))))
        return op

    return define


def _bounded(x: Value) -> Value:
    return clamp(x, -_SATURATED, _SATURATED)


def _gated(x: Value, negated_logit: Value) -> Value:
    """x sigmoid(logit)."""
    return maximum(x, -_SATURATED) / (1 + exp(negated_logit))


def _gated_slope(logit: Value, x_times_rate: Value) -> Value:
    """The derivative of x sigmoid(logit), where `rate` is the logit's derivative."""
    small = exp(-abs(logit))
    total = 1 + small
    return (where(logit > 0, 1, small) + x_times_rate * small / total) / total


def _gated_second(x: Value, linear: float = 1, cubic: float = 0) -> Value:
    """The second derivative of x sigmoid(linear x + cubic x^3)."""
    logit, rate = x * (linear + cubic * x**2), linear + 3 * cubic * x**2
    return sigmoid_bp(logit, 2 * rate + 6 * cubic * x**2 - x * rate**2 * tanh(logit / 2))


@elementwise
def swish(x: Floats) -> Value:
    """x sigmoid(x), also known as SiLU."""
    return _gated(x, -x)


@_derivative_of(swish, _gated_second)
def swish_derivative(x: Floats) -> Value:
    """The derivative of Swish."""
    x = _bounded(x)
    return _gated_slope(x, x)


@elementwise
def gelu(x: Floats) -> Value:
    """x sigmoid(1.702 x), which is within 0.021 of the Gaussian error linear unit."""
    return _gated(x, -_GELU_SCALE * x)


@_derivative_of(gelu, partial(_gated_second, linear=_GELU_SCALE))
def gelu_derivative(x: Floats) -> Value:
    """The derivative of GELU."""
    return swish_derivative(_GELU_SCALE * x)


@elementwise
def precise_gelu(x: Floats) -> Value:
    """The tanh form of the Gaussian error linear unit, which is within 0.0005 of it.

    It is x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
    """
    return _gated(x, x * (-_PRECISE_LINEAR - _PRECISE_CUBIC * x * x))


@_derivative_of(precise_gelu, partial(_gated_second, linear=_PRECISE_LINEAR, cubic=_PRECISE_CUBIC))
def precise_gelu_derivative(x: Floats) -> Value:
    """The derivative of PreciseGELU."""
    x = _bounded(x)
    cubic = _PRECISE_CUBIC * x * x * x
    logit = _PRECISE_LINEAR * x + cubic
    return _gated_slope(logit, logit + 2 * cubic)


@elementwise
def mish(x: Floats) -> Value:
    """x tanh(softplus(x))."""
    # With n = (1 + e^x)^2 - 1, tanh(softplus(x)) is n / (n + 2).
    power = exp(minimum(x, _MISH_SATURATED))
    n = power * (power + 2)
    return maximum(x, -_SATURATED) * (n / (n + 2))


def _mish_second(x: Value) -> Value:
    soft, rate = softplus(x), sigmoid(x)
    return tanh_bp(soft, rate * (2 + x * (sigmoid(-x) - 2 * rate * tanh(soft))))


@_derivative_of(mish, _mish_second)
def mish_derivative(x: Floats) -> Value:
    """The derivative of Mish."""
    x = clamp(x, -_SATURATED, _MISH_SATURATED)
    power = exp(x)
    n = power * (power + 2)
    total = n + 2
    return (n + 4 * x * power * (power + 1) / total) / total
