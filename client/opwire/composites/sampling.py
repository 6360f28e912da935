"""Reading images, which are [batch, *spatial, channels], at points between their pixels."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any, Literal, TypeAlias

from opwire.composites.resizing import cubic_filter, within
from opwire.composites.sizes import at_least_one, counting
from opwire.core.dtypes import FLOAT32, INT64, is_float
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Anything, Dynamic, Flag, Floats, Indices, Ints, Numbers, Scalar
from opwire.ir.rules import check_ndim, length, match_shape
from opwire.primitives.arithmetic import clamp, maximum, minimum
from opwire.primitives.casting import widened
from opwire.primitives.checks import ensure_shape
from opwire.primitives.comparison import where
from opwire.primitives.indexing import gather
from opwire.primitives.rounding import floor, rint, round_half_away
from opwire.primitives.shape import axis_size, flatten_2d

Tap: TypeAlias = tuple[Value, Any]
"""Whole positions along an axis, and what the pixels there weigh."""

_IMAGE = [[[[1], [2]], [[3], [4]]]]


def linear_taps(positions: Value) -> list[Tap]:
    below = floor(positions)
    return [(below, 1 - (positions - below)), (below + 1, positions - below)]


def _cubic_taps(positions: Value) -> list[Tap]:
    places = [floor(positions) + k for k in range(-1, 3)]
    return [(at, cubic_filter(-0.75).weight(abs(positions - at))) for at in places]


def weighted_pixels(x: Value, images: Value, taps: Sequence[Sequence[Tap]]) -> Iterator[Value]:
    """For each choice of a tap along every axis, those pixels times their weights.

    `images` index the batch, and broadcast with the taps. Outside the image, a pixel is 0.
    """
    pixels, sizes = flatten_2d(x, -1), [axis_size(x, 1 + k) for k in range(len(taps))]
    for corner in product(*taps):
        places, weight, inside = images, 1, []
        for (whole, factor), size in zip(corner, sizes, strict=True):
            index = within(whole, size)
            places, weight = places * size + index, factor * weight
            inside.append(index == whole)
        found = where(reduce(operator.and_, inside)[..., None], gather(pixels, places), 0)
        yield found * weight.astype(x.dtype)[..., None] if isinstance(weight, Value) else found


def sampled(x: Value, images: Value, taps: Sequence[Sequence[Tap]]) -> Value:
    return reduce(operator.add, weighted_pixels(x, images, taps))


def checked_images(x: Value, indices: Value, count: int | None) -> Value:
    """Indices into the batch of x, one for each of so many boxes, shaped as [boxes, 1, 1]."""
    match_shape("box_indices", indices, (count,), "a column of the boxes")
    return gather(counting(axis_size(x, 0)), indices)[:, None, None]


@composite(example={"tensors": [_IMAGE, [[[[0, 0], [0.5, -0.5]]]]]})
def grid_sample(
    x: Floats,
    grid: Floats,
    *,
    method: Literal["linear", "nearest", "cubic"] = "linear",
    padding: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: Flag = False,
) -> Value:
    """x, which is [batch, *spatial, channels] with 1 to 3 spatial axes, at the points of a grid.

    The grid is [batch, *sizes, coordinates], with the last axis's coordinate first. -1 and 1 are
    the image's edges, or with `align_corners` the centers of the pixels there.
    """
    check_ndim("x", x, 3, 5)
    rank = x.ndim - 2
    match_shape("grid", grid, (x.shape[0], *[None] * rank, rank), "points for each image")
    grid, taps = ensure_shape(grid, [*[-1] * (rank + 1), rank]), []
    for axis in range(rank):
        size = axis_size(x, 1 + axis)
        positions = (grid[..., rank - 1 - axis] * (size - int(align_corners)) + (size - 1)) / 2
        found: list[Tap] = [(rint(positions), 1)]
        if method != "nearest":
            found = linear_taps(positions) if method == "linear" else _cubic_taps(positions)
        if padding == "reflection":
            period = at_least_one(2 * (size - int(align_corners)))
            found = [(_mirrored(at % period, period, align_corners), w) for at, w in found]
        taps.append([(at if padding == "zeros" else within(at, size), w) for at, w in found])
    return sampled(x, counting(axis_size(x, 0), rank), taps)


def _mirrored(places: Value, period: int | Value, skips_edge: bool) -> Value:
    return minimum(places, period - places - int(not skips_edge))


@composite(
    widens=False, example={"args": {"size": [3, 3]}, "tensors": [_IMAGE, [[0, 0, 1, 1]], [0]]}
)
def crop_and_resize(
    image: Numbers,
    boxes: Anything,
    box_indices: Indices,
    size: Dynamic[Ints],
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: Scalar = 0,
) -> Value:
    """Boxes cut from a batch of images, each resized to one height and width.

    A box is (y1, x1, y2, x2), where 0 and 1 are the centers of the first and last pixels.
    `box_indices` name each box's image. Points outside it give `extrapolation_value`.
    """
    check_ndim("image", image, 4, 4)
    match_shape("boxes", boxes, (None, 4), "a row for each box")
    images = checked_images(image, box_indices, boxes.shape[0])
    x, boxes = (widened(v) if is_float(v.dtype) else v.astype(FLOAT32) for v in (image, boxes))
    taps, inside = [], []
    for axis, count in enumerate(height_and_width(size)):
        last = axis_size(x, 1 + axis) - 1
        positions = spread(boxes[:, axis, None], boxes[:, axis + 2, None], last, count)
        positions = positions[:, None] if axis else positions[..., None]
        inside.append((positions >= 0) & (positions <= last))
        taps.append(
            linear_taps(positions) if method == "bilinear" else [(round_half_away(positions), 1)]
        )
    is_inside = (inside[0] & inside[1])[..., None]
    return where(is_inside, sampled(x, images, taps), extrapolation_value).astype(image.dtype)


def spread(start: Value, stop: Value, last: int | Value, count: int | Value) -> Value:
    """Evenly spaced positions between two fractions of `last`. A lone one is in the middle."""
    step = (stop - start) * last / at_least_one(count - 1)
    positions = start * last + counting(count) * step
    # Rounding must not carry the last position past the edge of the image.
    ends = minimum(start, stop) * last, maximum(start, stop) * last
    return where(count == 1, (start + stop) * last / 2, clamp(positions, *ends))


def height_and_width(size: Dynamic[Ints]) -> list[Any]:
    """Two numbers, or two tensors while they are unknown."""
    if length(size) != 2 or (isinstance(size, tuple) and min(size) < 0):
        raise mismatch("a height and a width", size).within("size")
    return list(size if isinstance(size, tuple) else size.reshape(2).astype(INT64))
