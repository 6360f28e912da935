"""Reductions that skip NaN, as data with missing values needs. quantiles.py has more."""

import math
from collections.abc import Callable
from typing import Any

from opwire.core.dtypes import FLOAT64, is_inexact, real_dtype
from opwire.functions import statistics
from opwire.functions.arguments import checked
from opwire.functions.elementwise import imag, isnan, real, sqrt
from opwire.functions.promotion import dtype_of, floating, result_type
from opwire.functions.statistics import Axes, count_nonzero, lost_degrees
from opwire.ir import Value
from opwire.primitives.comparison import where

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod",
    "nanstd", "nansum", "nanvar",
]  # fmt: skip


def _filled(x: Value, number: float) -> Value:
    return where(isnan(x), number, x) if is_inexact(x.dtype) else x


def nansum(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """`sum`, in which NaN counts as 0."""
    return statistics.sum(_filled(x, 0), axis, dtype, keepdims=keepdims)


def nanprod(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """`prod`, in which NaN counts as 1."""
    return statistics.prod(_filled(x, 1), axis, dtype, keepdims=keepdims)


def nancumsum(x: Value, /, axis: int | None = None, dtype: Any = None) -> Value:
    """`cumsum`, in which NaN counts as 0."""
    return statistics.cumsum(_filled(x, 0), axis, dtype)


def nancumprod(x: Value, /, axis: int | None = None, dtype: Any = None) -> Value:
    """`cumprod`, in which NaN counts as 1."""
    return statistics.cumprod(_filled(x, 1), axis, dtype)


def nanmean(x: Value, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """The mean of the elements that are not NaN, or NaN if there are none."""
    if not is_inexact(x.dtype):
        return statistics.mean(x, axis, dtype, keepdims=keepdims)
    mean = _mean(_wide(x), ~isnan(x), axis, keepdims)
    return mean.astype(x.dtype if dtype is None else dtype_of(dtype))


def _wide(x: Value) -> Value:
    return x.astype(result_type(x, FLOAT64))


def _mean(x: Value, is_kept: Value, axis: Axes, keepdims: bool, lost: float = 0) -> Value:
    count = count_nonzero(is_kept, axis, keepdims=keepdims).astype(FLOAT64) - lost
    total = statistics.sum(where(is_kept, x, 0), axis, keepdims=keepdims)
    return total / where(count > 0, count, math.nan)


def nanvar(
    x: Value,
    /,
    axis: Axes = None,
    dtype: Any = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Value:
    """`var` of the elements that are not NaN."""
    return _like(x, dtype, _variance(x, axis, keepdims, lost_degrees(correction, ddof)))


def nanstd(
    x: Value,
    /,
    axis: Axes = None,
    dtype: Any = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Value:
    """`std` of the elements that are not NaN."""
    return _like(x, dtype, sqrt(_variance(x, axis, keepdims, lost_degrees(correction, ddof))))


def _variance(x: Value, axis: Axes, keepdims: bool, lost: float) -> Value:
    is_kept, x = ~isnan(x), _wide(x)
    for _ in range(2):  # The second round takes away the first mean's rounding error.
        x = x - _mean(x, is_kept, axis, True)
    squares = real(x) ** 2 + imag(x) ** 2 if x.dtype.kind == "c" else x**2
    return _mean(squares, is_kept, axis, keepdims, lost)


def _like(x: Value, dtype: Any, spread: Value) -> Value:
    return spread.astype(real_dtype(floating(x)[0].dtype if dtype is None else dtype_of(dtype)))


def nanmax(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The largest element that is not NaN, or NaN if there is none."""
    return _extreme(statistics.max, -math.inf, x, axis, keepdims)


def nanmin(x: Value, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The smallest element that is not NaN, or NaN if there is none."""
    return _extreme(statistics.min, math.inf, x, axis, keepdims)


def _extreme(
    pick: Callable[..., Value], far_end: float, x: Value, axis: Axes, keepdims: bool
) -> Value:
    found = pick(_filled(x, far_end), axis, keepdims=keepdims)
    if not is_inexact(x.dtype):
        return found
    return where(statistics.all(isnan(x), axis, keepdims=keepdims), math.nan, found)


def nanargmax(x: Value, /, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """Where `nanmax` first is. A slice that holds only NaN is an error."""
    return _place(nanmax(x, axis, keepdims=True), x, axis, keepdims)


def nanargmin(x: Value, /, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """Where `nanmin` first is. A slice that holds only NaN is an error."""
    return _place(nanmin(x, axis, keepdims=True), x, axis, keepdims)


def _place(found: Value, x: Value, axis: int | None, keepdims: bool) -> Value:
    place = statistics.argmax(x == found, axis, keepdims=keepdims)
    return checked(place, ~isnan(found), "each slice holds a number that is not NaN")
