"""Resizing images, which are [height, width, channels], with or without a batch axis before."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from opwire.composites.resizing import resize_axis
from opwire.composites.sampling import grid_sample, height_and_width
from opwire.composites.sizes import at_least_one
from opwire.core.dtypes import FLOAT32, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Value, composite
from opwire.ir.params import Dynamic, Flag, Ints, Numbers, Values
from opwire.ir.rules import check_ndim
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.primitives.casting import widened
from opwire.primitives.shape import axis_size

Method: TypeAlias = Literal[
    "bilinear", "nearest", "bicubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"
]

_FILTERS = {"bilinear": "linear", "bicubic": "cubic", "mitchellcubic": "mitchell"}
_resizing = composite(
    widens=False, example={"args": {"size": [2, 4]}, "tensors": [[[[0], [4]], [[8], [12]]]]}
)


def _resized(
    image: Value,
    sizes: list[Any],
    method: str,
    align_corners: bool = False,
    half_pixel: bool = False,
    antialias: bool = False,
) -> Value:
    """As TensorFlow's kernels do it. But for "nearest", integers and half types give float32."""
    check_ndim("image", image, 3, 4)
    if align_corners and half_pixel:
        raise InvalidArgumentError("expected align_corners or half_pixel_centers, got both")
    if method != "nearest":
        image = widened(image) if is_float(image.dtype) else image.astype(FLOAT32)
    coordinates = "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"
    for axis, size in enumerate(sizes, -3):
        image = resize_axis(
            image,
            size,
            axis=axis,
            method=_FILTERS.get(method, method),
            coordinates=coordinates,
            rounding="floor" if coordinates == "asymmetric" else "half_up",
            cubic_coefficient=-0.5 if half_pixel else -0.75,
            antialias=antialias,
            exclude_outside=half_pixel,
            as_tensorflow=True,
        )
    return image


def _sizes(image: Value, size: Dynamic[Ints], preserve_aspect_ratio: bool) -> list[Any]:
    height, width = height_and_width(size)
    check_ndim("image", image, 3, 4)
    if preserve_aspect_ratio:
        width = -(-height * axis_size(image, -2) // at_least_one(axis_size(image, -3)))
    return [height, width]


@_resizing
def resize_bilinear(
    image: Numbers,
    size: Dynamic[Ints],
    *,
    align_corners: Flag = False,
    half_pixel_centers: Flag = False,
) -> Value:
    """Images at another height and width, by linear interpolation. Integers give float32.

    Positions are ResizeAxis's "asymmetric", unless a flag says otherwise.
    """
    y = _resized(image, height_and_width(size), "bilinear", align_corners, half_pixel_centers)
    return y.astype(image.dtype) if is_float(image.dtype) else y


@_resizing
def resize_nearest_neighbor(
    image: Values,
    size: Dynamic[Ints],
    *,
    align_corners: Flag = False,
    half_pixel_centers: Flag = False,
) -> Value:
    """Images at another height and width, from the nearest pixels."""
    return _resized(image, height_and_width(size), "nearest", align_corners, half_pixel_centers)


@_resizing
def resize_bicubic(
    image: Numbers,
    size: Dynamic[Ints],
    *,
    align_corners: Flag = False,
    half_pixel_centers: Flag = False,
) -> Value:
    """Images at another height and width, by cubic interpolation, in float32."""
    y = _resized(image, height_and_width(size), "bicubic", align_corners, half_pixel_centers)
    return y.astype(FLOAT32)


@_resizing
def resize_area(image: Numbers, size: Dynamic[Ints], *, align_corners: Flag = False) -> Value:
    """Images at another height and width, in float32. A pixel is the mean of what it covers."""
    return _resized(image, height_and_width(size), "area", align_corners).astype(FLOAT32)


@_resizing
def resize_images(
    image: Numbers,
    size: Dynamic[Ints],
    *,
    method: Literal["bilinear", "nearest", "bicubic", "area"] = "bilinear",
    align_corners: Flag = False,
    preserve_aspect_ratio: Flag = False,
) -> Value:
    """TensorFlow 1's resizing, in float32. To preserve the ratio, the width follows the height."""
    sizes = _sizes(image, size, preserve_aspect_ratio)
    return _resized(image, sizes, method, align_corners).astype(FLOAT32)


@_resizing
def image_resize(
    image: Numbers,
    size: Dynamic[Ints],
    *,
    method: Method = "bilinear",
    preserve_aspect_ratio: Flag = False,
    antialias: Flag = False,
) -> Value:
    """TensorFlow 2's resizing, in float32 unless the method is "nearest".

    To preserve the ratio, the width follows the height.
    """
    sizes = _sizes(image, size, preserve_aspect_ratio)
    y = _resized(image, sizes, method, half_pixel=True, antialias=antialias)
    return y if method == "nearest" else y.astype(FLOAT32)


def _read_size_and_method(convention: Convention, lists: Lists, count: int) -> Fields:
    """iArgs hold the height and width, unless those are a tensor, and then the method."""
    given = [*lists.get(I_ARGS, ())]
    size, method = (given[:2], given[2:3]) if len(given) > 1 else ([], given)
    fields = convention.read_regular({**lists, I_ARGS: method})
    return fields | {"size": size} if size else fields


def _write_size_and_method(convention: Convention, args: Fields) -> Lists:
    lists = convention.write_regular(args)
    method, *size = lists[I_ARGS]
    return lists | {I_ARGS: [*size, method]}


def _method_as_tensor(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    return ("image", "size", "method") if count == 3 else convention.regular_fields(count)


_HALF_PIXEL = {"half_pixel_centers": "half_pixel_center"}

declare("ResizeAxis", resize_axis)
declare("GridSample", grid_sample, onnx="GridSample")
declare("ResizeBilinear", resize_bilinear, tensorflow="ResizeBilinear", also_named=_HALF_PIXEL)
declare(
    "ResizeNearestNeighbor",
    resize_nearest_neighbor,
    tensorflow="ResizeNearestNeighbor",
    also_named=_HALF_PIXEL,
)
declare(
    "ResizeBicubic",
    resize_bicubic,
    tensorflow="ResizeBicubic",
    also_named={"half_pixel_centers": "half_pixel_align"},
)
declare("ResizeArea", resize_area, tensorflow="ResizeArea")
declare("ImageResize", image_resize, i_args="method")
declare(
    "ResizeImages",
    resize_images,
    i_args="method",
    read_lists=_read_size_and_method,
    write_lists=_write_size_and_method,
    tensor_fields=_method_as_tensor,
)
