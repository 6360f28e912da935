"""Rules for convolutions, pools and resizing. Channels come first, and the batch may be missing."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opwire.composites.resizing import resize_axis
from opwire.composites.sampling import grid_sample
from opwire.composites.sizes import counting
from opwire.core.dtypes import FLOAT64, INT64, is_float
from opwire.importers.base import UnsupportedError
from opwire.importers.torch.rules.reduction import extreme_along
from opwire.importers.torch.rules.shape import moved
from opwire.importers.torch.rules.table import add_rules, cast, per_axis, rule
from opwire.ir import Value
from opwire.primitives.arithmetic import minimum
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.convolution import convolution, convolution_transpose
from opwire.primitives.indexing import gather
from opwire.primitives.pooling import window_max, window_mean
from opwire.primitives.reduction import argmax
from opwire.primitives.shape import axis_size
from opwire.primitives.windows import channels_first, channels_last

Ints = Sequence[int]


def _on_images(op: Callable[..., Value], rank: int, x: Value, *args: Any, **named: Any) -> Value:
    """Apply an op that takes a batch with its channels last."""
    if x.ndim == rank + 1:
        return _on_images(op, rank, x[None], *args, **named)[0]
    return channels_first(op(channels_last(x), *args, **named))


def _sliding(rank: int, strides: Ints, padding: Ints | str, dilations: Ints) -> dict[str, Any]:
    args = {"strides": per_axis(strides, rank), "dilations": per_axis(dilations, rank)}
    if isinstance(padding, str):
        return {**args, "padding_mode": "same" if padding == "same" else "explicit"}
    return {**args, "padding": [(n, n) for n in per_axis(padding, rank)]}


@rule("conv1d conv2d conv3d")
def convolved(
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    padding: Ints | str,
    dilations: Ints,
    groups: int,
) -> Value:
    args = _sliding(rank := weights.ndim - 2, strides, padding, dilations)
    return _on_images(convolution, rank, x, weights, bias, groups=groups, **args)


@rule("conv_transpose1d conv_transpose2d conv_transpose3d")
def transposed(
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    padding: Ints,
    extra: Ints,
    groups: int,
    dilations: Ints,
) -> Value:
    args = _sliding(rank := weights.ndim - 2, strides, padding, dilations)
    pairs = zip(per_axis(padding, rank), per_axis(extra, rank), strict=True)
    args["padding"] = [(n, n - more) for n, more in pairs]
    return _on_images(convolution_transpose, rank, x, weights, bias, groups=groups, **args)


def _max_pool(
    rank: int, x: Value, window: Ints, strides: Ints, padding: Ints, dilations: Ints, ceils: bool
) -> Value:
    args = _sliding(rank, strides or window, padding, dilations)
    mode = "ceil" if ceils else "explicit"
    return _on_images(window_max, rank, x, per_axis(window, rank), padding_mode=mode, **args)


def _without_indices(rank: int, *args: Any) -> list[Value | None]:
    return [_max_pool(rank, *args), None]


def _average_pool(
    rank: int,
    x: Value,
    window: Ints,
    strides: Ints,
    padding: Ints,
    ceils: bool,
    counts_padding: bool,
    divisor: int | None = None,
) -> Value:
    if divisor and ceils:
        raise UnsupportedError("divisor_override with ceil_mode")
    window, args = per_axis(window, rank), _sliding(rank, strides or window, padding, [1])
    args |= {"padding_mode": "ceil" if ceils else "explicit"}
    y = _on_images(
        window_mean, rank, x, window, count_padding=counts_padding or bool(divisor), **args
    )
    return y * (math.prod(window) / divisor) if divisor else y


def _adaptive_windows(x: Value, axis: int, count: Any) -> tuple[Value, Value]:
    """The windows of an adaptive pool, as the last two axes, and which of their elements count.

    Each is filled up to the longest by repeating its last element.
    """
    size, numbers = axis_size(x, axis), counting(count, 1)
    starts, ends = numbers * size // count, ((numbers + 1) * size + count - 1) // count
    places = starts + counting((size + 2 * count - 2) // count)
    return gather(moved(x, axis, -1), minimum(places, ends - 1), axis=-1), places < ends


def _adaptive_average(rank: int, x: Value, counts: Sequence[Any]) -> Value:
    counts, sizes, x = per_axis(counts, rank), x.shape[-rank:], widened(x)
    if all(isinstance(count, int) for count in counts):
        if set(counts) == {1}:
            return x.mean(range(-rank, 0), keep_dims=True)
        pairs = [*zip(sizes, counts, strict=True)]
        if all(size and count and not size % count for size, count in pairs):
            window = [(size or 0) // count for size, count in pairs]
            return _average_pool(rank, x, window, window, [0], False, False)
    for axis, count in enumerate(counts, -rank):
        windows, counted = _adaptive_windows(x, axis, count)
        x = moved(where(counted, windows, 0).sum(-1) / counted.astype(x.dtype).sum(-1), -1, axis)
    return x


def _adaptive_max(rank: int, x: Value, counts: Sequence[Any]) -> list[Value | None]:
    for axis, count in reversed([*enumerate(per_axis(counts, rank), -rank)]):
        windows, _ = _adaptive_windows(x, axis, count)
        x = moved(extreme_along(argmax, windows, -1, keep=False)[0], -1, axis)
    return [x, None]


for _rank in 1, 2, 3:
    add_rules(
        {
            f"max_pool{_rank}d": partial(_max_pool, _rank),
            f"max_pool{_rank}d_with_indices": partial(_without_indices, _rank),
            f"avg_pool{_rank}d": partial(_average_pool, _rank),
            f"adaptive_avg_pool{_rank}d": partial(_adaptive_average, _rank),
            f"adaptive_max_pool{_rank}d": partial(_adaptive_max, _rank),
        }
    )


def _resized(x: Value, sizes: Sequence[Any] | None, scales: Any, **how: Any) -> Value:
    if how["method"] != "nearest" and not is_float(x.dtype):
        raise UnsupportedError("integers, which PyTorch blends in fixed point; cast them to floats")
    y = x if how["method"] == "nearest" else widened(x)
    # If a size comes out as one of these multiples of the old one, that is PyTorch's scale.
    multiples = {"linear": [1], "nearest": [1, 2] * (x.ndim == 4), "cubic": []}[how["method"]]
    for k in range(x.ndim - 2):
        old = axis_size(x, 2 + k)
        size, scale = (sizes[k], 0) if sizes else _scaled_size(old, scales[k], multiples)
        y = resize_axis(y, size, scale=scale, axis=2 + k, **how)
    return y


def _scaled_size(old: int | Value, scale: Any, multiples: Sequence[int]) -> tuple[Any, Any]:
    """The new size, and the scale by which the elements are placed."""
    if isinstance(old, int):
        size = int(old * scale)
        return size, next((n for n in multiples if size == n * old), scale)
    new = (old.astype(FLOAT64) * scale).astype(INT64)
    for n in multiples:
        scale = where(new == n * old, n, cast(scale, FLOAT64))
    return new, scale


def _interpolated(method: str, x: Value, sizes: Any, aligns_corners: bool, scales: Any) -> Value:
    coordinates = "align_corners" if aligns_corners else "half_pixel"
    return _resized(x, sizes, scales, method=method, coordinates=coordinates)


_nearest = partial(_resized, method="nearest", rounding="floor")
add_rules(
    {
        "upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec": partial(
            _nearest, coordinates="asymmetric"
        ),
        "upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec": partial(
            _interpolated, "linear"
        ),
        "upsample_bicubic2d.vec": partial(_interpolated, "cubic"),
    }
)


@rule("grid_sampler")
def sampled(x: Value, grid: Value, mode: int, padding: int, aligns_corners: bool) -> Value:
    how = {
        "method": ("linear", "nearest", "cubic")[mode],
        "padding": ("zeros", "border", "reflection")[padding],
    }
    return channels_first(grid_sample(channels_last(x), grid, align_corners=aligns_corners, **how))
