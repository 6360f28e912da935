"""ND4J's pools and upsampling, each for one number of axes."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from opwire.autodiff.pullback import pullback
from opwire.composites.patches import places_with_channels_first, window_norm
from opwire.composites.sizes import area_of, at_least_one
from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Count, DTypeName, Flag, Floats, Int, Numbers, Scalar, ShapeOnly, Values
from opwire.ir.rules import check_ndim, check_scalar, match_shape
from opwire.ops.api import declare
from opwire.ops.families.window_config import Config, configured, declare_configured
from opwire.primitives.comparison import where
from opwire.primitives.pooling import window_argmax, window_max, window_mean
from opwire.primitives.repeating import repeat_slices
from opwire.primitives.shape import axis_size
from opwire.primitives.windows import slides_of, spatial

_declare = partial(declare_configured, family=__name__)


def _max(x: Numbers, config: Config, *, extra: Int = 0, data_format: str) -> Value:
    return config.outward(window_max(config.inward(x), config.window, **config.args))


def _mean(
    x: Floats,
    config: Config,
    *,
    divisor: Literal["exclude_padding", "include_padding"] = "exclude_padding",
    data_format: str,
) -> Value:
    args = config.args | {"count_padding": divisor == "include_padding"}
    return config.outward(window_mean(config.inward(x), config.window, **args))


def _norm(x: Floats, config: Config, *, pnorm: Int = 2, data_format: str, eps: Scalar = 0) -> Value:
    return config.outward(window_norm(config.inward(x), config.window, pnorm, **config.args))


def _max_and_argmax(
    x: Numbers, config: Config, *, extra: Int = 0, data_format: str, dtype: DTypeName = INT64
) -> list[Value]:
    image = config.inward(x)
    places = window_argmax(image, config.window, **config.args)
    if config.has_channels_first:
        places = places_with_channels_first(places, image)
    if dtype.kind != "i":
        raise mismatch("a signed integer dtype", str(dtype)).within("dtype")
    if isinstance(size := area_of(image) * axis_size(image, -1), int):
        check_scalar("the last index", size - 1, dtype)
    within = where(places < 0, places, places % at_least_one(size)).astype(dtype)
    return [_max(x, config, data_format=data_format), config.outward(within)]


def _gradient_of(pool: Callable[..., Value]) -> Callable[..., Any]:
    def formula(x: Value, gradient: Value, config: Config, **others: Any) -> list[Value]:
        counts = spatial(config.inward(gradient, "gradient"))
        if config.args["padding_mode"] == "same":
            config = _padded_for(counts, spatial(config.inward(x)), config)
        return pullback(pool(x, config, **others), [x], gradient=gradient)

    x, *rest = inspect.signature(pool).parameters.values()
    inputs = [x.replace(name=name, annotation=Floats) for name in ("x", "gradient")]
    formula.__signature__ = inspect.Signature(inputs + rest)  # type: ignore[attr-defined]
    return formula


def _padded_for(counts: Any, sizes: Any, config: Config) -> Config:
    """In the same mode, ND4J pads for as many windows as the gradient has."""
    if None in (*counts, *sizes):
        return config
    padding: tuple[int, ...] = ()
    for slide, count, size in zip(
        slides_of(config.window, **config.args), counts, sizes, strict=True
    ):
        total = (count - 1) * slide.stride + slide.span - size
        padding += max(total, 0) // 2, total - max(total, 0) // 2
    return config._replace(args=config.args | {"padding": padding, "padding_mode": "explicit"})


def _example(axes: str, *lines: list[float]) -> dict[str, Any]:
    args = {f"k_{axis}": 1 + (axis == "w") for axis in axes}
    shape = [*[1] * (len(axes) + 1), -1]
    lines = ([3, 4, 0], *lines)
    return {"args": args, "tensors": [np.reshape(line, shape).tolist() for line in lines]}


def _declare_pool(
    class_name: str, name: str, pool: Any, axes: str, doc: str, of_gradient: str = "", **names: str
) -> None:
    """Declares the pool, and the op for its gradient, whose aliases are `of_gradient`."""
    _declare(class_name, configured(name, pool, axes, doc, _example(axes)), **names)
    doc, example = f"Gradient of {class_name}.", _example(axes, [1, 10])
    backward = configured(f"{name}_bp", _gradient_of(pool), axes, doc, example)
    _declare(f"{class_name}Bp", backward, aliases=of_gradient)


_declare_pool(
    "MaxPooling2D",
    "maxpool2d",
    _max,
    "hw",
    "The maximum of each window. The windows lie as in Conv2D, and `extra` has no effect.",
    of_gradient="MaxPool2D_bp MaxPool_bp",
    aliases="MaxPool MaxPool2D maxpool",
    tensorflow="MaxPool MaxPoolV2",
    onnx="MaxPool",
)
_declare_pool(
    "AvgPooling2D",
    "avgpool2d",
    _mean,
    "hw",
    "The mean of each window. The windows lie as in Conv2D.",
    aliases="AvgPool AvgPool2D avgpool",
    tensorflow="AvgPool",
    onnx="AveragePool",
)
_declare_pool(
    "PnormPooling2D",
    "pnormpool2d",
    _norm,
    "hw",
    "The p-norm of each window. The windows lie as in Conv2D, and `eps` has no effect.",
    aliases="PnormPool PnormPool2D pnormpool",
    onnx="LpPool",
)
_declare_pool(
    "MaxPooling3D", "maxpool3dnew", _max, "dhw", "MaxPooling2D with depth.", tensorflow="MaxPool3D"
)
_declare_pool(
    "AvgPooling3D", "avgpool3dnew", _mean, "dhw", "AvgPooling2D with depth.", tensorflow="AvgPool3D"
)
_declare(
    "MaxPoolWithArgmax",
    configured(
        "max_pool_with_argmax",
        _max_and_argmax,
        "hw",
        "MaxPooling2D, and where in its flattened image each window's first maximum is.",
        _example("hw"),
    ),
    tensorflow="MaxPoolWithArgmax",
    differs="ND4J only numbers each image's elements, which is right for windows of one pixel.",
)


def _upsampled(x: Value, factors: list[Any], channels_first: bool) -> Value:
    check_ndim("x", x, *[len(factors) + 2] * 2)
    for axis, factor in reversed([*enumerate(factors, 1 + channels_first)]):
        x = repeat_slices(x, factor, axis)
    return x


def _upsampling_gradient(x: Value, gradient: Value, rank: int, channels_first: bool) -> list[Value]:
    for name, tensor in ("x", x), ("gradient", gradient):
        check_ndim(name, tensor, rank + 2, rank + 2)
    axes = range(1 + channels_first, 1 + channels_first + rank)
    factors = [axis_size(gradient, k) // at_least_one(axis_size(x, k)) for k in axes]
    y = _upsampled(x, factors, channels_first)
    match_shape("gradient", gradient, y.shape, "x upsampled")
    return pullback(y, [x], gradient=gradient)


@composite(
    widens=False, example={"args": {"factor_h": 1, "factor_w": 2}, "tensors": [[[[[1], [2]]]]]}
)
def upsampling2d(x: Values, factor_h: Count, factor_w: Count, *, nchw: Flag = False) -> Value:
    """Each pixel repeated along the height and the width."""
    return _upsampled(x, [factor_h, factor_w], nchw)


@composite(
    widens=False,
    example={"args": {"factor_d": 1, "factor_h": 1, "factor_w": 2}, "tensors": [[[[[[1], [2]]]]]]},
)
def upsampling3d(
    x: Values, factor_d: Count, factor_h: Count, factor_w: Count, *, ncdhw: Flag = False
) -> Value:
    """Upsampling2d with depth."""
    return _upsampled(x, [factor_d, factor_h, factor_w], ncdhw)


@composite(example={"tensors": [[[[[0]]]], [[[[1], [2]]]]]})
def upsampling2d_bp(x: ShapeOnly[Floats], gradient: Floats, *, nchw: Flag = False) -> list[Value]:
    """Gradient of Upsampling2d. The factors follow from the shapes."""
    return _upsampling_gradient(x, gradient, 2, nchw)


@composite(example={"tensors": [[[[[[0]]]]], [[[[[1], [2]]]]]]})
def upsampling3d_bp(x: ShapeOnly[Floats], gradient: Floats, *, ncdhw: Flag = False) -> list[Value]:
    """Gradient of Upsampling3d. The factors follow from the shapes."""
    return _upsampling_gradient(x, gradient, 3, ncdhw)


_2D = {"nchw": "is_nchw"}
_3D = {"ncdhw": "is_ncdhw"}
declare(
    "Upsampling2d",
    upsampling2d,
    aliases="upsampling",
    i_args="factor_h factor_w nchw",
    also_named=_2D | {"factor_h": "scale_h", "factor_w": "scale_w"},
)
declare(
    "Upsampling3d",
    upsampling3d,
    i_args="factor_d factor_h factor_w ncdhw",
    also_named=_3D | {"factor_d": "scale_d", "factor_h": "scale_h", "factor_w": "scale_w"},
)
declare(
    "Upsampling2dDerivative",
    upsampling2d_bp,
    aliases="upsampling_bp",
    i_args="nchw",
    also_named=_2D,
)
declare("Upsampling3dBp", upsampling3d_bp, i_args="ncdhw", also_named=_3D)
