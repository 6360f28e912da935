"""The same elements in the same shape, in another order."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from opwire.composites.scatter import scatter_upd
from opwire.core.dtypes import INT64
from opwire.core.errors import Naming, mismatch
from opwire.ir import COMPLEX, Spec, Value, composite, elementwise
from opwire.ir.params import Axes, Axis, Dynamic, Indices, Integers, Ints, Values
from opwire.ir.rules import check_axes, check_ndim, is_known, length, match_shape, position
from opwire.primitives.checks import after, require
from opwire.primitives.comparison import where
from opwire.primitives.creation import fill, iota
from opwire.primitives.indexing import gather
from opwire.primitives.indices import checked_below
from opwire.primitives.shape import MATRIX, MOVES, permuted, reshaped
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
        rolled = _rolled(rolled, dict(steps[k : k + 2]))
    return reshaped(rolled, x.shape)


@roll.defvjp
def _(g: Value, out: Value, x: Value, **attrs: Any) -> Value:
    """Between two reversals the same shift goes the other way, even if it is a tensor."""
    every_axis = range(g.ndim)
    return reverse(roll(reverse(g, every_axis), **attrs), every_axis)


def _rolled(x: Value, steps: Mapping[int, int]) -> Value:
    """Along each shifted axis, the last elements and the others change places."""
    sources, targets = [], []
    for axis in range(x.ndim):
        n = steps.get(axis)
        sources.append([slice(-n, None), slice(-n)] if n else [slice(None)])
        targets.append([slice(n), slice(n, None)] if n else [slice(None)])
    parts = [x] * 2 ** len(steps)
    return assemble(parts, x.shape, [*product(*targets)], sources=[*product(*sources)])


@composite(widens=False, **COMPLEX, example={"tensors": [MATRIX, [2, 3]]})
def reverse_sequence(
    x: Values, seq_lengths: Indices, *, seq_dim: Axis = 1, batch_dim: Axis = 0
) -> Value | Spec:
    """For each place k along `batch_dim`, the first `seq_lengths[k]` along `seq_dim` backwards."""
    check_ndim("x", x, 2)
    with Naming("seq_dim"):
        along = position(seq_dim, x.shape) or 0
    with Naming("batch_dim"):
        across = position(batch_dim, x.shape) or 0
    if along == across:
        raise mismatch("an axis other than batch_dim", seq_dim).within("seq_dim")
    match_shape("seq_lengths", seq_lengths, (x.shape[across],), "the batch")
    steps, batch = x.shape[along], x.shape[across]
    if steps is None or batch is None or not is_known(x.shape, seq_lengths.shape):
        return x.spec
    lengths = checked_below("seq_lengths", seq_lengths, steps + 1)
    if not x.size:
        return after(x, [lengths])
    if across < along:
        starts = iota(batch).reshape(batch, 1) * steps
        sources = _reversed_places(lengths.reshape(batch, 1), iota(steps), starts, 1)
    else:
        sources = _reversed_places(lengths, iota(steps).reshape(steps, 1), iota(batch), batch)
    # The two axes are brought together and merged, so that one gather serves every sequence.
    first, second = sorted((along, across))
    order = [axis for axis in range(x.ndim) if axis != second]
    order.insert(first + 1, second)
    shape = [x.shape[axis] for axis in order]
    merged = reshaped(permuted(x, order), [*shape[:first], steps * batch, *shape[first + 2 :]])
    return permuted(gather(merged, sources, axis=first), map(order.index, range(x.ndim)))


reverse_sequence.defvjp(
    lambda g, out, x, seq_lengths, **attrs: [reverse_sequence(g, seq_lengths, **attrs), None]
)


@elementwise(internal=True)
def _reversed_places(length: Integers, step: Integers, start: Integers, stride: Integers) -> Value:
    return start + stride * where(step < length, length - 1 - step, step)


@composite(example={"tensors": [[2, 0, 1]]})
def invert_permutation(x: Indices) -> Value | Spec:
    """The place at which each of 0, 1, 2 and so on stands in the vector x."""
    if sum(n not in (1, None) for n in x.shape) > 1:
        check_ndim("x", x, 1, 1)
    if not is_known(x.shape):
        return x.spec
    places = checked_below("x", reshaped(x, [x.size]), x.size)
    inverse = scatter_upd(fill([x.size], -1, dtype=INT64), places, iota(x.size))
    message = f"x: expected each of 0 to {x.size - 1} once, got no {{index}}"
    return reshaped(require(inverse, inverse >= 0, message).astype(x.dtype), x.shape)


invert_permutation.defvjp(lambda g, out, x: None)
