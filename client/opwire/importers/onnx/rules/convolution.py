"""Rules for ONNX's convolutions and pools, whose channels come first."""

from collections.abc import Sequence
from typing import Any

from opwire import ops
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.rules.layers import spatial_axes
from opwire.importers.onnx.rules.table import choice, rule
from opwire.importers.shapes import product, sizes
from opwire.primitives.windows import Slide, channels_first, channels_last, slides_of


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


@rule("MaxPool")
def max_pool(x: Variable, *, outputs: int, storage_order: int = 0, **attrs: Any) -> RuleResult:
    args = channels_last(x), attrs["kernel_shape"]
    results = [ops.WindowMax(*args, **window_args(**attrs)).result]
    if outputs > 1:
        places = ops.WindowArgmax(*args, **window_args(**attrs)).result
        results.append(_onnx_places(places, x, storage_order))
    return list(map(channels_first, results))


def _onnx_places(places: Variable, x: Variable, is_column_major: int) -> Variable:
    """Indices into x with its channels last, as indices into x itself."""
    _, channels, *spatial = sizes(x)
    area, pixel = product(spatial), places // channels
    plane, within = pixel // area * channels + places % channels, pixel % area
    if not is_column_major:
        return plane * area + within
    for size in reversed(spatial):
        plane, within = plane * size + within % size, within // size
    return plane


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
