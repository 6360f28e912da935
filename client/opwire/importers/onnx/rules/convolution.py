"""Rules for ONNX's convolutions and pools, whose channels come first."""

import math
from collections.abc import Sequence
from typing import Any

from opwire import ops
from opwire.composites.norm import p_norm
from opwire.composites.patches import places_with_channels_first, window_norm
from opwire.composites.sampling import linear_taps, sampled
from opwire.composites.scatter import scatter_upd
from opwire.composites.sizes import at_least_one, counting, known, shape_from, sizes_of
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.rules.layers import per_channel, spatial_axes
from opwire.importers.onnx.rules.table import choice, rule
from opwire.importers.shapes import known_arg, on_values
from opwire.ir import Value
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.convolution import convolution
from opwire.primitives.creation import fill
from opwire.primitives.pooling import window_argmax, window_max
from opwire.primitives.segment import unsorted_segment_sum
from opwire.primitives.shape import flatten_2d, permute, reshape_as
from opwire.primitives.windows import Slide, channels_first, channels_last, slides_of, slides_over


def window_args(
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
    kernel_shape: Sequence[int] = (),
) -> dict[str, Any]:
    """ONNX lists all the pads before, and then all those after."""
    explicit = "ceil" if ceil_mode else "explicit"
    modes = {
        "NOTSET": explicit,
        "VALID": explicit,
        "SAME_UPPER": "same",
        "SAME_LOWER": "same_lower",
    }
    if len(pads) % 2:
        raise UnsupportedError(f"it has {len(pads)} pads")
    half = len(pads) // 2 * (auto_pad == "NOTSET")
    return {
        "strides": tuple(strides),
        "dilations": tuple(dilations),
        "padding": tuple([n for pair in zip(pads[:half], pads[half:], strict=False) for n in pair]),
        "padding_mode": choice("auto_pad", auto_pad, **modes),
    }


@rule("Conv")
def conv(
    x: Variable, weights: Variable, bias: Variable | None = None, *, group: int, **attrs: Any
) -> Variable:
    y = ops.Convolution(channels_last(x), weights, bias, groups=group, **window_args(**attrs))
    return channels_first(y.result)


@rule("ConvTranspose")
def conv_transpose(
    x: Variable,
    weights: Variable,
    bias: Variable | None = None,
    *,
    group: int,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **attrs: Any,
) -> RuleResult:
    """Every way to give the result's size comes down to margins, which may be negative."""
    args, rank = window_args(**attrs), len(spatial_axes(x))
    window = attrs.get("kernel_shape") or weights.shape[2:]
    extras = output_padding or [0] * rank
    wanted: Sequence[int | None] = output_shape[-rank:] or (None,) * rank
    if not len(window) == len(extras) == len(wanted) == rank:
        raise UnsupportedError(f"its attributes are not for {rank} axes")
    padding = list(map(_margins, slides_of(window, **args), x.shape[2:], extras, wanted))
    args |= {"padding": padding, "padding_mode": "explicit", "groups": group}
    y = ops.ConvolutionTranspose(channels_last(x), weights, bias, **args).result
    return channels_first(y)


def _margins(slide: Slide, size: int | None, extra: int, wanted: int | None) -> tuple[int, int]:
    if wanted is None and slide.mode == "explicit":
        return slide.before, slide.after - extra
    if slide.taps is None or (wanted is not None and size is None):
        raise UnsupportedError("its padding depends on an unknown size; give that in shapes=")
    total = slide.span - slide.stride
    if size is not None and wanted is not None:
        total += size * slide.stride - wanted
    before = max(total + extra + (slide.mode != "same"), 0) // 2
    return before, total - before


@rule("ConvInteger")
def conv_integer(
    x: Variable,
    weights: Variable,
    x_zero: Variable | None = None,
    w_zero: Variable | None = None,
    **attrs: Any,
) -> Variable:
    """Computed in float64, where these sums are exact."""
    sums = conv(_centered(x, x_zero), _centered(weights, w_zero), **attrs)
    return sums.astype("int64").astype("int32")


@rule("QLinearConv")
def qlinear_conv(x: Variable, *others: Variable, **attrs: Any) -> Variable:
    x_scale, x_zero, weights, w_scale, w_zero, y_scale, y_zero, *bias = others
    sums = conv(_centered(x, x_zero), _centered(weights, w_zero), *bias, **attrs)
    steps = ops.Rint(sums.astype("float32") * per_channel(x_scale * w_scale / y_scale, sums))
    return (steps.result + y_zero).astype(y_zero.dtype)


def _centered(x: Variable, zero: Variable | None) -> Variable:
    return x.astype("float64") if zero is None else x.astype("float64") - per_channel(zero, x, 0)


