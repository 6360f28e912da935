"""Rules for TensorFlow's convolutions and pools, and the ops for their gradients."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire.autodiff.backward import as_gradient_of, backward
from opwire.composites.patches import dilated, unfold
from opwire.composites.sizes import at_least_one, counting, known, shape_from, sizes_of
from opwire.importers.base import UnsupportedError
from opwire.importers.shapes import known_arg, on_values
from opwire.importers.tensorflow.rules.table import RULES, Rule
from opwire.ir import Value
from opwire.ir.rules import check_ndim
from opwire.ops.families.window_config import Config
from opwire.primitives.convolution import convolution
from opwire.primitives.indexing import gather, gather_bp
from opwire.primitives.pooling import window_argmax, window_max, window_mean
from opwire.primitives.shape import broadcast_to, identity, permute, reshape_as

Formula = Callable[..., Any]


def gradient(formula: Formula, inputs: Sequence[Value], place: int, g: Value) -> Value:
    """Of a formula, in one of its inputs."""
    own = [identity(x) if k == place else x for k, x in enumerate(inputs)]
    y = formula(*own)
    return backward({y: as_gradient_of(y, g)}, [own[place]])[0]


def shaped(shape: Any, g: Value) -> Value:
    """Stands in for an input of which only the shape is given, and needed."""
    sizes = known_arg(shape) if isinstance(shape, Value) else shape
    return broadcast_to(np.zeros((), g.dtype), sizes)


def _windowed(formula: Formula, steps_from: int | None = None) -> Rule:
    """The formula takes a `Config` first. The inputs from `steps_from` on are ksize and strides."""

    def rule(
        *inputs: Value,
        padding: str,
        strides: Sequence[int] = (),
        ksize: Sequence[int] = (),
        ksizes: Sequence[int] = (),
        dilations: Sequence[int] = (),
        rates: Sequence[int] = (),
        explicit_paddings: Sequence[int] = (),
        data_format: str = "NHWC",
        use_cudnn_on_gpu: bool = True,
        include_batch_in_index: bool | None = None,
    ) -> Any:
        if steps_from is not None:
            if any(steps.array is None for steps in inputs[steps_from:]):
                raise UnsupportedError("ksize or strides is not a constant")
            inputs, (ksize, strides) = inputs[:steps_from], map(known_arg, inputs[steps_from:])
        if "VECT" in data_format:
            raise UnsupportedError(f"data_format {data_format!r}")
        is_first = data_format.startswith("NC")

        def spatial(name: str, entries: Sequence[Any], neutral: Any = 1) -> tuple[Any, ...]:
            others = entries[:2] if is_first else [*entries[:1], *entries[-1:]]
            if any(entry != neutral for entry in others):
                raise UnsupportedError(f"{name} along the batch or the channels")
            return tuple(entries[2:] if is_first else entries[1:-1])

        pairs = list(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=False))
        args = {
            "strides": spatial("strides", strides),
            "dilations": spatial("dilations", dilations or rates),
            "padding": spatial("padding", pairs, (0, 0)),
            "padding_mode": "same" if padding == "SAME" else "explicit",
        }
        window = spatial("a window", ksize or ksizes) or (0,) * len(args["strides"])
        flag = [] if include_batch_in_index is None else [include_batch_in_index]
        return formula(Config(window, args, is_first), *inputs, *flag)

    return on_values(rule)


def _convolve(config: Config, x: Value, weights: Value) -> Value:
    """The groups follow from the channels. If those are unknown, there is one."""
    image = config.inward(x)
    check_ndim("weights", weights, x.ndim, x.ndim)
    channels, each = image.shape[-1], weights.shape[-2]
    groups = max(channels // each, 1) if channels and each else 1
    filters = permute(weights, [-1, -2, *range(x.ndim - 2)])
    return config.outward(convolution(image, filters, groups=groups, **config.args))


def _depthwise(config: Config, x: Value, weights: Value) -> Value:
    check_ndim("weights", weights, 4, 4)
    image = config.inward(x)
    (channels,) = known("x", (weights.shape[2] or image.shape[-1],))
    height, width, _, multiplier = sizes_of(weights)
    shape = shape_from(channels * multiplier, 1, height, width)
    filters = permute(weights, [2, 3, 0, 1]).reshape(shape)
    return config.outward(convolution(image, filters, groups=channels, **config.args))


def _dilate(config: Config, x: Value, weights: Value) -> Value:
    return dilated(config.inward(x), weights, **config.args)


def _pool(op: Formula) -> Formula:
    return lambda config, x: config.outward(op(config.inward(x), config.window, **config.args))


def _patches(config: Config, x: Value) -> Value:
    windows = unfold(config.inward(x), config.window, **config.args)
    sizes = sizes_of(windows)
    return windows.reshape(shape_from(*sizes[: x.ndim - 1], math.prod(sizes[x.ndim - 1 :])))


def _gradient(formula: Formula, place: int, is_shape: bool = False) -> Formula:
    """The op takes the formula's inputs and then a gradient. The one at `place` may be a shape."""

    def of(config: Config, *inputs: Value) -> Value:
        *given, g = inputs
        if is_shape:
            given[place] = shaped(given[place], g)
        return gradient(partial(formula, config), given, place, g)

    return of


