"""Arrays as sets of values. Distinct values come sorted, and NaN equals nothing."""

import math
from typing import Any, NamedTuple

from opwire.composites.indexing import mask_indices
from opwire.composites.scatter import scatter_upd
from opwire.core.dtypes import BOOL, INT64
from opwire.functions.arguments import flat_or_axis, sizes
from opwire.functions.creation import full, ones, zeros
from opwire.functions.manipulation import moveaxis, ravel
from opwire.functions.promotion import Operand, promoted
from opwire.functions.sorting import lexsort
from opwire.ir import Value, constant
from opwire.primitives.indexing import gather
from opwire.primitives.joining import concat
from opwire.primitives.reduction import reduce_all, reduce_any
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import reshaped
from opwire.primitives.sorting import argsort, searchsorted, sort

__all__ = [
    "array_equal",
    "intersect1d",
    "isin",
    "setdiff1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

_COMPARED_IN_TURN = 16
"""Up to this many values, comparing with each is faster than a binary search."""


class UniqueAllResult(NamedTuple):
    values: Value
    indices: Value
    inverse_indices: Value
    counts: Value


class UniqueCountsResult(NamedTuple):
    values: Value
    counts: Value


class UniqueInverseResult(NamedTuple):
    values: Value
    inverse_indices: Value


def unique_all(x: Value, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, each element's index among them, and counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Value, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Value, /) -> UniqueInverseResult:
    """The distinct values, and each element's index among them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Value, /) -> Value:
    """The distinct values."""
    values: Value = unique(x, equal_nan=False)
    return values


def unique(
    x: Value,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct values, or slices along an axis, with the parts of `unique_all` asked for."""
    items, at = flat_or_axis(x, axis)
    items = moveaxis(items, at, 0)
    count, *row = sizes(items)
    if row:
        rows = items.reshape(count, math.prod(row))
        order = lexsort(rows.T[::-1]) if rows.size else argsort(zeros(count))
        ordered, rows = gather(items, order), gather(rows, order)
        differs = reduce_any(rows[1:] != rows[:-1], axis=1)
    else:
        order = argsort(items)
        ordered = gather(items, order) if return_index or return_inverse else sort(items)
        differs = ordered[1:] != ordered[:-1]
        if equal_nan:
            differs &= ordered[:-1] == ordered[:-1]
    is_first = concat([ones(min(count, 1), BOOL), differs])
    starts = mask_indices(is_first, is_first)
    results = [moveaxis(gather(ordered, starts), 0, at)]
    if return_index:
        results.append(gather(order, starts))
    if return_inverse:
        inverse = scatter_upd(zeros(count, INT64), order, cumsum(is_first.astype(INT64)) - 1)
        results.append(reshaped(inverse, x.shape) if axis is None else inverse)
    if return_counts:
        bounds = concat([starts, full(1, count)])
        results.append(bounds[1:] - bounds[:-1])
    return tuple(results) if len(results) > 1 else results[0]


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Value:
    """Whether each element of x1 is among those of x2."""
    x, among = promoted(x1, x2)
    among = ravel(among)
    if among.size <= _COMPARED_IN_TURN:
        found = zeros(sizes(x), BOOL)
        for value in among:
            found |= x == value
    else:  # Leaving the last one out of the search keeps every place in range.
        among = sort(among)
        found = gather(among, searchsorted(among[:-1], x)) == x
    return ~found if invert else found


def union1d(x1: Value, x2: Value, /) -> Value:
    """The distinct values that are in either array."""
    values: Value = unique(concat([*map(ravel, promoted(x1, x2))]))
    return values


def intersect1d(x1: Value, x2: Value, /) -> Value:
    """The distinct values that are in both arrays."""
    return _distinct_among(*promoted(x1, x2), invert=False)


def setdiff1d(x1: Value, x2: Value, /) -> Value:
    """The distinct values of x1 that are not in x2."""
    return _distinct_among(x1, x2, invert=True)


def _distinct_among(*pair: Value, invert: bool) -> Value:
    ordered = sort(ravel(pair[0]))
    differs = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    is_first = concat([ones(min(ordered.size, 1), BOOL), differs])
    return ordered[is_first & isin(ordered, pair[1], invert=invert)]


def array_equal(x1: Value, x2: Value, /, equal_nan: bool = False) -> Value:
    """Whether two arrays have the same shape and elements."""
    x, y = promoted(x1, x2)
    if x.shape != y.shape:
        return constant(False)
    return reduce_all((x == y) | ((x != x) & (y != y)) if equal_nan else x == y)
