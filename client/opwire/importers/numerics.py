"""Formulas that both importers use, written to lose no precision."""

from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, INT64, DType, is_float, is_half
from opwire.core.spec import Array
from opwire.functions import einsum as summation
from opwire.graph.variable import Variable
from opwire.importers.shapes import on_values
from opwire.ir import Value
from opwire.primitives.axes import reduced_count


def widened(x: Variable) -> Variable:
    """A half type as float32, so that a formula of several steps is rounded only at its end."""
    return x.astype(FLOAT32) if is_half(x.dtype) else x


@on_values
def einsum(*operands: Value, equation: str) -> Value:
    return summation.einsum(equation, *operands)


def wrapped(number: int, dtype: DType) -> Array:
    """An integer of any size in an integer dtype, wrapping around if it does not fit."""
    return np.array(number % 2**64, np.uint64).astype(dtype)


def count_reduced(x: Variable, axes: tuple[int, ...] | Variable) -> Variable:
    """How many elements a reduction over the axes combines, as a scalar of x's dtype."""
    return x.graph.lift(reduced_count(x.ir, axes.ir if isinstance(axes, Variable) else axes))


def normalized(
    x: Variable,
    mean: Variable,
    variance: Variable,
    gain: Variable,
    offset: Variable,
    epsilon: float,
) -> Variable:
    """(x - mean) / sqrt(variance + epsilon) * gain + offset."""
    deviation = ops.Sqrt(widened(variance) + epsilon).result
    return ops.AffineMap(widened(x), mean, gain, deviation, offset).result.astype(x.dtype)


def standardized(
    x: Variable, axes: list[int], gain: Variable, offset: Variable | None, epsilon: float
) -> Variable:
    """Like `normalized`, with x's own mean and variance along the axes."""
    y = ops.Standardize(widened(x), axis=axes, epsilon=epsilon).result * gain
    return (y if offset is None else y + offset).astype(x.dtype)


def mean(x: Variable, *, axis: Any, keep_dims: bool = False) -> Variable:
    """The mean in x's dtype. For integers it is the exact mean, truncated towards zero."""
    if is_float(x.dtype):
        return x.mean(axis, keep_dims=keep_dims)
    wide = x if x.dtype.itemsize == 8 else x.astype(INT64)
    total = partial(ops.Sum, axis=axis, keep_dims=keep_dims)
    count = ops.Maximum(count_reduced(wide, total(wide).axis), 1).result
    if x.dtype.itemsize < 8:
        return ops.DivOp(total(wide).result, count).result.astype(x.dtype)
    # The sum of the elements could wrap, so each is divided first.
    remainders = total(x % count).result
    floor = total(x // count).result + remainders // count
    return floor + ((floor < 0) & (remainders % count != 0))
