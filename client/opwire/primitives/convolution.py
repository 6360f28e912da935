"""Convolution over any number of axes, and its two transposes. Each is linear in each operand, and
has the other two as its gradients.

They take one layout. Other layouts are permutes around them, which are views.
"""

import math
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.ir import KernelCall, Shape, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Count, Floats, Ints, Pairs, ShapeOnly
from opwire.ir.rules import agree, check_ndim, is_known, match_shape
from opwire.primitives.shape import size_of
from opwire.primitives.windows import (
    PaddingMode,
    Slide,
    kernel_args,
    slides_of,
    spatial,
    window_counts,
)

_TERMS_PER_ELEMENT = 64
"""The extent counts this many elements of the windows as one, since they are never held at once."""

_SIGNAL, _WEIGHTS = [[[1], [2], [3]]], [[[1, 10]]]


@primitive(example={"tensors": [_SIGNAL, _WEIGHTS]})
def convolution(
    x: Floats,
    weights: Floats,
    bias: Floats | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    groups: Count = 1,
) -> KernelCall:
    """The sum of each window of x times the weights, plus the bias, over any number of axes.

    x is [batch, *spatial, in], the weights are [out, in / groups, *window], and the result is
    [batch, *spatial, out]. As in other libraries, the weights are not flipped.

    `padding` has the zeros before and after each axis, and a negative count crops. In the modes
    "same", "same_lower" and "causal" it is ignored, and an axis of size n has ceil(n / stride)
    windows. An odd zero then goes after, or before, or all of them go before. The mode "ceil" is
    "explicit" with a last, partial window.
    """
    slides = _slides(x, weights, groups, strides, dilations, padding, padding_mode)
    shape = _result_shape(x, weights, groups, slides)
    return _call(x, _with_bias(shape, bias), weights, groups, slides, x.shape, shape)


@primitive(example={"args": {"strides": [2]}, "tensors": [_SIGNAL, _WEIGHTS]})
def convolution_transpose(
    x: Floats,
    weights: Floats,
    bias: Floats | None = None,
    *,
    sizes: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    groups: Count = 1,
) -> KernelCall:
    """The transpose of Convolution, plus the bias. It is that op's gradient in its input.

    The weights are [in, out / groups, *window]. `sizes` are the result's spatial sizes. By default
    they are the least that hold the windows, or in a mode that ignores `padding`, those of x times
    the strides.
    """
    slides = _slides(x, weights, groups, strides, dilations, padding, padding_mode)
    if not agree(x.shape[-1:], weights.shape[:1]):
        raise mismatch(f"a first axis of {x.shape[-1]}, for x", weights).within("weights")
    usual = map(Slide.size, slides, spatial(x))
    with Naming("sizes"):
        wanted = spec_of(sizes or tuple(usual), x.dtype).shape
        if len(wanted) != len(slides) or not agree(window_counts(slides, wanted), spatial(x)):
            raise mismatch(f"sizes that have {list(spatial(x))} windows", list(wanted))
    shape = _with_bias((x.shape[0], *wanted, size_of((weights.shape[1], groups))), bias)
    return _call(x, shape, weights, groups, slides, shape, x.shape)


@primitive(example={"tensors": [_SIGNAL, _WEIGHTS, [[[1], [1]]]]})
def convolution_weights_bp(
    x: Floats,
    weights: ShapeOnly[Floats],
    gradient: Floats,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    groups: Count = 1,
) -> KernelCall:
    """Gradient of Convolution in its weights."""
    slides = _slides(x, weights, groups, strides, dilations, padding, padding_mode)
    shape = _result_shape(x, weights, groups, slides)
    match_shape("gradient", gradient, shape, "the convolution")
    return _call(x, weights.shape, weights, groups, slides, x.shape, shape)


@composite(example={"tensors": [_SIGNAL, _WEIGHTS, [[[1], [1]]]]})
def convolution_input_bp(
    x: ShapeOnly[Floats],
    weights: Floats,
    gradient: Floats,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    groups: Count = 1,
) -> Value | Spec:
    """Gradient of Convolution in its input."""
    args = {"strides": strides, "dilations": dilations, "padding": padding, "groups": groups}
    shape = convolution(x, weights, padding_mode=padding_mode, **args).shape
    match_shape("gradient", gradient, shape, "the convolution")
    if not is_known(x.shape, weights.shape, gradient.shape):
        return x.spec
    sizes = spatial(x)
    return convolution_transpose(gradient, weights, sizes=sizes, padding_mode=padding_mode, **args)


@convolution.defvjp
def _(g: Value, out: Value, x: Value, weights: Value, bias: Value | None, **attrs: Any) -> Grads:
    dx = convolution_input_bp(x, weights, g, **attrs)
    return [dx, convolution_weights_bp(x, weights, g, **attrs), g]


@convolution_transpose.defvjp
def _(g: Value, out: Value, x: Value, weights: Value, bias: Value | None, **attrs: Any) -> Grads:
    del attrs["sizes"]
    return [convolution(g, weights, **attrs), convolution_weights_bp(g, weights, x, **attrs), g]


@convolution_weights_bp.defvjp
def _(g: Value, out: Value, x: Value, weights: Value, gradient: Value, **attrs: Any) -> Grads:
    return [convolution_input_bp(x, g, gradient, **attrs), 0, convolution(x, g, **attrs)]


@convolution_input_bp.defvjp
def _(g: Value, out: Value, x: Value, weights: Value, gradient: Value, **attrs: Any) -> Grads:
    dw = convolution_weights_bp(g, weights, gradient, **attrs)
    return [0, dw, convolution(g, weights, **attrs)]


def _slides(x: Value, weights: Value, groups: int, *args: Any) -> list[Slide]:
    rank = len(spatial(x)) + 2
    check_ndim("weights", weights, rank, rank)
    if not groups or (weights.shape[0] or 0) % groups:
        expected = f"a divisor of the weights' first size, {weights.shape[0]}"
        raise mismatch(expected, groups).within("groups")
    return slides_of(weights.shape[2:], *args)


def _result_shape(x: Value, weights: Value, groups: int, slides: list[Slide]) -> Shape:
    if not agree(x.shape[-1:], [channels := size_of((weights.shape[1], groups))]):
        raise InvalidArgumentError(
            f"x: expected the {channels} channels that the weights are for, got {x.shape[-1]}"
        )
    return (x.shape[0], *window_counts(slides, spatial(x)), weights.shape[0])


def _with_bias(shape: Shape, bias: Value | None) -> Shape:
    if bias is None:
        return shape
    return (*shape[:-1], *match_shape("bias", bias, shape[-1:], "the result's channels"))


def _call(
    x: Value,
    shape: Shape,
    weights: Value,
    groups: int,
    slides: list[Slide],
    image: Shape,
    windows: Shape,
) -> KernelCall:
    """`image` and `windows` are the shapes of the plain convolution's input and result."""
    terms = math.prod(n or 0 for n in (*windows[:-1], *weights.shape[1:], groups))
    return KernelCall(
        spec_of(shape, x.dtype),
        extent=terms // _TERMS_PER_ELEMENT * bool(weights.size),
        shape=shape,
        groups=groups,
        **kernel_args(slides, image[1:-1]),
    )
