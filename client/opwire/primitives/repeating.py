"""Repeating a tensor, or each of its slices."""

from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Shape, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Axis, Dynamic, Floats, Ints, ShapeOnly, Values
from opwire.ir.rules import is_known, match_shape, position
from opwire.primitives.creation import arange, filled
from opwire.primitives.indexing import gather_bp
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.shape import MOVES, reshaped, size_at, size_of, with_size


@primitive(
    name="repeat",
    **MOVES,
    example={"args": {"repeats": [2, 0, 1], "axis": 0}, "tensors": [[1, 2, 3]]},
)
def repeat_slices(x: Values, repeats: Dynamic[Ints], axis: Axis) -> KernelCall:
    """Each slice along an axis several times over. There is one count for all, or one for each."""
    at = position(axis, x.shape) or 0
    size, total = x.shape[at], None
    if isinstance(repeats, tuple):
        if min(repeats, default=0) < 0 or (size is not None and len(repeats) not in (1, size)):
            expected = f"one count, or one for each slice along axis {at} of {list(x.shape)}"
            raise mismatch(expected, list(repeats)).within("repeats")
        total = size_of((size, *repeats)) if len(repeats) == 1 else sum(repeats)
    shape = with_size(x.shape, at, total)
    return KernelCall(spec_of(shape, x.dtype), repeats=repeats, axis=at, shape=shape)


@repeat_slices.defvjp
def _(g: Value, out: Value, x: Value, *, repeats: Dynamic[Ints], axis: int) -> Value:
    sources = repeat_slices(arange(0, size_at(x, axis), dtype=INT64), repeats, 0)
    return gather_bp(x, sources, g, axis=axis)


@composite(**MOVES, example={"args": {"repeat": [2, 2]}, "tensors": [[[1, 2]]]})
def tile(x: Values, repeat: Dynamic[Ints] = ()) -> Value | Spec:
    """Copies of x side by side, as many along each axis as `repeat` says."""
    shape = _tiled(x.shape, repeat)
    if not (isinstance(repeat, tuple) and is_known(shape)):
        return spec_of(shape, x.dtype)
    if 0 in shape:
        return filled(shape, 0, x.dtype)
    # From the last axis to the first, so that the largest copies are made of the longest runs.
    rows = x
    for axis in reversed([axis for axis, count in enumerate(repeat) if count > 1]):
        rows = repeat_slices(rows.reshape(size_of(x.shape[:axis]), -1), repeat[axis], 0)
    return reshaped(rows, shape)


@composite(**MOVES, example={"args": {"repeat": [2]}, "tensors": [[0, 0], [1, 2, 3, 4]]})
def tile_bp(x: ShapeOnly[Floats], gradient: Floats, repeat: Dynamic[Ints] = ()) -> Value | Spec:
    """Gradient of Tile."""
    match_shape("gradient", gradient, _tiled(x.shape, repeat), "what was tiled")
    if not (isinstance(repeat, tuple) and is_known(x.shape, gradient.shape)):
        return x.spec
    if not gradient.size:
        return filled(x.shape, 0, x.dtype)
    # Each axis is split in two: which copy, and where in it. Axes of size 1 only add to the rank.
    sizes = [n for pair in zip(repeat, x.shape, strict=True) for n in pair]
    kept = [k for k, n in enumerate(sizes) if n != 1]
    if copies := [axis for axis, k in enumerate(kept) if k % 2 == 0]:
        gradient = reduce_sum(reshaped(gradient, [sizes[k] for k in kept]), axis=copies)
    return reshaped(gradient, x.shape)


tile.defvjp(lambda g, out, x, repeat: tile_bp(x, g, repeat))
tile_bp.defvjp(lambda g, out, x, gradient, repeat: [0, tile(g, repeat)])


def _tiled(shape: Shape, repeat: Dynamic[Ints]) -> Shape:
    if isinstance(repeat, Value) and (None in repeat.shape or repeat.size == len(shape)):
        return (None,) * len(shape)
    if isinstance(repeat, Value) or len(repeat) != len(shape) or min(repeat, default=0) < 0:
        raise mismatch(f"a count for each of {len(shape)} axes", repeat).within("repeat")
    return tuple(map(size_of, zip(shape, repeat, strict=True)))
