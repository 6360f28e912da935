"""Rules for TensorFlow's ops on images and boxes."""

from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.composites.sampling import crop_and_resize
from opwire.composites.sizes import counting, shape_from, sizes_of
from opwire.core.dtypes import FLOAT32
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.shapes import as_arg, on_values, require_constant
from opwire.importers.tensorflow.rules.convolution import gradient, shaped
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, Rule, rule
from opwire.ir import Definition, Value
from opwire.ir.rules import check_ndim
from opwire.ops.families.resizing import resize_bicubic, resize_bilinear, resize_nearest_neighbor
from opwire.primitives.comparison import where

_KERNELS = {"triangle": "linear", "keyscubic": "cubic", "mitchellcubic": "mitchell"}
_KERNELS |= {name: name for name in ("gaussian", "lanczos3", "lanczos5")}


def _resizing_gradient(resize: Definition) -> Rule:
    """Its second input is the image, or only its height and width."""

    def formula(g: Value, x: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
        check_ndim("gradient", g, 4, 4)
        batch, height, width, channels = sizes_of(g)
        old = sizes_of(x)[1:3] if x.ndim > 1 else [*x.reshape(2).astype("int64")]
        flags = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        forward = partial(resize, size=shape_from(height, width), **flags)
        return gradient(forward, [shaped(shape_from(batch, *old, channels), g)], 0, g)

    return on_values(formula)


RULES |= {
    "ResizeBilinearGrad": _resizing_gradient(resize_bilinear),
    "ResizeBicubicGrad": _resizing_gradient(resize_bicubic),
    "ResizeNearestNeighborGrad": _resizing_gradient(resize_nearest_neighbor),
}


@rule("ResizeBilinear")
def bilinear(x: Variable, size: Variable, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    """The result is float32, so a half type must not be rounded on the way."""
    flags: Any = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return ops.ResizeBilinear(x.astype(FLOAT32), as_arg(size), **flags)


@rule("ScaleAndTranslate")
def scale_and_translate(
    x: Variable,
    size: Variable,
    scale: Variable,
    translation: Variable,
    *,
    kernel_type: str,
    antialias: bool,
) -> RuleResult:
    """As `tf.image.resize` uses it, with no translation."""
    if kernel_type not in _KERNELS:
        raise UnsupportedError(f"kernel_type {kernel_type!r}")
    if np.any(require_constant("its translation", translation)):
        raise UnsupportedError("its translation is not 0")
    args: Any = {"method": _KERNELS[kernel_type], "cubic_coefficient": -0.5, "antialias": antialias}
    y = x.astype(FLOAT32)
    for k in range(2):
        count, factor = as_arg(size)[k], as_arg(scale)[k]
        y = ops.ResizeAxis(y, count, scale=factor, axis=1 + k, exclude_outside=True, **args).result
        (y,) = _zeroed_outside(y, x, scale, axis=1 + k)
    return y


@on_values
def _zeroed_outside(y: Value, x: Value, scale: Value, *, axis: int) -> Value:
    centers = (counting(sizes_of(y)[axis], 3 - axis).astype(FLOAT32) + 0.5) / scale[axis - 1]
    return where(centers > sizes_of(x)[axis], 0, y)


@rule("CropAndResize")
def crop(
    x: Variable,
    boxes: Variable,
    indices: Variable,
    size: Variable,
    *,
    method: Any,
    extrapolation_value: float,
) -> RuleResult:
    args: Any = {"method": method, "extrapolation_value": extrapolation_value}
    return ops.CropAndResize(x.astype(FLOAT32), boxes, indices, as_arg(size), **args)


@rule("CropAndResizeGradImage")
@on_values
def crop_gradient(g: Value, boxes: Value, indices: Value, shape: Value, *, method: str) -> Value:
    forward = partial(crop_and_resize, size=shape_from(*sizes_of(g)[1:3]), method=method)
    return gradient(forward, [shaped(shape, g), boxes, indices], 0, g)


@rule("CropAndResizeGradBoxes")
@on_values
def box_gradient(g: Value, x: Value, boxes: Value, indices: Value, *, method: str) -> Value:
    forward = partial(crop_and_resize, size=shape_from(*sizes_of(g)[1:3]), method=method)
    return gradient(forward, [x.astype(FLOAT32), boxes, indices], 1, g)


@rule("NonMaxSuppression")
def suppress(boxes: Variable, scores: Variable, limit: Variable, *, iou_threshold: float) -> Any:
    return ops.NonMaxSuppression(boxes, scores, as_arg(limit), overlap_threshold=iou_threshold)


@rule("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def suppress_and_count(*inputs: Variable, pad_to_max_output_size: bool) -> RuleResult:
    """The later one also takes a sigma, which softens it, and gives the scores."""
    if any(require_constant("soft_nms_sigma", sigma) for sigma in inputs[5:]):
        raise UnsupportedError("soft_nms_sigma is not 0")
    kept = DirectRule(ops.NonMaxSuppressionV3)(*inputs[:5]).result
    count, results = ops.Size(kept).result, [kept, *[inputs[1][kept] for _ in inputs[5:]]]
    if pad_to_max_output_size:
        padding = ops.Stack([0, inputs[2] - count]).result
        results = [ops.Pad(v, padding).result for v in results]
    return *results, count
