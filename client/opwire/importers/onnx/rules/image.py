"""Rules for ONNX's resizing and sampling of images, and its ops on boxes."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from opwire import ops
from opwire.composites import resizing
from opwire.composites.sampling import (
    Tap,
    checked_images,
    grid_sample,
    linear_taps,
    sampled,
    spread,
    weighted_pixels,
)
from opwire.composites.sizes import at_least_one, counting, sizes_of
from opwire.core.dtypes import FLOAT32, FLOAT64, INT64, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.rules.table import choice, rule
from opwire.importers.shapes import as_arg, known_arg, normalize_axis, on_values, size_at
from opwire.ir import Value
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.arithmetic import clamp, maximum
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.rounding import ceil
from opwire.primitives.shape import axis_size
from opwire.primitives.windows import channels_first, channels_last

_METHODS = {name: name.removeprefix("bi") for name in ("linear", "bilinear", "cubic", "bicubic")}
_METHODS["nearest"] = "nearest"
_COORDINATES = {
    **{name: name for name in ("half_pixel", "asymmetric", "align_corners")},
    "pytorch_half_pixel": "pytorch",
    "half_pixel_symmetric": "symmetric",
    "tf_half_pixel_for_nn": "pixel_centers",
    "tf_crop_and_resize": "crop",
}
_ROUNDINGS = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}


@rule("Resize")
def resize(x: Variable, *inputs: Variable | None, opset: int, **attrs: Any) -> Variable:
    if opset < 11:
        return upsample(x, *inputs, **attrs)
    roi, scales, sizes = (
        None if v is None or v.shape == (0,) else as_arg(v) for v in (*inputs, None, None, None)[:3]
    )
    axes = [normalize_axis(axis, x.ndim) for axis in attrs.get("axes") or range(x.ndim)]
    if sizes is None:
        plans = _by_scales(x, axes, scales)
    else:
        plans = _by_sizes(x, axes, sizes, attrs.get("keep_aspect_ratio_policy", "stretch"))
    name = "coordinate_transformation_mode"
    args = {
        "method": choice("mode", attrs["mode"], **_METHODS),
        "coordinates": choice(name, attrs[name], **_COORDINATES),
        "rounding": choice("nearest_mode", attrs["nearest_mode"], **_ROUNDINGS),
        "cubic_coefficient": attrs["cubic_coeff_a"],
        "antialias": attrs.get("antialias", 0),
        "exclude_outside": attrs["exclude_outside"],
    }
    y = _working(x, args["method"])
    for k, (axis, (size, scale)) in enumerate(zip(axes, plans, strict=True)):
        if args["coordinates"] == "crop":
            ends = _entries("roi", roi, 2 * len(axes))[k :: len(axes)]
            given = [v if isinstance(v, Variable) else np.asarray(v) for v in (size, *ends)]
            tensors = map(x.graph.lift, given)
            (y,) = _cropped(y, *tensors, axis=axis, outside=attrs["extrapolation_value"], **args)
        else:
            y = _resized(y, size, scale, axis, args)
    return _restored(y, x)


@rule("Upsample")
def upsample(x: Variable, factors: Variable | None = None, *, mode: str, **attrs: Any) -> Variable:
    """Also the first Resize. As in onnxruntime, an axis that shrinks rounds up."""
    scales = as_arg(factors)
    if factors is None:
        listed = attrs.get("scales") or [1, 1, attrs.get("height_scale"), attrs.get("width_scale")]
        scales = np.array(listed, FLOAT32)
    args = {"method": choice("mode", mode, **_METHODS), "coordinates": "asymmetric"}
    y = _working(x, args["method"])
    for axis, (size, scale) in enumerate(_by_scales(x, range(x.ndim), scales)):
        rounding = "ceil" if not isinstance(scale, Variable) and scale < 1 else "floor"
        y = _resized(y, size, scale, axis, args | {"rounding": rounding})
    return _restored(y, x)


def _entries(name: str, vector: Any, count: int) -> list[Any]:
    if vector is None or vector.shape not in [(count,), (None,)]:
        raise UnsupportedError(f"its {name} should have {count} entries")
    return [vector[k] for k in range(count)]


def _by_scales(x: Variable, axes: Sequence[int], scales: Any) -> list[tuple[Any, Any]]:
    """Each axis's new size and its scale. As in onnxruntime, their product is a float32."""
    plans: list[tuple[Any, Any]] = []
    for axis, scale in zip(axes, _entries("scales", scales, len(axes)), strict=True):
        old = size_at(x, axis)
        if isinstance(scale, Variable):
            plans.append(((scale * old).astype(INT64), scale))
        elif not 0 < scale < 2**40:
            raise UnsupportedError(f"it has a scale of {scale}")
        else:
            plans.append((old if scale == 1 else (old * scale).astype(INT64), scale))
    return plans


def _by_sizes(x: Variable, axes: Sequence[int], sizes: Any, policy: str) -> list[tuple[Any, Any]]:
    wanted = _entries("sizes", sizes, len(axes))
    choices = {"stretch": None, "not_larger": "min", "not_smaller": "max"}
    if not (extreme := choice("keep_aspect_ratio_policy", policy, **choices)):
        return [(size, 0) for size in wanted]
    olds = [size_at(x, axis) for axis in axes]
    ratios = [new / old for new, old in zip(wanted, olds, strict=True)]
    is_known = not any(isinstance(ratio, Variable) for ratio in ratios)
    scale = getattr(np.array(ratios) if is_known else ops.Stack(ratios).result, extreme)()
    return [((scale * old + 0.5).astype(INT64), scale) for old in olds]


