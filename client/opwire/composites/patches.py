"""The windows of an image as a tensor, and the ops that need each window's elements together."""

import math
from typing import Any

from opwire.composites.norm import p_norm
from opwire.composites.sizes import area_of, known
from opwire.composites.transposes import transpose_of
from opwire.ir import Spec, Value, composite, spec_of
from opwire.ir.params import Ints, Pairs, Scalar, Values
from opwire.ir.rules import check_ndim, is_known, match_shape
from opwire.primitives.comparison import where
from opwire.primitives.creation import filled, iota
from opwire.primitives.indexing import gather
from opwire.primitives.padding import pad
from opwire.primitives.shape import axis_size
from opwire.primitives.windows import PaddingMode, slides_over, spatial, window_counts

_SIGNAL = [[[3], [4], [0]]]


@composite(widens=False, example={"args": {"window": [2]}, "tensors": [_SIGNAL]})
def unfold(
    x: Values,
    window: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    pad_value: Scalar = 0,
) -> Value | Spec:
    """The windows of x, as [batch, *windows, *window, channels].

    x is [batch, *spatial, channels], and the windows lie as in Convolution.
    """
    slides = slides_over(x, window, strides, dilations, padding, padding_mode)
    counts = window_counts(slides, spatial(x))
    spec = spec_of((x.shape[0], *counts, *window, x.shape[-1]), x.dtype)
    if not is_known(x.shape):
        return spec
    if not spec.size:
        return filled(spec.shape, 0, x.dtype)
    margins, rank = [], len(slides)
    places: Any = 0
    for axis, slide in enumerate(slides):
        size, count = x.shape[1 + axis] or 0, counts[axis] or 0
        before = slide.margins(size)[0]
        margins.append((before, max((count - 1) * slide.stride + slide.span - before - size, 0)))
        starts = iota(count).reshape(-1, *[1] * (2 * rank - 1 - axis)) * slide.stride
        taps = iota(window[axis]).reshape(-1, *[1] * (rank - 1 - axis)) * slide.dilation
        places = places * (size + sum(margins[-1])) + (starts + taps)
    if any(map(any, margins)):
        x = pad(x, [(0, 0), *margins, (0, 0)], pad_value=pad_value)
    return gather(x.reshape(x.shape[0], -1, x.shape[-1]), places, axis=1)


unfold_bp = transpose_of(
    unfold,
    "Gradient of Unfold, which adds each window's elements back at their places.",
    offset="pad_value",
    example={"args": {"window": [2]}, "tensors": [_SIGNAL, [[[[1], [2]], [[3], [4]]]]]},
)


def window_norm(x: Value, window: tuple[int, ...], p: float, **args: Any) -> Value:
    return p_norm(unfold(x, window, **args), p, axis=_window_axes(x))


def dilated(x: Value, weights: Value, **args: Any) -> Value:
    """The maximum of each window plus the weights, which are [*window, channels]."""
    check_ndim("weights", weights, x.ndim - 1, x.ndim - 1)
    match_shape(
        "weights", weights, (*known("weights", weights.shape[:-1]), x.shape[-1]), "a window"
    )
    return (unfold(x, weights.shape[:-1], pad_value=-math.inf, **args) + weights).max(
        _window_axes(x)
    )


def _window_axes(x: Value) -> range:
    return range(x.ndim - 1, 2 * x.ndim - 3)


def places_with_channels_first(places: Value, x: Value) -> Value:
    """Indices into the flattened x, as those into the same image with its channels first."""
    channels, area = axis_size(x, -1), area_of(x)
    pixel = places // channels
    moved = (pixel // area * channels + places % channels) * area + pixel % area
    return where(places < 0, places, moved)
