"""Gradients for linear composites that can be built only once every size is known."""

import inspect
from typing import Any

from opwire.autodiff.backward import backward
from opwire.ir import Definition, Spec, Value, composite
from opwire.ir.params import Floats, ShapeOnly
from opwire.ir.rules import is_known, match_shape


def transpose_of(linear: Definition, doc: str, *, offset: str = "", **traits: Any) -> Definition:
    """The `_bp` op of a composite that is linear in its one input. Each is the other's gradient.

    `offset` names an attribute that only adds a constant, and by default none.
    """
    first, *own = inspect.signature(linear.function).parameters.values()

    def transposed(x: Value, gradient: Value, **attrs: Any) -> Value | Spec:
        y = linear.function(x, **attrs)
        match_shape("gradient", gradient, y.shape, "the result")
        is_built = isinstance(y, Value) and is_known(gradient.shape)
        return backward({y: gradient}, [x])[0] if is_built else x.spec

    inputs = [first.replace(annotation=ShapeOnly[Floats])]
    inputs.append(first.replace(name="gradient", annotation=Floats))
    parameters = inspect.Signature([*inputs, *[p for p in own if p.name != offset]])
    transposed.__signature__ = parameters  # type: ignore[attr-defined]
    transposed.__module__ = linear.function.__module__
    op = composite(transposed, name=f"{linear.name}_bp", doc=doc, **traits)
    op.defvjp(lambda g, out, x, gradient, **attrs: [0, linear(g, **attrs)])

    @linear.defvjp
    def _(g: Value, out: Value, x: Value, **attrs: Any) -> Value:
        attrs.pop(offset, None)
        return op(x, g, **attrs)

    return op
