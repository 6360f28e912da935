"""Color spaces, and adjustments of color. Hue, saturation and value each run from 0 to 1."""

from collections.abc import Sequence

from opwire.core.dtypes import FLOAT64, is_float
from opwire.core.errors import Naming
from opwire.ir import Definition, Value, composite
from opwire.ir.params import Axis, Dynamic, Floats, Numbers, Scalar
from opwire.ir.rules import check_ndim, match_shape, position
from opwire.primitives.arithmetic import clamp, maximum, minimum
from opwire.primitives.comparison import where
from opwire.primitives.joining import stack, unstack
from opwire.primitives.shape import with_size

_PIXELS = {"tensors": [[[1, 0.5, 0], [0.25, 0.25, 0.75]]]}
_IMAGE = [[[1, 0.5, 0], [0.25, 0.25, 0.75]]]


def _channels(x: Value, axis: int) -> Sequence[Value]:
    with Naming("dim_c"):
        at = position(axis, x.shape)
    match_shape("x", x, with_size(x.shape, at, 3), "three channels")
    return unstack.outputs(x, axis, num=3)


def _mixed(channels: Sequence[Value], weights: Sequence[float]) -> Value:
    first, second, third = (x * weight for x, weight in zip(channels, weights, strict=True))
    return first + second + third


def _linear_map(name: str, doc: str, *rows: Sequence[float]) -> Definition:
    def formula(x: Floats, *, dim_c: Axis = -1) -> Value:
        channels = _channels(x, dim_c)
        return stack([_mixed(channels, row) for row in rows], dim_c)

    doc = f"{doc}, with the channels along `dim_c`."
    return composite(formula, name=name, doc=doc, example=_PIXELS)


_LUMA = (0.299, 0.587, 0.114)
rgb_to_yuv = _linear_map(
    "rgb_to_yuv",
    "RGB as YUV",
    _LUMA,
    (-0.14714119, -0.28886916, 0.43601035),
    (0.61497538, -0.51496512, -0.10001026),
)
yuv_to_rgb = _linear_map(
    "yuv_to_rgb",
    "YUV as RGB",
    (1, 0, 1.13988303),
    (1, -0.394642334, -0.58062185),
    (1, 2.03206185, 0),
)
rgb_to_yiq = _linear_map(
    "rgb_to_yiq",
    "RGB as YIQ",
    _LUMA,
    (0.59590059, -0.27455667, -0.32134392),
    (0.2115, -0.52273617, 0.31119955),
)
yiq_to_rgb = _linear_map(
    "yiq_to_rgb",
    "YIQ as RGB",
    (1, 0.95598634, 0.6208248),
    (1, -0.27201283, -0.64720424),
    (1, -1.10674021, 1.70423049),
)


@composite(name="rgb_to_grs", example=_PIXELS)
def rgb_to_grayscale(x: Numbers, *, dim_c: Axis = -1) -> Value:
    """RGB as one channel of gray, along `dim_c`. Integers are truncated."""
    channels = _channels(x if is_float(x.dtype) else x.astype(FLOAT64), dim_c)
    return stack([_mixed(channels, (0.2989, 0.587, 0.114))], dim_c).astype(x.dtype)


def _hue_chroma_value(x: Value, axis: int) -> tuple[Value, Value, Value]:
    """The hue is in sixths of a circle, and in float64, where adding whole ones loses nothing."""
    r, g, b = _channels(x, axis)
    value = maximum(maximum(r, g), b)
    chroma = value - minimum(minimum(r, g), b)
    rise = where(value == r, g - b, where(value == g, b - r, r - g)) / where(chroma == 0, 1, chroma)
    rise = rise.astype(FLOAT64)
    sixths = where(value == r, where(g < b, rise + 6, rise), where(value == g, rise + 2, rise + 4))
    return sixths, chroma, value


def _rgb(sixths: Value, chroma: Value, value: Value, axis: int) -> Value:
    """Each channel is lowest over the third of the circle that is opposite its own hue."""
    angles = [(sixths + shift) % 6 for shift in (5, 3, 1)]
    drops = [clamp(minimum(angle, 4 - angle), 0, 1).astype(value.dtype) for angle in angles]
    return stack([value - chroma * drop for drop in drops], axis)


@composite(example=_PIXELS)
def rgb_to_hsv(x: Floats, *, dim_c: Axis = -1) -> Value:
    """RGB as hue, saturation and value, with the channels along `dim_c`."""
    sixths, chroma, value = _hue_chroma_value(x, dim_c)
    saturation = where(value == 0, 0, chroma / where(value == 0, 1, value))
    return stack([(sixths / 6).astype(x.dtype), saturation, value], dim_c)


@composite(example=_PIXELS)
def hsv_to_rgb(x: Floats, *, dim_c: Axis = -1) -> Value:
    """Hue, saturation and value as RGB, with the channels along `dim_c`. The hue wraps around."""
    hue, saturation, value = _channels(x, dim_c)
    return _rgb(hue.astype(FLOAT64) * 6, saturation * value, value, dim_c)


@composite(example={"args": {"delta": 0.5}} | _PIXELS)
def adjust_hue(x: Floats, delta: Dynamic[Scalar], *, dim_c: Axis = -1) -> Value:
    """RGB, with its hue turned by `delta` of a circle."""
    sixths, chroma, value = _hue_chroma_value(x, dim_c)
    return _rgb(sixths + _number(delta, sixths) * 6, chroma, value, dim_c)


@composite(example={"args": {"factor": 0.5}} | _PIXELS)
def adjust_saturation(x: Floats, factor: Dynamic[Scalar], *, dim_c: Axis = -1) -> Value:
    """RGB, with its saturation multiplied by a factor, and kept from 0 to 1."""
    _channels(x, dim_c)
    value, least = x.max(dim_c, keep_dims=True), x.min(dim_c, keep_dims=True)
    gain = where(value > 0, maximum(_number(factor, x), 0).astype(x.dtype), 0)
    saturated = value * ((x - least) / where(value == least, 1, value - least))
    is_saturated = (value > 0) & ((value - least) * gain > value)
    return where(is_saturated, saturated, value - (value - x) * gain)


@composite(example={"args": {"factor": 2}, "tensors": [_IMAGE]})
def adjust_contrast_v2(x: Floats, factor: Dynamic[Scalar]) -> Value:
    """Images, [..., height, width, channels], with each channel spread about its mean."""
    return _spread(x, factor, (-3, -2))


@composite(example=adjust_contrast_v2.example)
def adjust_contrast(x: Floats, factor: Dynamic[Scalar]) -> Value:
    """AdjustContrast, with each channel's mean taken over all the images together."""
    return _spread(x, factor, range(x.ndim - 1))


def _spread(x: Value, factor: Dynamic[Scalar], axes: Sequence[int]) -> Value:
    check_ndim("x", x, 3)
    mean = x.mean(axes, keep_dims=True)
    return (x - mean) * _number(factor, x) + mean


def _number(given: Dynamic[Scalar], x: Value) -> Dynamic[Scalar]:
    return given.reshape(()).astype(x.dtype) if isinstance(given, Value) else given
