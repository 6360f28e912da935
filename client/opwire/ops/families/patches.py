"""ND4J's ops that take the windows of an image apart, or put them together."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from opwire.composites.patches import dilated, unfold, unfold_bp
from opwire.composites.sizes import known, shape_from
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Count, Flag, Floats, Int, Ints, Scalar, Values
from opwire.ir.rules import check_ndim
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare, gradient_op
from opwire.ops.families.window_config import Config, configured, declare_configured
from opwire.primitives.shape import axis_size, broadcast_to, permuted
from opwire.primitives.windows import channels_first, slides_of

_ROW, _COLUMNS = [[[[1, 2, 3]]]], [[[[[[1, 2]], [[2, 3]]]]]]
_PIXELS, _WINDOW = [[[[1], [2], [3]]]], {"k_h": 1, "k_w": 2}


def _im2col(x: Values, config: Config, *, zero_pad_val: Scalar = 0) -> Value:
    args: dict[str, Any] = config.args | {"padding_mode": "explicit"}
    if config.args["padding_mode"] == "same":
        slides = slides_of(config.window, **args)
        args["padding"] = [(s.before, s.span - 1 - s.before) for s in slides]
    windows = unfold(config.inward(x), config.window, pad_value=zero_pad_val, **args)
    return permuted(windows, [0, 5, 3, 4, 1, 2])


im2col = configured(
    "im2col",
    _im2col,
    "hw",
    """The windows of x, as [batch, channels, window's height, its width, rows, columns].

They lie as in Conv2D, except that `p` zeros go before each axis in the same mode too.""",
    {"args": _WINDOW, "tensors": [_ROW]},
    widens=False,
)
im2col_bp = gradient_op(
    im2col,
    "x gradient",
    "Gradient of Im2col.",
    example={"args": _WINDOW, "tensors": [_ROW, _COLUMNS]},
)


@composite(example={"args": {"img_height": 1, "img_width": 3}, "tensors": [_COLUMNS]})
def col2im(
    x: Floats,
    img_height: Count,
    img_width: Count,
    *,
    s_h: Int = 1,
    s_w: Int = 1,
    p_h: Int = 0,
    p_w: Int = 0,
    d_h: Int = 1,
    d_w: Int = 1,
    is_same_mode: Flag = False,
) -> Value:
    """Windows, laid out as Im2col gives them, added up at their places in an image.

    `p` zeros went before each axis, and `is_same_mode` has no effect.
    """
    check_ndim("x", x, 6, 6)
    columns, sizes = known("x", x.shape[2:]), (img_height, img_width)
    steps: Any = {"strides": (s_h, s_w), "dilations": (d_h, d_w)}
    slides = slides_of(columns[:2], padding=(p_h, 0, p_w, 0), padding_mode="explicit", **steps)
    padding = [
        (slide.before, (count - 1) * slide.stride + slide.span - slide.before - size)
        for slide, count, size in zip(slides, columns[2:], sizes, strict=True)
    ]
    like = broadcast_to(np.zeros((), x.dtype), shape_from(axis_size(x, 0), *sizes, axis_size(x, 1)))
    windows = permuted(x, [0, 4, 5, 2, 3, 1])
    return channels_first(unfold_bp(like, windows, columns[:2], padding=padding, **steps))


@composite(widens=False, example={"args": _WINDOW, "tensors": [_PIXELS]})
def extract_image_patches(
    x: Values,
    k_h: Int,
    k_w: Int,
    *,
    s_h: Int = 1,
    s_w: Int = 1,
    r_h: Int = 1,
    r_w: Int = 1,
    same_mode: Flag = False,
) -> Value:
    """The windows of x, each flattened into the last axis.

    x is [batch, height, width, channels]. The windows lie as in Conv2D, with `r` as the dilation.
    """
    check_ndim("x", x, 4, 4)
    mode = "same" if same_mode else "explicit"
    windows = unfold(x, (k_h, k_w), strides=(s_h, s_w), dilations=(r_h, r_w), padding_mode=mode)
    leading = [axis_size(windows, axis) for axis in range(3)]
    return windows.reshape(shape_from(*leading, k_h * k_w * axis_size(x, 3)))


@composite(example={"tensors": [_PIXELS, [[[0], [10]]]]})
def dilation2d(
    x: Floats,
    weights: Floats,
    *,
    is_same_mode: Flag = False,
    rates: Ints = (1, 1, 1, 1),
    strides: Ints = (1, 1, 1, 1),
) -> Value:
    """The maximum of each window plus the weights, which are [height, width, channels].

    x is [batch, height, width, channels], and `rates` and `strides` have an entry for each axis.
    """
    check_ndim("x", x, 4, 4)
    for name, steps in ("rates", rates), ("strides", strides):
        if len(steps) != 4:
            raise mismatch("4 entries", list(steps)).within(name)
    mode = "same" if is_same_mode else "explicit"
    return dilated(x, weights, strides=strides[1:3], dilations=rates[1:3], padding_mode=mode)


def _read_dilation(convention: Convention, lists: Lists, count: int) -> Fields:
    given = lists.get(I_ARGS, ())
    fields = {"rates": given[1:5], "strides": given[5:9]} if len(given) > 1 else {}
    return fields | convention.read_regular({I_ARGS: given[:1]})


def _steps_as_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    return ("x", "weights", "rates", "strides") if count == 4 else convention.regular_fields(count)


declare_configured("Im2col", im2col, __name__)
declare_configured("Im2colBp", im2col_bp, __name__)
declare("Col2Im", col2im, i_args="s_h s_w p_h p_w img_height img_width d_h d_w is_same_mode")
declare(
    "ExtractImagePatches",
    extract_image_patches,
    tensorflow="ExtractImagePatches",
    i_args="k_h k_w s_h s_w r_h r_w same_mode",
    also_named={"same_mode": "is_same"},
    differs="The same mode pads as TensorFlow's does. ND4J puts at most one zero before an axis.",
)
declare(
    "Dilation2D",
    dilation2d,
    tensorflow="Dilation2D",
    i_args="is_same_mode",
    also_named={"is_same_mode": "is_same_shape"},
    read_lists=_read_dilation,
    tensor_fields=_steps_as_tensors,
)
