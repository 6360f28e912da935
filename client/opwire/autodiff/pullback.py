"""For ops that are the gradient of another op, such as ND4J's `_bp` ops."""

from collections.abc import Sequence

import numpy as np

from opwire.autodiff.backward import as_gradient_of, backward
from opwire.ir.definition import by_name
from opwire.ir.node import Value
from opwire.ir.rules import agree_loosely, check_broadcasts

_broadcast_as, _reshape_as = by_name("broadcast_as"), by_name("reshapeas")


def pullback(output: Value, wrt: Sequence[Value | None], **gradient: Value) -> list[Value]:
    """The gradients of a composite's own inputs, but for absent ones, given that of an output.

    The gradient comes under its input's name, for errors. Without one, it is all ones.
    """
    seeds = [fitted(name, g, output) for name, g in gradient.items()]
    seed = seeds[0] if seeds else _broadcast_as(np.ones((), output.dtype), output)
    return backward({output: seed}, [x for x in wrt if x is not None])


def pullback_of_all(
    outputs: Sequence[Value], wrt: Sequence[Value | None], **gradients: Value | None
) -> list[Value]:
    """`pullback` for several outputs. Their gradients come in order, and some may be absent."""
    pairs = zip(outputs, gradients.items(), strict=True)
    seeds = {y: fitted(name, g, y) for y, (name, g) in pairs if g is not None}
    return backward(seeds, [x for x in wrt if x is not None])


def fitted(name: str, gradient: Value, output: Value) -> Value:
    """An output's gradient in its shape. ND4J also takes it flat, or with other axes of size 1."""
    given, shape = gradient.shape, output.shape
    if given != shape and None not in (*given, *shape) and agree_loosely(given, shape):
        return _reshape_as(gradient, output)
    if len(given) > len(shape) and all(n == 1 for n in given):
        gradient = gradient.reshape(())
    check_broadcasts(name, gradient.shape, shape)
    return as_gradient_of(output, gradient)
