"""Scores turned into probabilities, and their gradients."""

from opwire.autodiff.backward import Grads
from opwire.ir import KernelCall, Value, primitive
from opwire.ir.params import Axis, Floats
from opwire.ir.rules import match_shape, position
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp
from opwire.primitives.masking import clear_masked
from opwire.primitives.shape import stop_gradient

_PROBABILITIES = {"tensors": [[0.25, 0.25, 0.5], [1, 0, 0]]}


@primitive
def softmax(x: Floats, *, axis: Axis = -1) -> KernelCall:
    """e^x, scaled to add up to 1 along the axis."""
    return _along(x, axis)


@primitive
def log_softmax(x: Floats, *, axis: Axis = -1) -> KernelCall:
    """The logarithm of SoftMax, which stays finite where that has rounded to 0."""
    return _along(x, axis)


@primitive(example=_PROBABILITIES)
def softmax_grad(x: Floats, gradient: Floats, *, axis: Axis = -1) -> KernelCall:
    """Gradient of SoftMax from its output x: x (gradient sum(x) - sum(gradient x)).

    It keeps its relative accuracy where x has rounded to 1. An x of 0 masks its gradient, and
    gradients that are all 0 mask x.
    """
    match_shape("gradient", gradient, x.shape, "x")
    return _along(x, axis)


softmax.defvjp(lambda g, out, x, axis: softmax_grad(out, g, axis=axis))


@softmax_grad.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value, *, axis: int) -> Grads:
    u, v = (_centered(clear_masked(each, x), x, axis) for each in (gradient, g))
    xu = x * u
    of_x, of_xv, of_xu, of_xuv = (_total(terms, axis) for terms in (x, x * v, xu, xu * v))
    return [u * (v * of_x - of_xv) - v * of_xu + of_xuv, softmax_grad(x, g, axis=axis)]


@primitive(example=_PROBABILITIES)
def log_softmax_grad(x: Floats, gradient: Floats, *, axis: Axis = -1) -> KernelCall:
    """Gradient of LogSoftMax from e to its output, x: gradient sum(x) - x sum(gradient).

    It keeps its relative accuracy where x has rounded to 1. Gradients that are all 0 mask x.
    """
    match_shape("gradient", gradient, x.shape, "x")
    return _along(x, axis)


log_softmax.defvjp(lambda g, out, x, axis: log_softmax_grad(exp(out), g, axis=axis))


@log_softmax_grad.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value, *, axis: int) -> Grads:
    u = _centered(g, x, axis)
    dx = _total(u * gradient, axis) - u * _total(gradient, axis)
    return [dx, u * _total(x, axis) - _total(u * x, axis)]


def _along(x: Value, axis: int) -> KernelCall:
    """The shape rule of an op along one axis. A scalar counts as a vector of one."""
    position(axis, x.shape or (1,))
    return KernelCall(x.spec, axis=(axis,) if x.shape else ())


def _total(terms: Value, axis: int) -> Value:
    return terms.sum(axis if terms.shape else (), keep_dims=True)


def _centered(g: Value, probabilities: Value, axis: int) -> Value:
    """g less its value at the dominant probability, where the rules' terms would cancel.

    In exact arithmetic, such a shift does not change the rules' results.
    """
    return g - stop_gradient(_total(where(probabilities > 0.75, g, 0), axis))
