"""The maximum and the mean of each window, over any number of axes."""

from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT64
from opwire.ir import KernelCall, Shape, Value, primitive, spec_of
from opwire.ir.params import Flag, Floats, Ints, Numbers, Pairs, ShapeOnly
from opwire.ir.rules import match_shape
from opwire.primitives.comparison import where
from opwire.primitives.indexing import gather_bp
from opwire.primitives.shape import reshape_as
from opwire.primitives.windows import PaddingMode, kernel_args, slides_over, spatial, window_counts

_TERMS_PER_ELEMENT = 16
_EXAMPLE = {"args": {"window": [2]}, "tensors": [[[[1], [3], [2]]]]}


@primitive(example=_EXAMPLE)
def window_max(
    x: Numbers,
    window: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
) -> KernelCall:
    """The maximum of each window of x, which is [batch, *spatial, channels].

    The windows lie as in Convolution. Padding is left out, and a window that has nothing else
    gives the dtype's lowest value.
    """
    shape, args = _pooled(x, window, strides, dilations, padding, padding_mode)
    return KernelCall(spec_of(shape, x.dtype), **args, indices=False)


@primitive(kernel="window_max", example=_EXAMPLE)
def window_argmax(
    x: Numbers,
    window: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
) -> KernelCall:
    """Where in the flattened x each window's first maximum is, or -1 if it has only padding."""
    shape, args = _pooled(x, window, strides, dilations, padding, padding_mode)
    return KernelCall(spec_of(shape, INT64), **args, indices=True)


@window_max.defvjp
def _(g: Value, out: Value, x: Value, **attrs: Any) -> Value:
    places = window_argmax(x, **attrs)
    return reshape_as(gather_bp(x.reshape(-1), places, where(places < 0, 0, g)), x)


@primitive(example=_EXAMPLE, linear=True)
def window_mean(
    x: Floats,
    window: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    count_padding: Flag = False,
) -> KernelCall:
    """The mean of each window of x, which is [batch, *spatial, channels].

    The windows lie as in Convolution. With `count_padding`, padding counts as zeros.
    """
    shape, args = _pooled(x, window, strides, dilations, padding, padding_mode)
    return KernelCall(spec_of(shape, x.dtype), **args, count_padding=count_padding)


@primitive(example={"args": {"window": [2]}, "tensors": [[[[0], [0], [0]]], [[[2], [4]]]]})
def window_mean_bp(
    x: ShapeOnly[Floats],
    gradient: Floats,
    window: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    padding_mode: PaddingMode = "explicit",
    count_padding: Flag = False,
) -> KernelCall:
    """Gradient of WindowMean."""
    shape, args = _pooled(x, window, strides, dilations, padding, padding_mode)
    match_shape("gradient", gradient, shape, "the means")
    return KernelCall(x.spec, **args, count_padding=count_padding)


window_mean.defvjp(lambda g, out, x, **attrs: window_mean_bp(x, g, **attrs))


@window_mean_bp.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value, **attrs: Any) -> Grads:
    return [0, window_mean(g, **attrs)]


def _pooled(x: Value, window: tuple[int, ...], *args: Any) -> tuple[Shape, dict[str, Any]]:
    """The result's shape, and the other arguments of its `KernelCall`."""
    sizes, slides = spatial(x), slides_over(x, window, *args)
    counts = window_counts(slides, sizes)
    shape = (x.shape[0], *counts, x.shape[-1])
    # Each axis is reduced in turn, so the work follows the window's longest side, not its volume.
    taps = max(min(k, n or 0) for k, n in zip(window, sizes, strict=True))
    extent = spec_of(shape, x.dtype).size * taps // _TERMS_PER_ELEMENT
    return shape, {"extent": extent, "window": window, "counts": counts} | kernel_args(
        slides, sizes
    )
