"""Makes the scalar primitives: those that generated elementwise kernels are made of."""

from collections.abc import Callable
from typing import Any

from opwire.ir.definition import Primitive, primitive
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
) -> Primitive:
    """Its `kernel` is a name in the kernels' `scalar_ops.py`, and by default its own."""
    op = primitive(rule, name=name, doc=doc, elementwise=True, is_scalar=True, **traits)
    if vjp:
        op.defvjp(vjp)
    return op
