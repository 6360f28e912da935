"""Comparisons, logic, and choosing by a condition."""

from opwire.autodiff.backward import Grads
from opwire.autodiff.masked import MaskedGradient, within
from opwire.ir.definition import by_name
from opwire.ir.node import Value

where = by_name("select")


def share(g: Value, to_first: Value) -> list[MaskedGradient]:
    """Each element of a gradient goes to one of two inputs."""
    return [within(to_first, g), MaskedGradient(where(to_first, 0, g), ~to_first)]


def share_extreme(g: Value, is_first: Value, x: Value, y: Value) -> Grads:
    """`share`, for an op whose result is NaN if either operand is."""
    return [term.unless_nan(v) for term, v in zip(share(g, is_first), (x, y), strict=True)]
