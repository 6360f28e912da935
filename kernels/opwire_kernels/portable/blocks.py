import math
from collections.abc import Sequence
from typing import TypeAlias

from opwire_kernels.portable.pad import Margins, pad
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Shape: TypeAlias = tuple[int, ...]

# The axes of the image in space and in depth, where i and j are a row and a column of a block.
_LAYOUTS = {"nhwc": ("nhiwjc", "nhwijc"), "nchw": ("nchiwj", "nijchw")}


@kernel("space_to_depth", views=True, moves=True)
def space_to_depth(
    xp: Namespace, x: Array, *, block_size: int, data_format: str, shape: Shape
) -> Array:
    space, depth = _LAYOUTS[data_format]
    sizes = _sizes(data_format, x.shape, shape, block_size)
    return _rearranged(xp, x, sizes, space, depth, shape)


@kernel("depth_to_space", views=True, moves=True)
def depth_to_space(
    xp: Namespace, x: Array, *, block_size: int, data_format: str, shape: Shape
) -> Array:
    space, depth = _LAYOUTS[data_format]
    sizes = _sizes(data_format, shape, x.shape, block_size)
    return _rearranged(xp, x, sizes, depth, space, shape)


@kernel("space_to_batch_nd", views=True, moves=True, scratch=8)
def space_to_batch(
    xp: Namespace, x: Array, *, blocks: Shape, margins: Margins, shape: Shape
) -> Array:
    if any(map(any, margins)) and 0 not in shape:
        whole = [(0, 0), *margins, *[(0, 0)] * (x.ndim - 1 - len(blocks))]
        x = pad(xp, x, margins=whole, mode="constant", value=0)
    sizes, space, batch = _batch_layout(len(x), blocks, shape)
    return _rearranged(xp, x, sizes, space, batch, shape)


@kernel("batch_to_space_nd", views=True, moves=True, scratch=8)
def batch_to_space(
    xp: Namespace, x: Array, *, blocks: Shape, margins: Margins, shape: Shape
) -> Array:
    if 0 in shape:
        return xp.zeros(shape, x.dtype)
    spans = [count * block for count, block in zip(x.shape[1:], blocks, strict=False)]
    sizes, space, batch = _batch_layout(shape[0], blocks, x.shape)
    whole = _rearranged(xp, x, sizes, batch, space, (shape[0], *spans, *shape[1 + len(spans) :]))
    kept = [slice(before, before + n) for (before, _), n in zip(margins, shape[1:], strict=False)]
    # A copy, or a small crop would keep the whole alive.
    return whole if whole.shape == shape else whole[(slice(None), *kept)].copy()


def _sizes(data_format: str, in_space: Shape, in_depth: Shape, side: int) -> dict[str, int]:
    channels = in_space[data_format.index("c")]
    return dict(zip(data_format, in_depth, strict=True), c=channels, i=side, j=side)


def _batch_layout(
    images: int, blocks: Shape, batched: Shape
) -> tuple[dict[str, int], list[str], list[str]]:
    """The axes' sizes by name, and their order in space and in the batch."""
    counts = {f"count{k}": batched[1 + k] for k in range(len(blocks))}
    places = {f"place{k}": block for k, block in enumerate(blocks)}
    sizes = {"images": images, "rest": math.prod(batched[1 + len(blocks) :]), **counts, **places}
    interleaved = [name for pair in zip(counts, places, strict=True) for name in pair]
    return sizes, ["images", *interleaved, "rest"], [*places, "images", *counts, "rest"]


def _rearranged(
    xp: Namespace,
    x: Array,
    sizes: dict[str, int],
    before: Sequence[str],
    after: Sequence[str],
    shape: Shape,
) -> Array:
    """x split into named axes, which change places and are merged into the shape."""
    if 0 in shape:
        return xp.zeros(shape, x.dtype)
    before, after = ([axis for axis in axes if sizes[axis] > 1] for axes in (before, after))
    split = x.reshape(tuple([sizes[axis] for axis in before]))
    return xp.transpose(split, [before.index(axis) for axis in after]).reshape(shape)
