"""Limits on a tensor's values, or on its norm."""

from collections.abc import Sequence

import numpy as np

from opwire.autodiff.masked import MaskedGradient, within
from opwire.composites.numbers import as_element
from opwire.ir import Spec, Value, composite, elementwise
from opwire.ir.params import Axes, Dynamic, Floats, Numbers, Scalar
from opwire.ir.rules import check_ascending, check_not_negative
from opwire.ir.signature import check_count
from opwire.primitives.arithmetic import clamp
from opwire.primitives.axes import reduced_count
from opwire.primitives.comparison import where
from opwire.primitives.joining import stack
from opwire.primitives.norm import norm2, scaled_norm
from opwire.primitives.scaling import product
from opwire.primitives.shape import stop_gradient

_BOUNDS = {"args": {"clip_value_min": -1, "clip_value_max": 1}, "tensors": [[-2, 0.5, 3]]}
_LIMIT = {"args": {"clip_value": 1}, "tensors": [[3, 4]]}


@elementwise(name="clipbyvalue", widens=False, example=_BOUNDS)
def clip(
    x: Numbers, clip_value_min: Dynamic[Scalar], clip_value_max: Dynamic[Scalar]
) -> Value | Spec:
    """x, held between two bounds."""
    bounds = {"clip_value_min": clip_value_min, "clip_value_max": clip_value_max}
    check_ascending(**bounds)
    known = [as_element(name, n, x.dtype) for name, n in bounds.items() if not isinstance(n, Value)]
    return clamp(x, *known) if len(known) == 2 else x.spec


@clip.defvjp
def _(g: Value, out: Value, x: Value, **bounds: object) -> MaskedGradient:
    return within(out == x, g).unless_nan(x)


clip_straight_through = elementwise(
    clip.function,
    name="clip_straight_through",
    doc="ClipByValue, with the gradient of x itself: for values that only rounding put outside.",
    widens=False,
    example=_BOUNDS,
)
clip_straight_through.defvjp(lambda g, out, x, **bounds: g)


@composite(name="clipbynorm", example=_LIMIT)
def clip_by_norm(x: Floats, clip_value: Scalar, *, axis: Axes = ()) -> list[Value]:
    """x, scaled down wherever its Euclidean norm along the axes is over clip_value."""
    norm, scale = scaled_norm.outputs(x, axis=axis, keep_dims=True)
    return _shrunk([x], norm, scale, "clip_value", clip_value)


@composite(name="clipbyavgnorm", example=_LIMIT)
def clip_by_average_norm(x: Floats, clip_value: Scalar, *, axis: Axes = ()) -> list[Value]:
    """Like ClipByNorm, but each norm is first divided by the number of elements in it."""
    norm, scale = scaled_norm.outputs(x, axis=axis, keep_dims=True)
    return _shrunk([x], norm / reduced_count(x, axis), scale, "clip_value", clip_value)


@composite(example={"args": {"clip_norm": 1}, "tensors": [[3, 4], [12]]})
def clip_by_global_norm(arrays: Sequence[Floats], clip_norm: Scalar) -> list[Value]:
    """The arrays, scaled alike so that their joint norm is at most clip_norm; then that norm.

    The last output is the norm from before the scaling.
    """
    check_count("outputs", len(arrays) + 1)
    norms, scales = map(stack, zip(*map(scaled_norm.outputs, arrays), strict=True))
    scale = stop_gradient(scales.max())
    norm = norm2(product(norms, scales, over=[scale]))
    return [*_shrunk(arrays, norm, scale, "clip_norm", clip_norm), norm * scale]


def _shrunk(
    arrays: Sequence[Value], norm: Value, scale: Value, name: str, limit: float
) -> list[Value]:
    """The arrays, scaled so that their norm, `norm * scale`, is at most the limit."""
    check_not_negative(name, limit)
    if limit > float(np.finfo(norm.dtype).max):  # The norm may be past the dtype's range too.
        limit, scale = limit / 2**64, scale / 2.0**64
    most, one = as_element(name, limit, norm.dtype), np.ones((), norm.dtype)
    is_within = norm <= most / scale
    top, *bottom = (where(is_within, one, part) for part in (most, norm, scale))
    return [product(x, top, over=bottom) for x in arrays]