def _working(x: Variable, method: str) -> Variable:
    """In a dtype that is rounded only after the last axis."""
    if method == "nearest" or x.dtype in (FLOAT32, FLOAT64):
        return x
    return x.astype(FLOAT32 if is_float(x.dtype) else FLOAT64)


def _restored(y: Variable, x: Variable) -> Variable:
    return (y if is_float(x.dtype) or y.dtype == x.dtype else ops.Rint(y).result).astype(x.dtype)


def _resized(x: Variable, size: Any, scale: Any, axis: int, args: dict[str, Any]) -> Variable:
    if not isinstance(scale, Variable) and scale == 1 and args["coordinates"] != "pixel_centers":
        return x
    return ops.ResizeAxis(x, size, scale=scale, axis=axis, **args).result


@on_values
def _cropped(
    x: Value, size: Value, start: Value, stop: Value, *, axis: int, outside: float, **args: Any
) -> Value:
    if args["antialias"]:
        raise UnsupportedError("antialias with tf_crop_and_resize")
    last = axis_size(x, axis) - 1
    positions = spread(start.astype(FLOAT64), stop.astype(FLOAT64), last, known_arg(size))
    if args["method"] == "nearest":
        y = resizing.nearest(x, axis, positions, args["rounding"])
    else:
        cubic = resizing.cubic_filter(args["cubic_coefficient"])
        chosen = resizing.FILTERS.get(args["method"], cubic)
        y = resizing.filtered(x, axis, positions, chosen, args["exclude_outside"])
    is_inside = (positions >= 0) & (positions <= last)
    return where(is_inside[(..., *[None] * (x.ndim - 1 - axis))], y, outside)


@rule("GridSample")
@on_values
def sample(x: Value, grid: Value, *, mode: str, padding_mode: str, align_corners: int) -> Value:
    method = choice("mode", mode, **_METHODS)
    y = grid_sample(
        channels_last(x), grid, method=method, padding=padding_mode, align_corners=align_corners
    )
    return channels_first(y).astype(x.dtype)


@rule("AffineGrid")
@on_values
def affine_grid(theta: Value, size: Value, *, align_corners: int) -> Value:
    rank = len(size) - 2
    match_shape("theta", theta, (None, rank, rank + 1), "a matrix for each image")
    columns = widened(theta)[:, *[None] * rank]
    grid = columns[..., rank]
    for k, count in enumerate(reversed(list(known_arg(size))[2:])):
        steps, span = counting(count, k + 1).astype(grid.dtype), count - int(align_corners != 0)
        line = (2 * steps + int(not align_corners)) / at_least_one(span) - 1
        grid = grid + columns[..., k] * line
    return grid.astype(theta.dtype)


@rule("RoiAlign")
@on_values
def roi_align(
    x: Value,
    rois: Value,
    indices: Value,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Value:
    """Samples are [rois, bins down, bins across, samples down, samples across].

    Every box gets as many as the largest needs, and those that it does not use are masked.
    """
    check_ndim("x", x, 4, 4)
    match_shape("rois", rois, (None, 4), "a row for each box")
    name = "coordinate_transformation_mode"
    shift = choice(name, coordinate_transformation_mode, half_pixel=0.5, output_half_pixel=0)
    corners = widened(rois)[:, None, None, None, None] * spatial_scale - shift
    taps: list[list[Tap]] = []
    used: list[Value] = []
    for axis, bins in enumerate((output_height, output_width)):
        start, size = corners[..., 1 - axis], sizes_of(x)[2 + axis]
        extent = corners[..., 3 - axis] - start
        step = (extent if shift else maximum(extent, 1)) / bins
        count: Any = sampling_ratio if sampling_ratio > 0 else ceil(step)
        most = count if sampling_ratio > 0 else at_least_one(count.astype(INT64).max())
        samples = counting(most, 1 - axis).astype(step.dtype)
        within = (samples + 0.5) * step / at_least_one(count)
        places = start + counting(bins, 3 - axis) * step + within
        used.append(samples < count)
        counts = used[-1] & (places >= -1) & (places <= size)
        found = linear_taps(clamp(places, 0, size - 1))
        taps.append([(where(counts, at, -1), weight) for at, weight in found])
    pixels, is_used = channels_last(widened(x)), (used[0] & used[1])[..., None]
    images = checked_images(x, indices, rois.shape[0])[..., None, None]
    total = is_used.sum((-3, -2))
    if choice("mode", mode, avg=True, max=False):
        y: Value = sampled(pixels, images, taps).sum((3, 4)) / at_least_one(total)
    else:  # ONNX takes the largest of a sample's four terms, not their sum.
        largest = reduce(maximum, weighted_pixels(pixels, images, taps))
        y = where(total > 0, where(is_used, largest, -math.inf).max((3, 4)), 0)
    return channels_first(y).astype(x.dtype)


@rule("NonMaxSuppression")
def non_max_suppression(
    boxes: Variable, scores: Variable, *limits: Variable | None, center_point_box: int
) -> RuleResult:
    if center_point_box:
        centers, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = ops.Concat([centers - halves, centers + halves], axis=-1).result
    pairs = zip((*limits, None, None, None), (0, 0.0, -math.inf), strict=False)
    limit, *thresholds = (default if v is None else as_arg(v) for v, default in pairs)
    most = ops.Maximum(limit, 0).result if isinstance(limit, Variable) else np.maximum(limit, 0)
    return ops.SelectBoxes(boxes, scores, most, *thresholds)
