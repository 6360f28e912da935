"""Limits on a tensor's values, or on its norm."""

from collections.abc import Sequence

import numpy as np

from opwire.autodiff.masked import MaskedGradient, within
from opwire.core.dtypes import is_float
from opwire.core.rounding import nearest
from opwire.core.spec import Array, Spec
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Axes, Dynamic, Floats, Numbers, Scalar
from opwire.ir.rules import check_ascending, check_not_negative, check_scalar
from opwire.ir.signature import check_count
from opwire.primitives.arithmetic import maximum, minimum
from opwire.primitives.axes import reduced_count
from opwire.primitives.comparison import where
from opwire.primitives.joining import stack
from opwire.primitives.norm import norm2, scaled_norm
from opwire.primitives.scaling import product
from opwire.primitives.shape import stop_gradient

_BOUNDS = {"args": {"clip_value_min": -1, "clip_value_max": 1}, "tensors": [[-2, 0.5, 3]]}
_LIMIT = {"args": {"clip_value": 1}, "tensors": [[3, 4]]}


@composite(name="clipbyvalue", elementwise=True, widens=False, example=_BOUNDS)
def clip(
    x: Numbers, clip_value_min: Dynamic[Scalar], clip_value_max: Dynamic[Scalar]
) -> Value | Spec:
    """x, held between two bounds."""
    bounds = {"clip_value_min": clip_value_min, "clip_value_max": clip_value_max}
    check_ascending(**bounds)
    known = [_bound(name, n, x) for name, n in bounds.items() if not isinstance(n, Value)]
    return minimum(maximum(x, known[0]), known[1]) if len(known) == 2 else x.spec


@clip.defvjp
def _(g: Value, out: Value, x: Value, **bounds: object) -> MaskedGradient:
    return within(out == x, g).unless_nan(x)


clip_straight_through = composite(
    clip.function,
    name="clip_straight_through",
    doc="ClipByValue, with the gradient of x itself: for values that only rounding put outside.",
    elementwise=True,
    widens=False,
    example=_BOUNDS,
)
clip_straight_through.defvjp(lambda g, out, x, **bounds: g)


def _bound(name: str, number: float, x: Value) -> Array:
    check_scalar(name, number, x.dtype)
    return np.array(nearest(number, x.dtype) if is_float(x.dtype) else int(number), x.dtype)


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
    most, one = _bound(name, limit, norm), np.ones((), norm.dtype)
    is_within = norm <= most / scale
    top, *bottom = (where(is_within, one, part) for part in (most, norm, scale))
    return [product(x, top, over=bottom) for x in arrays]
