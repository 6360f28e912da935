"""The standard's reductions, running totals and differences, with NumPy's extra arguments."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opwire.core.dtypes import BOOL, FLOAT64, INT64, is_complex
from opwire.functions.elementwise import hypot, imag, real, subtract
from opwire.functions.operands import reals
from opwire.functions.promotion import converted, dtype_of, promoted
from opwire.ir import Definition, Value
from opwire.primitives import reduction, scan
from opwire.primitives.casting import widened
from opwire.primitives.joining import concat
from opwire.primitives.shape import broadcast_to
from opwire.primitives.statistics import stdev, variance

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum",
    "cumulative_prod", "cumulative_sum", "diff", "max", "mean", "min", "prod", "ptp", "std", "sum",
    "var",
]  # fmt: skip

Axes: TypeAlias = int | tuple[int, ...] | None


def axes_of(x: Value, axis: Axes) -> tuple[int, ...]:
    """The axes, counted from the front. None stands for all of them."""
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def count_along(x: Value, axis: Axes) -> int:
    """How many elements go into each result of a reduction."""
    return math.prod([x.shape[k] or 0 for k in axes_of(x, axis)])


def reduced(op: Definition, x: Value, axis: Axes, keepdims: bool, **attrs: Any) -> Value:
    if axis is None:
        return op(x, keep_dims=bool(keepdims), **attrs)
    if axes := axes_of(x, axis):
        return op(x, axis=axes, keep_dims=bool(keepdims), **attrs)
    return op(x.reshape((*x.shape, 1)), axis=-1, **attrs)  # To an op, no axis means all.


def _terms(x: Value, dtype: Any) -> Value:
    """x in the dtype of its sum or product. By default, integers and bools widen to 64 bits."""
    if dtype is not None:
        return x.astype(dtype_of(dtype))
    return x.astype(np.uint64 if x.dtype.kind == "u" else INT64) if x.dtype.kind in "biu" else x


def sum(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """The sum along the axes. Integers and bools are added in 64 bits, unless `dtype` is given."""
    x = _terms(x, dtype)
    op = reduction.reduce_any if x.dtype == BOOL else reduction.reduce_sum
    return reduced(op, x, axis, keepdims)


def prod(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """The product along the axes. Integers and bools widen to 64 bits, unless `dtype` is given."""
    x = _terms(x, dtype)
    op = reduction.reduce_all if x.dtype == BOOL else reduction.reduce_prod
    return reduced(op, x, axis, keepdims)


def mean(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """The mean along the axes. That of no elements is NaN."""
    result = reduced(reduction.reduce_mean, _samples(x, dtype), axis, keepdims)
    return result if dtype is None else result.astype(dtype_of(dtype))


def _samples(x: Value, dtype: Any) -> Value:
    """64-bit integers stay as they are, since the ops round them only after adding them."""
    x = x if dtype is None else x.astype(dtype_of(dtype))
    return x.astype(FLOAT64) if x.dtype == BOOL else x


def var(
    x: Value,
    /,
    axis: Axes = None,
    dtype: Any = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Value:
    """The variance along the axes. It divides by n - correction, which NumPy calls `ddof`."""
    return _spread(variance, _samples(x, dtype), axis, lost_degrees(correction, ddof), keepdims)


def std(
    x: Value,
    /,
    axis: Axes = None,
    dtype: Any = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Value:
    """The standard deviation along the axes, which is the square root of `var`."""
    return _spread(stdev, _samples(x, dtype), axis, lost_degrees(correction, ddof), keepdims)


def lost_degrees(correction: float, ddof: float) -> float:
    if correction and ddof:
        raise ValueError("expected either correction or ddof, got both")
    return float(correction or ddof)


def _spread(op: Definition, x: Value, axis: Axes, lost: float, keepdims: bool) -> Value:
    if is_complex(x.dtype):
        first, second = (_spread(op, part(x), axis, lost, keepdims) for part in (real, imag))
        return hypot(first, second) if op is stdev else first + second
    count = count_along(x, axis)
    if lost in (0, 1) and count > lost:
        return reduced(op, x, axis, keepdims, bias_corrected=lost == 1)
    factor = count / (count - lost) if count > lost else math.nan
    result = reduced(op, widened(x), axis, keepdims) * factor ** (0.5 if op is stdev else 1)
    return result if x.dtype.kind in "iu" else result.astype(x.dtype)


def _extreme(op: Definition, x: Value, axis: Axes, keepdims: bool) -> Value:
    (x,) = reals(x)
    if not count_along(x, axis):
        name = op.name.removeprefix("reduce_")
        raise ValueError(f"{name}: expected axes that are not empty, got shape {x.shape}")
    return reduced(op, x.astype(np.uint8) if x.dtype == BOOL else x, axis, keepdims)


def max(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The largest value along the axes, or NaN if there is one."""
    return _extreme(reduction.reduce_max, x, axis, keepdims).astype(x.dtype)


