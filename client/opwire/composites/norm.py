"""Reductions of absolute values."""

from opwire.core.dtypes import INT64
from opwire.ir import Value, composite
from opwire.ir.params import Axes, DTypeName, Dynamic, Flag, Floats, Numbers
from opwire.primitives.arithmetic import magnitude, maximum
from opwire.primitives.reduction import argmax, argmin, reduce_sum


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
