"""The same elements in another shape or order, and repeated."""

import math
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opwire.composites import rearranging
from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.functions.arguments import (
    Ints,
    as_ints,
    check_integers,
    checked,
    flat_or_axis,
    sizes,
)
from opwire.ir import Shape, Value, constant, rules
from opwire.primitives import repeating
from opwire.primitives import shape as shaping
from opwire.primitives.counting import tally
from opwire.primitives.indexing import gather
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import permuted, reshaped
from opwire.primitives.slicing import reverse

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "moveaxis",
    "permute_dims",
    "ravel",
    "repeat",
    "reshape",
    "resize",
    "roll",
    "rot90",
    "squeeze",
    "swapaxes",
    "tile",
    "transpose",
]


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape to which these all broadcast."""
    named = {f"shapes[{k}]": _as_shape(shape) for k, shape in enumerate(shapes)}
    return rules.broadcast_shapes(**named) if shapes else ()


def _as_shape(given: Shape | int) -> Shape:
    return (given,) if isinstance(given, int) else tuple(given)


def broadcast_to(x: Value, /, shape: Ints) -> Value:
    """x repeated to fill a shape."""
    shape = as_ints(shape)
    return x if x.shape == shape else shaping.broadcast_to(x, shape)


def broadcast_arrays(*arrays: Value) -> tuple[Value, ...]:
    """Each array repeated to fill the shape to which they all broadcast."""
    shape: Any = broadcast_shapes(*[x.shape for x in arrays])
    return tuple([broadcast_to(x, shape) for x in arrays])


def reshape(
    x: Value, /, shape: Ints, order: Literal["C", "F"] = "C", *, copy: bool | None = None
) -> Value:
    """The same elements in another shape, where one -1 stands for whatever is left."""
    shape = as_ints(shape)
    if -1 in shape and 0 in shape:
        raise mismatch("no -1 beside a size of 0", shape).within("shape")
    if order == "C":
        return reshaped(x, shape)
    return shaping.reshape(x, shape, order=order.lower())


def ravel(x: Value, /, order: Literal["C", "F"] = "C") -> Value:
    """The elements as a vector."""
    return reshape(x, x.size, order)


def expand_dims(x: Value, /, axis: Ints = 0) -> Value:
    """x with a new axis of size 1 at each of these places in the result."""
    axes = as_ints(axis)
    shape = list(x.shape)
    for at in sorted(normalize_axis_tuple(axes, x.ndim + len(axes))):
        shape.insert(at, 1)
    return reshaped(x, shape)


def squeeze(x: Value, /, axis: Ints | None = None) -> Value:
    """x without these axes of size 1, or without all such axes."""
    ones = [k for k, n in enumerate(x.shape) if n == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, x.ndim)
    if not set(axes) <= set(ones):
        raise mismatch(f"axes of size 1 in {list(x.shape)}", axis).within("axis")
    return reshaped(x, [n for k, n in enumerate(x.shape) if k not in axes])


def atleast_1d(*arrays: Value) -> Any:
    """Each array with at least one axis."""
    return _one_or_all([reshaped(x, x.shape or (1,)) for x in arrays])


def atleast_2d(*arrays: Value) -> Any:
    """Each array with at least two axes. A vector becomes a row."""
    return _one_or_all([_with_rank(x, 2) for x in arrays])


def atleast_3d(*arrays: Value) -> Any:
    """Each array with at least three axes. A matrix gets a new last one."""
    matrices = [_with_rank(x, 2) for x in arrays]
    return _one_or_all([x[..., None] if x.ndim == 2 else x for x in matrices])


def _one_or_all(values: list[Value]) -> Value | tuple[Value, ...]:
    return values[0] if len(values) == 1 else tuple(values)


def _with_rank(x: Value, rank: int) -> Value:
    return reshaped(x, (1,) * (rank - x.ndim) + x.shape)


def permute_dims(x: Value, /, axes: Ints) -> Value:
    """x with its axes in the given order."""
    if len(order := normalize_axis_tuple(axes, x.ndim)) != x.ndim:
        raise mismatch(f"each of {x.ndim} axes", axes).within("axes")
    return permuted(x, order)


def transpose(x: Value, /, axes: Ints | None = None) -> Value:
    """x with its axes in the given order, or else reversed."""
    return permute_dims(x, range(x.ndim)[::-1] if axes is None else axes)


def swapaxes(x: Value, /, axis1: int, axis2: int) -> Value:
    """x with two axes interchanged."""
    order = [*range(x.ndim)]
    first, second = (normalize_axis_index(axis, x.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return permuted(x, order)


def moveaxis(x: Value, /, source: Ints, destination: Ints) -> Value:
    """x with some axes in new places, and the others in their old order."""
    moved = normalize_axis_tuple(source, x.ndim, "source")
    places = normalize_axis_tuple(destination, x.ndim, "destination")
    if len(moved) != len(places):
        raise mismatch(f"a place for each of {len(moved)} axes", destination).within("destination")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permuted(x, order)


def flip(x: Value, /, axis: Ints | None = None) -> Value:
    """x backwards along these axes, or along all."""
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return reverse(x, tuple(axes))


def flipud(x: Value, /) -> Value:
    """x with its rows in reverse."""
    return flip(x, 0)


def fliplr(x: Value, /) -> Value:
    """x with its columns in reverse."""
    return flip(x, 1)


def rot90(x: Value, /, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Value:
    """x turned by k right angles, from the first axis towards the second."""
    first, second = normalize_axis_tuple(axes, x.ndim)
    flipped = flip(x, [(), second, (first, second), first][k % 4])  # type: ignore[arg-type]
    return swapaxes(flipped, first, second) if k % 2 else flipped


def roll(x: Value, /, shift: Ints, axis: Ints | None = None) -> Value:
    """x shifted along axes, or as if flat, with what falls off one end put back at the other."""
    shifts = as_ints(shift)
    if axis is None:
        return rearranging.roll(x, sum(shifts) % max(x.size, 1))
    axes = normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    if not axes:
        return x
    return rearranging.roll(x, shifts, axes * len(shifts) if len(axes) == 1 else axes)


def tile(x: Value, /, reps: Ints) -> Value:
    """Copies of x side by side, so many along each of the last axes."""
    counts = as_ints(reps)
    x = _with_rank(x, len(counts))
    return repeating.tile(x, (1,) * (x.ndim - len(counts)) + counts)


def repeat(x: Value, /, repeats: Ints | Value, axis: int | None = None) -> Value:
    """Each slice along an axis, or each element, several times. The count may differ for each."""
    x, axis = flat_or_axis(x, axis)
    if not isinstance(repeats, Value):
        return repeating.repeat_slices(x, as_ints(repeats), axis)
    check_integers("repeats", repeats)
    counts = broadcast_to(repeats, sizes(x)[axis]).astype(INT64)
    counts = checked(counts, counts >= 0, "no count of repeats is negative")
    # Each place takes the slice after all those whose copies end at or before it.
    return gather(x, cumsum(tally(cumsum(counts), size=counts.sum())), axis=axis)


def resize(x: Value, /, new_shape: Ints) -> Value:
    """The elements over and over, until they fill a shape. Without any, zeros."""
    size = math.prod(shape := as_ints(new_shape))
    if x.size < 2:
        return broadcast_to(x.reshape(()) if x.size else constant(0, x.dtype), shape)
    return reshaped(tile(ravel(x), -(-size // x.size))[:size], shape)
