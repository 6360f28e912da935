"""ND4J's convolutions, each for one number of axes."""

from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from opwire.autodiff.pullback import pullback
from opwire.composites.sizes import known
from opwire.core.errors import Naming, mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Dynamic, Floats, Ints
from opwire.ir.rules import check_ndim
from opwire.ops.api import Fields, declare, gradient_op
from opwire.ops.families.window_config import Config, configured, declare_configured
from opwire.primitives.convolution import convolution, convolution_input_bp, convolution_transpose
from opwire.primitives.shape import broadcast_to, permuted

WeightsFormat: TypeAlias = Literal["yxio", "oiyx", "oyxi"]

_declare = partial(declare_configured, family=__name__)


def _filters(weights: Value, window: tuple[int, ...], weights_format: str) -> Value:
    """The weights as [out, in, *window]. A size of the window counts only if it is positive."""
    rank = len(window)
    check_ndim("weights", weights, rank + 2, rank + 2)
    orders = {"yxio": [rank + 1, rank, *range(rank)], "oyxi": [0, rank + 1, *range(1, rank + 1)]}
    filters = permuted(weights, orders.get(weights_format, ()))
    if any(k > 0 and n not in (k, None) for k, n in zip(window, filters.shape[2:], strict=True)):
        expected = f"a window of {list(window)} in the format {weights_format!r}"
        raise mismatch(expected, weights).within("weights")
    return filters


def _vector(bias: Value | None) -> Value | None:
    if bias is None or bias.ndim == 1:
        return bias
    check_ndim("bias", bias, 0, 2)
    return bias.reshape(-1)


def _depthwise(x: Value, filters: Value, bias: Value | None = None, **args: Any) -> Value:
    """The filters are [multiplier, in, *window]."""
    multiplier, channels, *window = known("weights", filters.shape)
    grouped = permuted(filters, [1, 0, 2, 3]).reshape(channels * multiplier, 1, *window)
    return convolution(x, grouped, bias, groups=channels, **args)


def _layer(convolve: Any) -> Any:
    def formula(
        x: Floats,
        weights: Floats,
        bias: Floats | None = None,
        *,
        config: Config,
        data_format: str,
        weights_format: WeightsFormat = "yxio",
    ) -> Value:
        filters = _filters(weights, config.window, weights_format)
        return config.outward(convolve(config.inward(x), filters, _vector(bias), **config.args))

    return formula


def _input_gradient(
    shape: Dynamic[Ints],
    weights: Floats,
    gradient: Floats,
    *,
    config: Config,
    data_format: str,
    weights_format: WeightsFormat = "yxio",
) -> Value:
    like = config.inward(broadcast_to(np.zeros((), weights.dtype), shape), "shape")
    filters = _filters(weights, config.window, weights_format)
    gradient = config.inward(gradient, "gradient")
    return config.outward(convolution_input_bp(like, filters, gradient, **config.args))


def _separable(
    x: Floats,
    weights: Floats,
    point_weights: Floats | None = None,
    bias: Floats | None = None,
    *,
    config: Config,
    data_format: str,
    weights_format: WeightsFormat = "yxio",
) -> Value:
    if bias is None and point_weights is not None and point_weights.ndim != 4:
        point_weights, bias = None, point_weights
    image, filters = config.inward(x), _filters(weights, config.window, weights_format)
    if point_weights is None:
        return config.outward(_depthwise(image, filters, _vector(bias), **config.args))
    spread = _depthwise(image, filters, **config.args)
    with Naming("point_weights"):
        mixing = _filters(point_weights, (1, 1), weights_format)
    return config.outward(convolution(spread, mixing, _vector(bias)))


def _separable_gradients(
    x: Floats,
    gradient: Floats,
    weights: Floats,
    point_weights: Floats | None = None,
    bias: Floats | None = None,
    *,
    config: Config,
    data_format: str,
    weights_format: WeightsFormat = "yxio",
) -> list[Value]:
    formats: Any = {"data_format": data_format, "weights_format": weights_format}
    y = _separable(x, weights, point_weights, bias, config=config, **formats)
    return pullback(y, [x, weights, point_weights, bias], gradient=gradient)


def _lone_bias_comes_third(fields: Fields) -> None:
    if fields["point_weights"] is None:
        fields["point_weights"], fields["bias"] = fields["bias"], None


@composite(example={"tensors": [[[[[1]], [[2]]]], [[[[1], [10]]]]]})
def pointwise_conv2d(
    x: Floats,
    weights: Floats,
    bias: Floats | None = None,
    *,
    data_format: Literal["nchw", "nhwc"] = "nchw",
    weights_format: WeightsFormat = "yxio",
) -> Value:
    """Conv2D with a window of one pixel."""
    config = Config((1, 1), {}, data_format == "nchw")
    filters = _filters(weights, config.window, weights_format)
    return config.outward(convolution(config.inward(x), filters, _vector(bias)))