@rule("DeformConv")
@on_values
def deform_conv(
    x: Value,
    weights: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int,
    offset_group: int,
    **attrs: Any,
) -> Value:
    """Each tap is read at its own offset. Then each window is one pixel with many channels."""
    check_ndim("x", x, 3, 5)
    window = known("weights", tuple(attrs.get("kernel_shape") or weights.shape[2:]))
    slides = slides_over(channels_last(x), window, **window_args(**attrs))
    (batch, channels, *spatial), counts = sizes_of(x), sizes_of(offsets)[2:]
    rank, volume, images = len(window), math.prod(window), batch * at_least_one(offset_group)
    shifts = widened(offsets).reshape(shape_from(images, volume, rank, *counts))
    taps = []
    for axis, slide in enumerate(slides):
        within = counting(volume, rank) // math.prod(window[axis + 1 :]) % window[axis]
        starts = counting(counts[axis], rank - 1 - axis) * slide.stride - slide.before
        taps.append(linear_taps(shifts[:, :, axis] + (starts + within * slide.dilation)))
    depth = channels // at_least_one(offset_group)
    split = channels_last(widened(x).reshape(shape_from(images, depth, *spatial)))
    elements = channels_first(sampled(split, counting(images, rank + 1), taps))
    if mask is not None:
        elements *= mask.reshape(shape_from(images, 1, volume, *counts))
    pixels = channels_last(elements.reshape(shape_from(batch, channels * volume, *counts)))
    filters = flatten_2d(weights)[(..., *[None] * rank)]
    return channels_first(convolution(pixels, filters, bias, groups=group)).astype(x.dtype)


@rule("Col2Im")
@on_values
def col2im(x: Value, image_shape: Value, block_shape: Value, **attrs: Any) -> Value:
    """Both shapes may be known only to the run, so the places are computed by ops."""
    rank = len(image_shape)
    match_shape("block_shape", block_shape, (rank,), "image_shape")
    check_ndim("x", x, 3, 3)
    sizes, window = (list(known_arg(shape)) for shape in (image_shape, block_shape))
    places: Any = 0
    for axis, slide in enumerate(slides_of((None,) * rank, **window_args(**attrs))):
        size, taps = sizes[axis], window[axis]
        room = size + slide.before + slide.after - (taps - 1) * slide.dilation - 1
        starts = counting(room // slide.stride + 1, rank - 1 - axis) * slide.stride - slide.before
        along = counting(taps, 2 * rank - 1 - axis) * slide.dilation + starts
        places = where((along >= 0) & (along < size) & (places >= 0), places * size + along, -1)
    batch, depth, count = sizes_of(x)
    volume = math.prod(window)
    channels = depth // at_least_one(volume)
    rows = permute(x.reshape(shape_from(batch, channels, volume * count)), [2, 0, 1])
    sums = unsorted_segment_sum(rows, places.reshape(-1), math.prod(sizes))
    return permute(sums, [1, 2, 0]).reshape(shape_from(batch, channels, *sizes))


@rule("MaxPool")
@on_values
def max_pool(x: Value, *, outputs: int, storage_order: int = 0, **attrs: Any) -> list[Value]:
    image, window, args = channels_last(x), attrs["kernel_shape"], window_args(**attrs)
    results = [window_max(image, window, **args)]
    if outputs > 1:
        places = places_with_channels_first(window_argmax(image, window, **args), image)
        results.append(_column_major(places, x) if storage_order else places)
    return list(map(channels_first, results))


def _column_major(places: Value, x: Value) -> Value:
    """With the spatial axes reversed."""
    spatial = sizes_of(x)[2:]
    moved, within = places // math.prod(spatial), places % math.prod(spatial)
    for size in reversed(spatial):
        moved, within = moved * size + within % size, within // size
    return moved


@rule("MaxUnpool")
@on_values
def max_unpool(x: Value, places: Value, output_shape: Value | None = None, **attrs: Any) -> Value:
    slides = slides_over(channels_last(x), attrs["kernel_shape"], **window_args(**attrs))
    batch, channels, *counts = sizes_of(x)
    pairs = zip(slides, counts, strict=True)
    sizes = [(count - 1) * s.stride + s.span - s.before - s.after for s, count in pairs]
    shape = shape_from(batch, channels, *sizes) if output_shape is None else known_arg(output_shape)
    zeros = fill(shape, 0, dtype=x.dtype)
    return reshape_as(scatter_upd(zeros.reshape(-1), places, x), zeros)


@rule("LpPool")
@on_values
def lp_pool(x: Value, *, p: float, **attrs: Any) -> Value:
    window = attrs.get("kernel_shape", ())
    norms = window_norm(channels_last(widened(x)), window, p, **window_args(**attrs))
    return channels_first(norms).astype(x.dtype)


@rule("GlobalLpPool")
@on_values
def global_lp_pool(x: Value, *, p: float) -> Value:
    check_ndim("x", x, 3)
    return p_norm(widened(x), p, axis=range(2, x.ndim), keep_dims=True).astype(x.dtype)


@rule("AveragePool")
def average_pool(x: Variable, *, count_include_pad: int = 0, **attrs: Any) -> RuleResult:
    args, window = window_args(**attrs), attrs["kernel_shape"]
    is_in_doubt = count_include_pad and max(args["dilations"], default=1) > 1
    if is_in_doubt and any(map(_may_overhang, slides_of(window, **args), x.shape[2:])):
        raise UnsupportedError("ONNX and onnxruntime count a partial window differently")
    y = ops.WindowMean(
        channels_last(x), window, count_padding=bool(count_include_pad), **args
    ).result
    return channels_first(y)


def _may_overhang(slide: Slide, size: int | None) -> bool:
    """Whether the last window may reach past the padding."""
    if slide.mode != "ceil" or slide.stride == 1:
        return False
    return size is None or slide.windows(size) != slide._replace(mode="explicit").windows(size)