def min(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The smallest value along the axes, or NaN if there is one."""
    return _extreme(reduction.reduce_min, x, axis, keepdims).astype(x.dtype)


amax, amin = max, min


def ptp(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The largest value along the axes, less the smallest."""
    return subtract(max(x, axis, keepdims=keepdims), min(x, axis, keepdims=keepdims))


def argmax(x: Value, /, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The index of the first largest value or NaN along an axis, or in the flattened array."""
    return _extreme(reduction.argmax, x, axis, keepdims)


def argmin(x: Value, /, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The index of the first smallest value or NaN along an axis, or in the flattened array."""
    return _extreme(reduction.argmin, x, axis, keepdims)


def all(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Whether every element along the axes is true, or not 0."""
    return reduced(reduction.reduce_all, x, axis, keepdims)


def any(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Whether some element along the axes is true, or not 0."""
    return reduced(reduction.reduce_any, x, axis, keepdims)


def count_nonzero(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """How many elements along the axes are not 0."""
    return sum(x.astype(BOOL), axis, keepdims=keepdims)  # Unlike the op that counts, this fuses.


def cumulative_sum(
    x: Value, /, axis: int | None = None, dtype: Any = None, *, include_initial: bool = False
) -> Value:
    """Running sums along an axis, which a vector need not name. `include_initial` puts 0 first."""
    return _running(scan.cumsum, _terms(x, dtype), axis, 0 if include_initial else None)


def cumulative_prod(
    x: Value, /, axis: int | None = None, dtype: Any = None, *, include_initial: bool = False
) -> Value:
    """Running products along an axis. `include_initial` puts 1 first."""
    return _running(scan.cumprod, _terms(x, dtype), axis, 1 if include_initial else None)


def cumsum(x: Value, /, axis: int | None = None, dtype: Any = None) -> Value:
    """Running sums along an axis, or along the flattened array."""
    return cumulative_sum(x.reshape(-1) if axis is None else x, axis, dtype)


def cumprod(x: Value, /, axis: int | None = None, dtype: Any = None) -> Value:
    """Running products along an axis, or along the flattened array."""
    return cumulative_prod(x.reshape(-1) if axis is None else x, axis, dtype)


def _running(op: Definition, x: Value, axis: int | None, initial: int | None) -> Value:
    if axis is None and x.ndim > 1:
        raise ValueError(f"axis: expected one for an array of shape {x.shape}, got None")
    x = x if x.ndim else x.reshape(1)
    axis = normalize_axis_index(axis or 0, x.ndim)
    totals = op(x.astype(INT64) if x.dtype == BOOL else x, axis=axis).astype(x.dtype)
    if initial is None:
        return totals
    return concat([_edge(converted(initial, x.dtype), x, axis), totals], axis)


def _edge(values: Value, x: Value, axis: int) -> Value:
    """Values to put before or after x along an axis. A scalar fills one slice."""
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return values if values.ndim else broadcast_to(values, shape)


def diff(
    x: Value,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: Value | None = None,
    append: Value | None = None,
) -> Value:
    """The differences between neighbors along an axis, taken n times."""
    if operator.index(n) < 0:
        raise ValueError(f"diff: expected an n that is not negative, got {n}")
    axis = normalize_axis_index(axis, x.ndim)
    parts = promoted(*[part for part in (prepend, x, append) if part is not None])
    if len(parts) > 1:
        x = concat([_edge(part, x, axis) for part in parts], axis)
    leading = (slice(None),) * axis
    for _ in range(n):
        if not x.shape[axis]:
            break
        later, earlier = x[(*leading, slice(1, None))], x[(*leading, slice(-1))]
        x = later ^ earlier if x.dtype == BOOL else later - earlier
    return x
