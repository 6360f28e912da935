"""The same elements in the same shape, in another order."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from opwire.core.errors import mismatch
from opwire.core.spec import Spec
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Axes, Dynamic, Ints, Values
from opwire.ir.rules import check_axes, is_known, length
from opwire.primitives.shape import MOVES, reshaped
from opwire.primitives.slicing import assemble, reverse


@composite(**MOVES, example={"args": {"shift": 1}, "tensors": [[1, 2, 3]]})
def roll(x: Values, shift: Dynamic[Ints], axis: Dynamic[Axes] = ()) -> Value | Spec:
    """x shifted along axes, with what falls off one end put back at the other.

    There is one shift for all the axes, or one for each. With no axis, x is shifted as if flat.
    """
    if length(shift) not in (1, length(axis) or 1):
        raise mismatch("one shift, or one for each axis", shift).within("shift")
    for at in axis if isinstance(axis, tuple) else ():
        check_axes((at,), x.shape)
    if isinstance(shift, Value) or isinstance(axis, Value) or not is_known(x.shape):
        return x.spec
    if not x.size:
        return x
    rolled = x if axis else reshaped(x, [x.size])
    totals = [0] * rolled.ndim
    for k, at in enumerate(axis or [0]):
        totals[at] += shift[k % len(shift)]
    steps = [(at, n) for at, total in enumerate(totals) if (n := total % (rolled.shape[at] or 1))]
    for k in range(0, len(steps), 2):  # Shifting n axes at once would take 2^n copies.
        rolled = _shifted(rolled, dict(steps[k : k + 2]))
    return reshaped(rolled, x.shape)


@roll.defvjp
def _(g: Value, out: Value, x: Value, **attrs: Any) -> Value:
    """Between two reversals the same shift goes the other way, even if it is a tensor."""
    every_axis = range(g.ndim)
    return reverse(roll(reverse(g, every_axis), **attrs), every_axis)


def _shifted(x: Value, steps: Mapping[int, int]) -> Value:
    """Along each shifted axis, the last elements and the others change places."""
    sources, targets = [], []
    for axis in range(x.ndim):
        n = steps.get(axis)
        sources.append([slice(-n, None), slice(-n)] if n else [slice(None)])
        targets.append([slice(n), slice(n, None)] if n else [slice(None)])
    parts = [x] * 2 ** len(steps)
    return assemble(parts, x.shape, [*product(*targets)], sources=[*product(*sources)])
