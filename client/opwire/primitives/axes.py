"""What the ops that work along axes share. No axis means all of them."""

import math
from typing import Any

from opwire.core.dtypes import FLOAT64, DType, is_float
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Shape, Value, by_name, constant, spec_of
from opwire.ir.params import Axes, Dynamic
from opwire.ir.rules import check_axes, length
from opwire.primitives.shape import shape_of

_gather, _prod = by_name("gather"), by_name("reduce_prod")


def reduced_axes(axes: Dynamic[Axes], shape: Shape) -> tuple[int, ...] | None:
    """The axes, sorted and counted from the front, or None while their values are unknown."""
    if not length(axes):
        return tuple(range(len(shape)))
    check_axes(axes, shape)
    return tuple(sorted(axis % len(shape) for axis in axes)) if isinstance(axes, tuple) else None


def reduced_shape(shape: Shape, axes: Dynamic[Axes], keep_dims: bool) -> Shape:
    chosen = reduced_axes(axes, shape)
    if chosen is None:
        if length(axes) > len(shape):
            raise mismatch(f"at most {len(shape)} axes", axes).within("axis")
        return (None,) * (len(shape) - (0 if keep_dims else length(axes)))
    if keep_dims:
        return tuple([1 if axis in chosen else n for axis, n in enumerate(shape)])
    return tuple([n for axis, n in enumerate(shape) if axis not in chosen])


def reduction_call(
    shape: Shape, dtype: DType, axes: Dynamic[Axes], keep_dims: bool, outputs: int = 1, **attrs: Any
) -> KernelCall:
    """The shape rule of a reduction over terms of this shape. Its kernel gets normalized axes."""
    specs = [spec_of(reduced_shape(shape, axes, keep_dims), dtype)] * outputs
    extent, axis = spec_of(shape, dtype).size, reduced_axes(axes, shape)
    return KernelCall(specs, extent=extent, axis=axis, keep_dims=keep_dims, **attrs)


def float_dtype(x: Value) -> DType:
    """The result's dtype, for a float-valued op whose operand may have stayed an integer."""
    return x.dtype if is_float(x.dtype) else FLOAT64


def reduced_count(x: Value, axes: Dynamic[Axes], dtype: DType | None = None) -> Value:
    """How many of x's elements go into each result, as a scalar, by default in its dtype."""
    chosen = reduced_axes(axes, x.shape)
    if chosen is not None and None not in (sizes := [x.shape[axis] for axis in chosen]):
        count = constant(math.prod(n or 0 for n in sizes))
    else:
        places: Any = chosen or axes
        count = _prod(_gather(shape_of(x), places))
    return count.astype(x.dtype if dtype is None else dtype)


def check_not_empty(x: Value, axes: Dynamic[Axes]) -> None:
    """An op that picks an element along the axes needs at least one to pick from."""
    if any(x.shape[axis] == 0 for axis in reduced_axes(axes, x.shape) or ()):
        raise mismatch("axes that are not empty", list(x.shape)).within("x")
