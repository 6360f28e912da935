"""Moving blocks of an image into its depth or its batch, and back."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import COMPLEX, Shape, Spec, Value, composite, spec_of
from opwire.ir.params import Count, Dynamic, Ints, Pairs, Values
from opwire.ir.rules import check_ndim, is_known, length
from opwire.primitives.creation import filled
from opwire.primitives.padding import Margins, margins_of, pad
from opwire.primitives.shape import permuted, reshaped, size_of
from opwire.primitives.slicing import extract

DataFormat: TypeAlias = Literal["nchw", "nhwc"]
Sizes: TypeAlias = Mapping[str, int | None]

ONE_BLOCK = {"args": {"block_size": 2}, "tensors": [[[[[1], [2]], [[3], [4]]]]]}
# The axes of an image in space and in depth, where i and j are a row and a column of a block.
_LAYOUTS = {"nhwc": ("nhiwjc", "nhwijc"), "nchw": ("nchiwj", "nijchw")}


@composite(widens=False, **COMPLEX, example=ONE_BLOCK)
def space_to_depth(
    x: Values, block_size: Count, *, data_format: DataFormat = "nhwc"
) -> Value | Spec:
    """Each square block of pixels as one pixel, whose depth holds them row by row."""
    side = checked_side(x, block_size)
    sizes = dict(zip(data_format, x.shape, strict=True), i=side, j=side)
    sizes["h"] = _divided("the height", sizes["h"], side)
    sizes["w"] = _divided("the width", sizes["w"], side)
    shape = sizes | {"c": size_of((sizes["c"], side, side))}
    in_space, in_depth = _LAYOUTS[data_format]
    return _rearranged(x, sizes, in_space, in_depth, tuple(map(shape.get, data_format)))


@composite(
    widens=False, **COMPLEX, example={"args": {"block_size": 2}, "tensors": [[[[[1, 2, 3, 4]]]]]}
)
def depth_to_space(
    x: Values, block_size: Count, *, data_format: DataFormat = "nhwc"
) -> Value | Spec:
    """Each pixel as a square block of pixels, which undoes SpaceToDepth."""
    side = checked_side(x, block_size)
    sizes = dict(zip(data_format, x.shape, strict=True), i=side, j=side)
    sizes["c"] = _divided("the depth", sizes["c"], side**2)
    shape = sizes | {axis: size_of((sizes[axis], side)) for axis in "hw"}
    in_space, in_depth = _LAYOUTS[data_format]
    return _rearranged(x, sizes, in_depth, in_space, tuple(map(shape.get, data_format)))


@composite(
    widens=False,
    **COMPLEX,
    example={"args": {"blocks": [2], "padding": [[1, 0]]}, "tensors": [[[1, 2, 3]]]},
)
def space_to_batch_nd(x: Values, blocks: Dynamic[Ints], padding: Dynamic[Pairs]) -> Value | Spec:
    """x padded with zeros, as a copy of the batch for each place in a block.

    The blocks cover the axes that follow the first.
    """
    margins = _checked_margins(x, blocks, "padding", padding)
    rest = x.shape[1 + length(blocks) :]
    if margins is None or isinstance(blocks, Value):
        return spec_of((None,) * (1 + length(blocks)) + rest, x.dtype)
    counts = [
        _divided("each padded size", None if size is None else size + sum(pair), block)
        for size, pair, block in zip(x.shape[1:], margins, blocks, strict=False)
    ]
    sizes, in_space, in_batch = _batch_layout(x.shape[0], counts, blocks, rest)
    if any(map(any, margins)):
        x = pad(x, [(0, 0), *margins, *[(0, 0)] * len(rest)])
    shape = (size_of((x.shape[0], *blocks)), *counts, *rest)
    return _rearranged(x, sizes, in_space, in_batch, shape)


@composite(
    widens=False,
    **COMPLEX,
    example={"args": {"blocks": [2], "crops": [[1, 0]]}, "tensors": [[[0, 2], [1, 3]]]},
)
def batch_to_space_nd(x: Values, blocks: Dynamic[Ints], crops: Dynamic[Pairs]) -> Value | Spec:
    """Parts of the batch interleaved in blocks and then cropped, which undoes SpaceToBatchND."""
    margins = _checked_margins(x, blocks, "crops", crops)
    counts, rest = x.shape[1 : 1 + length(blocks)], x.shape[1 + length(blocks) :]
    if margins is None or isinstance(blocks, Value):
        return spec_of((None,) * (1 + len(counts)) + rest, x.dtype)
    spans = [size_of(pair) for pair in zip(counts, blocks, strict=True)]
    kept = [_cropped(span, pair) for span, pair in zip(spans, margins, strict=True)]
    images = _divided("the batch", x.shape[0], size_of(blocks))
    spec = spec_of((images, *kept, *rest), x.dtype)
    if not (is_known(spec.shape) and spec.size):
        return filled(spec.shape, 0, x.dtype) if is_known(x.shape) else spec
    sizes, in_space, in_batch = _batch_layout(images, counts, blocks, rest)
    whole = _rearranged(x, sizes, in_batch, in_space, (images, *spans, *rest))
    index = (slice(None), *[slice(before, -after or None) for before, after in margins], ...)
    return whole if kept == spans else extract(whole, [index])


space_to_depth.defvjp(lambda g, out, x, **attrs: depth_to_space(g, **attrs))
depth_to_space.defvjp(lambda g, out, x, **attrs: space_to_depth(g, **attrs))
space_to_batch_nd.defvjp(lambda g, out, x, blocks, padding: batch_to_space_nd(g, blocks, padding))
batch_to_space_nd.defvjp(lambda g, out, x, blocks, crops: space_to_batch_nd(g, blocks, crops))


def checked_side(x: Value, block_size: int) -> int:
    """The side of a square block, after checking it and that x is a batch of images."""
    check_ndim("x", x, 4, 4)
    if block_size < 1:
        raise mismatch("at least 1", block_size).within("block_size")
    return block_size


def _checked_margins(
    x: Value, blocks: Dynamic[Ints], name: str, pairs: Dynamic[Pairs]
) -> Margins | None:
    margins = margins_of(name, pairs, length(blocks))
    if isinstance(pairs, tuple) and min(pairs, default=0) < 0:
        raise mismatch("none that is negative", list(pairs)).within(name)
    check_ndim("x", x, 1 + length(blocks))
    if isinstance(blocks, tuple) and min(blocks, default=1) < 1:
        raise mismatch("sizes of at least 1", list(blocks)).within("blocks")
    return margins


def _divided(what: str, size: int | None, divisor: int | None) -> int | None:
    if size is None or divisor is None:
        return None
    if size % divisor:
        raise InvalidArgumentError(f"x: expected {what} to be a multiple of {divisor}, got {size}")
    return size // divisor


def _cropped(size: int | None, pair: tuple[int, int]) -> int | None:
    if size is not None and sum(pair) > size:
        raise mismatch(f"at most {size} in all", list(pair)).within("crops")
    return None if size is None else size - sum(pair)


def _batch_layout(
    images: int | None, counts: Sequence[int | None], blocks: Sequence[int], rest: Shape
) -> tuple[Sizes, list[str], list[str]]:
    """The axes' sizes by name, and their order in space and in the batch."""
    which = {f"block{k}": count for k, count in enumerate(counts)}
    within = {f"place{k}": block for k, block in enumerate(blocks)}
    sizes = {"images": images, "rest": size_of(rest), **which, **within}
    interleaved = [name for pair in zip(which, within, strict=True) for name in pair]
    return sizes, ["images", *interleaved, "rest"], [*within, "images", *which, "rest"]


def _rearranged(
    x: Value, sizes: Sizes, before: Sequence[str], after: Sequence[str], shape: Shape
) -> Value | Spec:
    """x split into named axes, which change places and are merged into the shape."""
    spec = spec_of(shape, x.dtype)
    if not is_known(shape):
        return spec
    if spec.size:  # Axes of size 1 would only add to the rank.
        before, after = ([axis for axis in axes if sizes[axis] != 1] for axes in (before, after))
        x = permuted(reshaped(x, map(sizes.get, before)), map(before.index, after))
    return reshaped(x, shape)
