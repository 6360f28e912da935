"""Gives a function of one tensor a gradient that is one kernel, and is itself differentiable."""

from collections.abc import Callable
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.ir import Definition, Value, elementwise


def gradient_of(
    forward: Definition, curvature: Callable[[Value], Value] | None = None, **traits: Any
) -> Callable[[Callable[..., Value]], Definition]:
    """Decorates `formula(x, gradient, **attrs)`, which is the gradient times `forward`'s slope.

    `curvature(x)` is the second derivative over the first. A piecewise linear function has none.
    """
    traits = {"example": {"tensors": [[-1, 0, 2], [1, 1, 1]]}} | traits

    def define(formula: Callable[..., Value]) -> Definition:
        op = elementwise(formula, **traits)
        forward.defvjp(lambda g, out, x, **attrs: op(x, g, **attrs))

        @op.defvjp
        def _(g: Value, out: Value, x: Value, gradient: Value, **attrs: Any) -> Grads:
            sloped = op(x, g, **attrs)
            return [sloped * gradient * curvature(x) if curvature else 0, sloped]

        return op

    return define
