"""Medians and quantiles, by NumPy's methods."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opwire.core.dtypes import FLOAT64, INT64
from opwire.core.errors import excerpt
from opwire.functions.arguments import checked
from opwire.functions.elementwise import ceil, clip, floor, isfinite, isnan, round
from opwire.functions.indexing import take_along_axis
from opwire.functions.operands import real_floats, reals
from opwire.functions.promotion import Operand, converted
from opwire.functions.statistics import Axes, axes_of, count_along, count_nonzero
from opwire.ir import Value, constant
from opwire.primitives.comparison import where
from opwire.primitives.shape import broadcast_to, permuted
from opwire.primitives.sorting import sort

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


def _halfway(place: Value) -> Value:
    return (floor(place) + ceil(place)) / 2


def _continuous(alpha: float, beta: float) -> Callable[[Value, Value], Value]:
    """One of Hyndman and Fan's sample quantiles."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


_PICKING: dict[str, Callable[[Value, Value], Value]] = {
    "lower": lambda n, q: floor((n - 1) * q),
    "higher": lambda n, q: ceil((n - 1) * q),
    "nearest": lambda n, q: round((n - 1) * q),
    "inverted_cdf": lambda n, q: ceil(n * q - 1),
    "closest_observation": lambda n, q: round(n * q) - 1,
}
_PLACES = _PICKING | {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: _halfway((n - 1) * q),
    "averaged_inverted_cdf": lambda n, q: _halfway(n * q) - 0.5,
    "interpolated_inverted_cdf": _continuous(0, 1),
    "hazen": _continuous(1 / 2, 1 / 2),
    "weibull": _continuous(0, 0),
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
}
"""By method: where among n sorted values the quantile q lies."""


def quantile(
    x: Value, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Value:
    """The values below which the fractions q of the elements lie. The axes of q come first."""
    return _quantile(x, _fractions(q, 1), axis, method, keepdims, skips_nan=False)


def nanquantile(
    x: Value, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Value:
    """`quantile` of the elements that are not NaN."""
    return _quantile(x, _fractions(q, 1), axis, method, keepdims, skips_nan=True)


def percentile(
    x: Value, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Value:
    """`quantile`, with q in percent."""
    return _quantile(x, _fractions(q, 100), axis, method, keepdims, skips_nan=False)


def nanpercentile(
    x: Value, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Value:
    """`percentile` of the elements that are not NaN."""
    return _quantile(x, _fractions(q, 100), axis, method, keepdims, skips_nan=True)


def median(x: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """The middle value along the axes, or the mean of the middle two."""
    return quantile(x, 0.5, axis, keepdims=keepdims)


def nanmedian(x: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """`median` of the elements that are not NaN."""
    return nanquantile(x, 0.5, axis, keepdims=keepdims)


def _fractions(q: Any, whole: int) -> Value:
    if not isinstance(q, Value):
        if not 0 <= q <= whole:
            raise ValueError(f"q: expected a number from 0 to {whole}, got {q}")
        return constant(q / whole, FLOAT64)
    q = converted(q, FLOAT64)
    return checked(q / whole, (q >= 0) & (q <= whole), f"q is from 0 to {whole}")


def _quantile(
    x: Value, q: Value, axis: Axes, method: str, keepdims: bool, skips_nan: bool
) -> Value:
    if method not in _PLACES:
        raise ValueError(f"method: expected one of {', '.join(_PLACES)}, got {excerpt(method)}")
    axes, width = axes_of(x, axis), count_along(x, axis)
    (x,) = reals(x) if method in _PICKING and width else real_floats(x)
    kept = [k for k in range(x.ndim) if k not in axes]
    outer = [x.shape[k] or 0 for k in kept]
    shape = (
        *q.shape,
        *([1 if k in axes else n for k, n in enumerate(x.shape)] if keepdims else outer),
    )
    if not width:
        return broadcast_to(converted(math.nan, x.dtype), shape)

    rows = sort(permuted(x, [*kept, *axes]).reshape((math.prod(outer), width)))
    count = constant(np.full((1, 1), width), FLOAT64)
    if skips_nan:
        count = count_nonzero(~isnan(rows), 1, keepdims=True).astype(FLOAT64)
    place = _PLACES[method](count, q.reshape((1, q.size)))
    place = clip(clip(place, None, count - 1), 0)
    found = take_along_axis(rows, floor(place).astype(INT64), 1)
    if method not in _PICKING:
        # The next value is read even at a whole place, since the gradient in q needs it.
        above = clip(clip(floor(place) + 1, None, count - 1), 0).astype(INT64)
        found = _between(found, take_along_axis(rows, above, 1), place - floor(place))
    if not skips_nan and x.dtype.kind in "fV":
        found = where(isnan(rows[:, -1:]), math.nan, found)
    return found.T.reshape(shape)


def _between(low: Value, high: Value, weight: Value) -> Value:
    """It works from the nearer end, which is exact there, unless the gap is out of range."""
    a, b = low.astype(FLOAT64), high.astype(FLOAT64)
    gap = b - a
    near = where(weight < 0.5, a + gap * weight, b - gap * (1 - weight))
    far = where(weight == 0, a, a * (1 - weight) + b * weight)
    return where(isfinite(gap), near, far).astype(low.dtype)