def _max_gradient(config: Config, x: Value, y: Value, g: Value) -> Value:
    return gradient(partial(_pool(window_max), config), [x], 0, g)


def _at_maxima(config: Config, x: Value, y: Value, g: Value) -> Value:
    return gather(config.inward(g).reshape(-1), _pool(window_argmax)(config, x))


def _max_and_argmax(config: Config, x: Value, includes_batch: bool) -> list[Value]:
    places = _pool(window_argmax)(config, x)
    if not includes_batch:
        places %= at_least_one(math.prod(sizes_of(x)[1:]))
    return [_pool(window_max)(config, x), places]


def _from_argmax(config: Config, x: Value, g: Value, places: Value, includes_batch: bool) -> Value:
    if not includes_batch:
        places += counting(sizes_of(x)[0], 3) * math.prod(sizes_of(x)[1:])
    return reshape_as(gather_bp(x.reshape(-1), places, g), x)


_FORMULAS: dict[str, Formula] = {
    "Conv2D Conv3D": _convolve,
    "Conv2DBackpropInput Conv3DBackpropInputV2": _gradient(_convolve, 0, is_shape=True),
    "Conv2DBackpropFilter Conv3DBackpropFilterV2": _gradient(_convolve, 1, is_shape=True),
    "DepthwiseConv2dNative": _depthwise,
    "DepthwiseConv2dNativeBackpropInput": _gradient(_depthwise, 0, is_shape=True),
    "DepthwiseConv2dNativeBackpropFilter": _gradient(_depthwise, 1, is_shape=True),
    "Dilation2D": _dilate,
    "Dilation2DBackpropInput": _gradient(_dilate, 0),
    "Dilation2DBackpropFilter": _gradient(_dilate, 1),
    "AvgPool AvgPool3D": _pool(window_mean),
    "AvgPoolGrad AvgPool3DGrad": _gradient(_pool(window_mean), 0, is_shape=True),
    "MaxPool MaxPool3D": _pool(window_max),
    "MaxPoolGrad MaxPool3DGrad": _max_gradient,
    "MaxPoolGradGrad MaxPool3DGradGrad": _at_maxima,
    "MaxPoolWithArgmax": _max_and_argmax,
    "MaxPoolGradWithArgmax": _from_argmax,
    "ExtractImagePatches ExtractVolumePatches": _patches,
}
RULES |= {name: _windowed(f) for names, f in _FORMULAS.items() for name in names.split()}
RULES |= {
    "MaxPoolV2": _windowed(_pool(window_max), steps_from=1),
    "MaxPoolGradV2": _windowed(_max_gradient, steps_from=3),
}