def _line(rank: int, *values: float) -> list[Any]:
    """One image with one channel, whose pixels lie along the last of its axes."""
    line: list[Any] = np.reshape(values, [1] * (rank + 1) + [-1]).tolist()
    return line


def _example(rank: int, *gradient: float) -> dict[str, Any]:
    weights = np.reshape([1, 10], [1] * (rank - 1) + [2, 1, 1]).tolist()
    return {"tensors": [_line(rank, 1, 2, 3), weights, *[_line(rank, *gradient)] * bool(gradient)]}


def _declare_layer(
    class_name: str,
    name: str,
    convolve: Any,
    axes: str,
    doc: str,
    gradients: str = "",
    **names: str,
) -> None:
    """Declares the layer, and the op for its gradients."""
    forward = configured(name, _layer(convolve), axes, doc, _example(len(axes)))
    ones = [1] * (4 if convolve is convolution_transpose else 2)
    backward = gradient_op(
        forward,
        "x weights bias gradient",
        f"Gradients of {class_name}.",
        example=_example(len(axes), *ones),
    )
    _declare(class_name, forward, **names)
    _declare(gradients or f"{class_name}Derivative", backward)


def _declare_input_gradient(class_name: str, name: str, axes: str, **names: str) -> None:
    rank = len(axes)
    example = {"tensors": [[*[1] * (rank + 1), 3], *_example(rank, 1, 2)["tensors"][1:]]}
    doc = f"Gradient of Conv{rank}D in its input, which has this shape."
    definition = configured(name, _input_gradient, axes, doc, example)
    _declare(class_name, definition, tensors="shape weights gradient", **names)


_declare_layer("Conv1D", "conv1d", convolution, "w", "Conv2D along one axis, which may be causal.")
_declare_layer(
    "Conv2D",
    "conv2d",
    convolution,
    "hw",
    """Convolution over the height and width, plus the bias.

The weights are [height, width, in, out], or in the order that `weights_format` spells. Along each
axis, `k` is the window's size, which the weights also tell, `s` the stride, `p` the zeros on each
side and `d` the dilation. With `is_same_mode`, an axis of size n has ceil(n / s) windows.""",
    tensorflow="Conv2D",
    onnx="Conv",
    differs="Here and in the other convolutions and pools, the same mode never crops, as in "
    "TensorFlow. ND4J's does if the stride is longer than the window by 2 or more.",
)
_declare_layer("Conv3D", "conv3dnew", convolution, "dhw", "Conv2D with depth.", tensorflow="Conv3D")
_declare_layer(
    "DeConv2D",
    "deconv2d",
    convolution_transpose,
    "hw",
    "The transpose of Conv2D, plus the bias. By default the weights are [height, width, out, in].",
    onnx="ConvTranspose",
)
_declare_layer("DeConv3D", "deconv3d", convolution_transpose, "dhw", "DeConv2D with depth.")
_declare_layer(
    "DepthwiseConv2D",
    "depthwise_conv2d",
    _depthwise,
    "hw",
    "Conv2D of each channel by itself. By default the weights are [height, width, in, multiplier].",
    gradients="DepthwiseConv2DBp",
    tensorflow="DepthwiseConv2dNative",
)
_declare_input_gradient("Conv2DInputBp", "conv2d_input_bp", "hw")
_declare_input_gradient("DeConv2DTF", "deconv2d_tf", "hw", tensorflow="Conv2DBackpropInput")
_declare_input_gradient("DeConv3DTF", "deconv3d_tf", "dhw", tensorflow="Conv3DBackpropInputV2")

_SEPARABLE = """DepthwiseConv2D, then PointwiseConv2D if there are weights for it, plus the bias.

As in ND4J, a tensor in the place of `point_weights` is the bias unless its rank is 4."""
_X, _WEIGHTS, _GRADIENT = _example(2, 1, 1)["tensors"]
_declare(
    "SConv2D",
    configured("sconv2d", _separable, "hw", _SEPARABLE, {"tensors": [_X, _WEIGHTS, [[[[2]]]]]}),
    prepare=_lone_bias_comes_third,
)
_declare(
    "SConv2DDerivative",
    configured(
        "sconv2d_bp",
        _separable_gradients,
        "hw",
        "Gradients of SConv2D.",
        {"tensors": [_X, _GRADIENT, _WEIGHTS]},
    ),
    prepare=_lone_bias_comes_third,
)
declare("PointwiseConv2D", pointwise_conv2d, also_named={"weights_format": "w_format"})
