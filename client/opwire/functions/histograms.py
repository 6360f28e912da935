"""Counting values by class and by bin."""

from typing import Any, NamedTuple, Self

from opwire.composites import counting
from opwire.core.dtypes import BOOL, FLOAT64, INT64, DType, is_float
from opwire.core.errors import mismatch
from opwire.functions.arguments import as_value, check_integers, checked
from opwire.functions.manipulation import ravel
from opwire.functions.promotion import converted, promoted
from opwire.ir import Value
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.arithmetic import clamp
from opwire.primitives.comparison import where
from opwire.primitives.counting import tally
from opwire.primitives.creation import iota
from opwire.primitives.joining import concat
from opwire.primitives.sorting import searchsorted

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges"]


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
    places, edges = _binned(a, bins, range)
    if weights is not None:
        match_shape("weights", weights, a.shape, "a")
        weights = ravel(weights.astype(INT64) if weights.dtype == BOOL else weights)
    counts = tally(places, weights, size=edges.size - 1)
    if density:
        counts = counts.astype(FLOAT64)
        counts = counts / _widths(edges) / counts.sum()
    return counts, edges


def histogram2d(
    x: Value,
    y: Value,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Value | None = None,
) -> tuple[Value, Value, Value]:
    """The count in each cell, as floats, and the edges for x and y. `bins` may be a pair."""
    check_ndim("x", x, 1, 1)
    match_shape("y", y, x.shape, "x")
    pair = bins if isinstance(bins, list | tuple) and len(bins) == 2 else (bins, bins)
    (rows, x_edges), (columns, y_edges) = [
        _binned(a, own if isinstance(own, int) else as_value(own), ends)
        for a, own, ends in zip((x, y), pair, (None, None) if range is None else range, strict=True)
    ]
    if weights is not None:
        match_shape("weights", weights, x.shape, "x")
        weights = weights.astype(FLOAT64)
    height, width = x_edges.size, y_edges.size  # The last row and column take what is outside.
    cells = tally(rows * width + columns, weights, size=height * width)
    counts = cells.reshape(height, width)[:-1, :-1].astype(FLOAT64)
    if density:
        counts = counts / _widths(x_edges)[:, None] / _widths(y_edges) / counts.sum()
    return counts, x_edges, y_edges


def _binned(a: Value, bins: int | Value, ends: Any) -> tuple[Value, Value]:
    """Each element's bin, which is one past the last if it is outside them, and the edges."""
    edges = histogram_bin_edges(a, bins, ends)
    x, bounds = promoted(ravel(a), edges)
    if isinstance(bins, Value):
        places = searchsorted(bounds[1:-1], x, side="right")
    else:
        places = _EqualBins.over(a, bins, ends).holding(x)
    return where((x >= bounds[0]) & (x <= bounds[-1]), places, edges.size - 1), edges


def _widths(edges: Value) -> Value:
    return (edges[1:] - edges[:-1]).astype(FLOAT64)


def histogram_bin_edges(a: Value, bins: int | Value = 10, range: Any = None) -> Value:
    """The edges of so many equal bins over a range, which by default is that of a."""
    if isinstance(bins, Value):
        if bins.ndim != 1 or bins.size < 2:
            raise mismatch("an int, or a vector of two or more edges", bins.spec).within("bins")
        return checked(bins, bins[:-1] <= bins[1:], "the bins' edges ascend")
    equal = _EqualBins.over(a, bins, range)
    edges = concat([equal.edge(iota(bins)), equal.last.astype(equal.dtype)])
    return checked(edges, edges[:-1] < edges[1:], "the range is finite, and has room for the bins")


class _EqualBins(NamedTuple):
    """The edges are rounded as NumPy's are, so that a value on one falls in the same bin."""

    first: Value
    last: Value
    size: int
    dtype: DType

    @classmethod
    def over(cls, a: Value, size: int, ends: Any) -> Self:
        if not isinstance(size, int) or size < 1:
            raise mismatch("a positive int, or a vector of edges", size).within("bins")
        dtype = a.dtype if is_float(a.dtype) else FLOAT64
        if ends is None and a.size:
            first, last = a.astype(dtype).min(), a.astype(dtype).max()
        else:
            first, last = [converted(end, FLOAT64) for end in ((0, 1) if ends is None else ends)]
        margin = (first == last).astype(first.dtype) / 2
        return cls(first - margin, last + margin, size, dtype)

    @property
    def width(self) -> Value:
        return (self.last - self.first) / self.size

    def edge(self, number: Value) -> Value:
        return (number.astype(self.first.dtype) * self.width + self.first).astype(self.dtype)

    def holding(self, x: Value) -> Value:
        """Each value's bin. Rounding may put the first guess off by one."""
        offsets = x.astype(FLOAT64) - self.first.astype(FLOAT64)
        guess = clamp((offsets / self.width.astype(FLOAT64)).astype(INT64), 0, self.size - 1)
        step = (x >= self.edge(guess + 1)).astype(INT64) - (x < self.edge(guess)).astype(INT64)
        return clamp(guess + step, 0, self.size - 1)
