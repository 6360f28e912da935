"""Arithmetic that both importers' rules need, where the plain formula would lose digits."""

from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, INT64, DType, is_float
from opwire.core.spec import Array
from opwire.graph.variable import Variable
from opwire.primitives.axes import reduced_count
from opwire.primitives.scaling import affine


def is_half(dtype: DType) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def widened(x: Variable) -> Variable:
    """For a formula of several steps, so that half types are rounded only at its end."""
    return x.astype(FLOAT32) if is_half(x.dtype) else x


def wrapped(number: int, dtype: DType) -> Array:
    """Any integer, as arithmetic in an integer dtype takes it."""
    return np.array(number % 2**64, np.uint64).astype(dtype)


def normalized(
    x: Variable,
    mean: Variable,
    variance: Variable,
    gain: Variable,
    offset: Variable,
    epsilon: float,
) -> Variable:
    deviation = ops.Sqrt(widened(variance) + epsilon).result
    y = affine(widened(x), origin=mean, gain=gain, divisor=deviation, offset=offset)
    return y.astype(x.dtype)


def standardized(
    x: Variable, axes: list[int], gain: Variable, offset: Variable | None, epsilon: float
) -> Variable:
    """`normalized`, by x's own mean and variance along the axes."""
    y = ops.Standardize(widened(x), axis=axes, epsilon=epsilon).result * gain
    return (y if offset is None else y + offset).astype(x.dtype)


def mean(x: Variable, *, axis: Any, keep_dims: bool = False) -> Variable:
    """Of integers it is exact, and truncated towards zero."""
    if is_float(x.dtype):
        return x.mean(axis, keep_dims=keep_dims)
    wide = x if x.dtype.itemsize == 8 else x.astype(INT64)
    total = partial(ops.Sum, axis=axis, keep_dims=keep_dims)
    count = ops.Maximum(reduced_count(wide, total(wide).axis), 1).result
    if x.dtype.itemsize < 8:
        return ops.DivOp(total(wide).result, count).result.astype(x.dtype)
    # The sum of the elements could wrap, so each is divided first.
    rests = total(x % count).result
    floor = total(x // count).result + rests // count
    return floor + ((floor < 0) & (rests % count != 0))
