"""Reductions of absolute values."""

import math
from typing import Any

from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Axes, DTypeName, Dynamic, Flag, Floats, Numbers, Scalar
from opwire.primitives.arithmetic import magnitude, maximum, sign
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.reduction import argmax, argmin, reduce_sum, with_axes_kept
from opwire.primitives.shape import stop_gradient


@composite(name="reduce_norm1")
def norm1(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The sum of the absolute values along the axes."""
    return abs(x).sum(axis, keep_dims=keep_dims)


@composite(name="reduce_norm_max")
def norm_max(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The largest absolute value along the axes, which is 0 if they are empty."""
    return maximum(abs(x).max(axis, keep_dims=keep_dims), 0)


@composite(name="amean")
def abs_mean(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The mean of the absolute values along the axes."""
    return abs(x).mean(axis, keep_dims=keep_dims)


@composite(name="asum")
def abs_sum(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The sum of the absolute values along the axes, in the dtype of x."""
    return reduce_sum(abs(x), keep_dims=keep_dims, axis=axis)


@composite(name="amin")
def abs_min(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The smallest absolute value along the axes, in the dtype of x."""
    return magnitude(x).min(axis, keep_dims=keep_dims).astype(x.dtype)


@composite(name="argamax")
def abs_argmax(
    x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = (), dtype: DTypeName = INT64
) -> Value:
    """Where the first largest absolute value is, counted in row-major order over the axes."""
    return argmax(magnitude(x), keep_dims=keep_dims, axis=axis, dtype=dtype)


@composite(name="argamin")
def abs_argmin(
    x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = (), dtype: DTypeName = INT64
) -> Value:
    """Where the first smallest absolute value is, counted in row-major order over the axes."""
    return argmin(magnitude(x), keep_dims=keep_dims, axis=axis, dtype=dtype)


@composite(name="reduce_norm_p", example={"args": {"p": 3, "axis": [1]}, "tensors": [[[3, 4, 5]]]})
def p_norm(x: Floats, p: Scalar, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The sum of |x|^p, to the power 1 / p. Its gradient is 0 wherever x is."""
    if not 0 < p < math.inf:
        raise mismatch("a positive power", p).within("p")
    scale = _scale(x, axis)
    total = (abs(x / scale) ** float(p)).sum(axis, keep_dims=keep_dims)
    return total ** (1 / p) * scale.max(axis, keep_dims=keep_dims)


@p_norm.defvjp
def _(g: Value, out: Value, x: Value, *, p: float, axis: Dynamic[Axes], **attrs: Any) -> Value:
    """The slopes do not depend on the scale, and are right even where the norm is out of range."""
    scaled = x / stop_gradient(_scale(x, axis))
    norms = p_norm(scaled, p, keep_dims=True, axis=axis)
    ratios = scaled / where(norms == 0, 1, norms)
    slopes = ratios if p == 2 else where(x == 0, 0, sign(x) * abs(ratios) ** (p - 1.0))
    return with_axes_kept(g, x, axis) * slopes


def _scale(x: Value, axis: Dynamic[Axes]) -> Value:
    largest = abs(x).max(axis, keep_dims=True)
    return where((largest > 0) & isfinite(largest), largest, 1)
