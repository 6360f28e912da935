"""Counting values by class and by bin."""

from typing import Any

from opwire.composites import counting
from opwire.core.dtypes import BOOL, FLOAT64, INT64, is_float
from opwire.core.errors import mismatch
from opwire.functions.arguments import as_value, check_integers, checked
from opwire.functions.manipulation import ravel
from opwire.functions.promotion import promoted
from opwire.ir import Value
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.counting import tally
from opwire.primitives.creation import iota
from opwire.primitives.joining import concat
from opwire.primitives.sorting import searchsorted

__all__ = ["bincount", "histogram", "histogram_bin_edges"]


def bincount(x: Value, /, weights: Value | None = None, minlength: int = 0) -> Value:
    """How often each integer from 0 occurs, or the sum of its weights."""
    check_ndim("x", x, 1, 1)
    x = x.astype(INT64) if x.dtype == BOOL or not x.size else x
    check_integers("x", x)
    if weights is None:
        return counting.bincount(x, min_length=minlength, dtype=INT64)
    match_shape("weights", weights, x.shape, "x")
    return counting.bincount(x, weights.astype(FLOAT64), min_length=minlength)


def histogram(
    a: Value,
    bins: int | Value = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Value | None = None,
) -> tuple[Value, Value]:
    """The count in each bin, and the bins' edges. Only the last bin includes its right edge."""
    edges = histogram_bin_edges(a, bins, range)
    if weights is not None:
        match_shape("weights", weights, a.shape, "a")
        weights = ravel(weights.astype(INT64) if weights.dtype == BOOL else weights)
    (x, bounds), size = promoted(ravel(a), edges), edges.size - 1
    is_inside = (x >= bounds[0]) & (x <= bounds[-1])
    places = where(is_inside, searchsorted(bounds[1:-1], x, side="right"), size)
    counts = tally(places, weights, size=size)
    if density:
        counts = counts.astype(FLOAT64)
        counts = counts / (edges[1:] - edges[:-1]).astype(FLOAT64) / counts.sum()
    return counts, edges


def histogram_bin_edges(a: Value, bins: int | Value = 10, range: Any = None) -> Value:
    """The edges of so many equal bins over a range, which by default is that of a."""
    if isinstance(bins, Value):
        if bins.ndim != 1 or bins.size < 2:
            raise mismatch("an int, or a vector of two or more edges", bins.spec).within("bins")
        return checked(bins, bins[:-1] <= bins[1:], "the bins' edges ascend")
    if not isinstance(bins, int) or bins < 1:
        raise mismatch("a positive int, or a vector of edges", bins).within("bins")
    dtype = a.dtype if is_float(a.dtype) else FLOAT64
    if range is None and a.size:  # NumPy's own steps, so that a value on an edge gets the same bin.
        first, last = a.astype(dtype).min(), a.astype(dtype).max()
    else:
        first, last = [
            as_value(end).astype(FLOAT64) for end in ((0, 1) if range is None else range)
        ]
    is_valid = isfinite(first) & isfinite(last) & (first <= last)
    first = checked(first, is_valid, "the range is finite, and ascends")
    margin = (first == last).astype(first.dtype)
    first, last = first - margin / 2, last + margin / 2
    inner = iota(bins).astype(first.dtype) * ((last - first) / bins) + first
    return concat([inner, last]).astype(dtype)
