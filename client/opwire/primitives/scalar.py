"""Makes the scalar primitives: those that generated elementwise kernels are made of."""

from collections.abc import Callable
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.ir import Definition, Value, primitive
from opwire.ir.params import Floats, Numbers


def unary(x: Numbers) -> None:
    """The shape rule of an op whose output is like its input."""


def float_unary(x: Floats) -> None: ...


def binary(x: Numbers, y: Numbers) -> None: ...


def scalar_op(
    name: str,
    rule: Callable[..., Any],
    doc: str,
    vjp: Callable[..., Any] | None = None,
    **traits: Any,
) -> Definition:
    """A scalar primitive. Its name, or else its `kernel`, is in the kernels' `scalar_ops.py`."""
    op = primitive(rule, name=name, doc=doc, elementwise=True, is_scalar=True, **traits)
    if vjp:
        op.defvjp(vjp)
    return op


def internal_scalar_op(kernel: str, rule: Callable[..., Any]) -> Definition:
    """A scalar operation that users reach only through composites."""
    return scalar_op(f"scalar.{kernel}", rule, "", kernel=kernel, internal=True)


def zero_gradient(g: Value, out: Value, *inputs: Value) -> Grads:
    """The gradient rule of a step function."""
    return [0] * len(inputs)
