"""Maxima and means of windows, one axis at a time. Images are [batch, *spatial, channels].

Results keep the order in memory of the input, whose channels often come first.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.extended import unless_overflowed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Index: TypeAlias = tuple[slice, ...]

_HEADROOM = 2.0**64


class Windows(NamedTuple):
    """Along `axis`, tap t of window i lies at `i * stride + t * dilation - margins[0]`."""

    axis: int
    size: int
    number: int
    taps: int
    stride: int
    dilation: int
    margins: tuple[int, int]

    @property
    def tiles(self) -> bool:
        """Whether the windows cover the image exactly, each element once."""
        is_dense = self.stride == self.taps and self.dilation == 1 and not any(self.margins)
        return is_dense and self.number * self.taps == self.size

    def parts(self) -> Iterator[tuple[Index, Index]]:
        """Pairs of indices into the windows and the image, which together cover every tap.

        Each is one tap of many windows, or if that takes more steps, all the taps of one.
        """
        lead, before = (slice(None),) * self.axis, self.margins[0]
        if self.taps <= self.number:
            for tap in range(self.taps):
                checkpoint()
                start = tap * self.dilation - before
                if inside := self._inside(start, self.stride, self.number):
                    yield (*lead, inside[0]), (*lead, inside[1])
        else:
            for window in range(self.number):
                checkpoint()
                if inside := self._inside(window * self.stride - before, self.dilation, self.taps):
                    yield (*lead, slice(window, window + 1)), (*lead, inside[1])

    def _inside(self, start: int, step: int, count: int) -> tuple[slice, slice] | None:
        """Of `count` evenly spaced places, which lie in the image, and where."""
        first, stop = max(-(start // step), 0), min(-((start - self.size) // step), count)
        places = slice(start + first * step, start + (stop - 1) * step + 1, step)
        return (slice(first, stop), places) if first < stop else None

    def divisors(self, xp: Namespace, count_padding: bool) -> Array:
        """How many taps of each window count."""
        low, high = self.margins if count_padding else (0, 0)
        starts = xp.arange(self.number) * self.stride - self.margins[0]
        first = xp.maximum(-((starts + low) // self.dilation), 0)
        stop = xp.minimum(-((starts - self.size - high) // self.dilation), self.taps)
        return xp.maximum(stop - first, 0).astype(xp.float64)


def by_axis(
    x: Array,
    window: Sequence[int],
    counts: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    margins: Sequence[tuple[int, int]],
) -> list[Windows]:
    """Axes that shrink come first, so that no step's result outgrows both the first and last."""
    axes = range(1, len(x.shape) - 1)
    found = map(Windows, axes, x.shape[1:-1], counts, window, strides, dilations, margins)
    return sorted(found, key=lambda along: along.number > along.size)


def _scratch(per_element: int, x: Array, *_: Array, counts: Sequence[int], **args: Any) -> int:
    return per_element * max(int(x.size), x.shape[0] * math.prod(counts) * int(x.shape[-1]))


def _max_scratch(x: Array, *, indices: bool, **args: Any) -> int:
    return _scratch(3 * x.dtype.itemsize + 36 * indices, x, **args)


_pooling = partial(kernel, cost=16, takes_views=True)


@_pooling("window_max", scratch=_max_scratch)
def window_max(xp: Namespace, x: Array, *, indices: bool, **args: Any) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    shape = (x.shape[0], *args["counts"], x.shape[-1])
    if not (x.size and math.prod(shape)):
        return xp.full(shape, -1, xp.int64) if indices else xp.full(shape, lowest, x.dtype)
    nowhere, narrow = x.size, xp.int32 if x.size < 2**31 else xp.int64
    places = xp.arange(x.size, dtype=narrow).reshape(x.shape) if indices else None
    for along in by_axis(x, **args):
        largest = _filled(xp, x, along.axis, along.number, lowest, x.dtype)
        for windows, taps in along.parts():
            _combine(xp.maximum, xp.max, largest[windows], x[taps], along.axis)
        if places is not None:
            places = _first_places(xp, x, places, largest, along, nowhere)
        x = largest
    return x if places is None else xp.where(places == nowhere, -1, places).astype(xp.int64)


def _first_places(
    xp: Namespace, x: Array, places: Array, largest: Array, along: Windows, nowhere: int
) -> Array:
    """The least of the places at which a window has its maximum, or a NaN."""
    first = _filled(xp, x, along.axis, along.number, nowhere, places.dtype)
    for windows, taps in along.parts():
        # Arithmetic is several times as fast as `where`, whose branches cannot be predicted.
        is_smaller = (x[taps] != largest[windows]) & (x[taps] == x[taps])
        found = xp.maximum(places[taps], is_smaller * places.dtype.type(nowhere))
        _combine(xp.minimum, xp.min, first[windows], found, along.axis)
    return first


@_pooling("window_mean", scratch=partial(_scratch, 48))
def window_mean(xp: Namespace, x: Array, *, count_padding: bool, **args: Any) -> Array:
    if not math.prod(shape := (x.shape[0], *args["counts"], x.shape[-1])):
        return xp.zeros(shape, x.dtype)
    axes, total = by_axis(x, **args), partial(xp.sum, dtype=xp.float64)

    def means(x: Array) -> Array:
        for along in axes:
            sums = _filled(xp, x, along.axis, along.number, 0, xp.float64)
            for windows, taps in along.parts():
                _combine(xp.add, total, sums[windows], x[taps], along.axis)
            x = sums
        x /= _divisors(xp, axes, count_padding)
        return x

    if x.dtype.itemsize < 8:
        return means(x)
    if (plain := unless_overflowed(xp, means, x)) is not None:
        return plain
    plain = means(x)
    return xp.where(xp.isfinite(plain), plain, means(x / _HEADROOM) * _HEADROOM)


@_pooling("window_mean_bp", scratch=partial(_scratch, 32))
def window_mean_bp(
    xp: Namespace, x: Array, gradient: Array, *, count_padding: bool, **args: Any
) -> Array:
    if not (x.size and gradient.size):
        return xp.zeros(x.shape, gradient.dtype)
    axes = by_axis(x, **args)
    if all(along.tiles for along in axes):
        shares = gradient / float(math.prod([along.taps for along in axes]))
        for along in reversed(axes):
            shares = xp.repeat(shares, along.taps, along.axis)
        return shares
    shares = gradient / _divisors(xp, axes, count_padding)
    for along in reversed(axes):
        sums = _filled(xp, shares, along.axis, along.size, 0, xp.float64)
        for windows, taps in along.parts():
            xp.add(sums[taps], shares[windows], out=sums[taps])
        shares = sums
    return shares


def _divisors(xp: Namespace, axes: list[Windows], count_padding: bool) -> Array:
    lines = [
        along.divisors(xp, count_padding).reshape(-1, *[1] * (len(axes) + 1 - along.axis))
        for along in axes
    ]
    return reduce(xp.multiply, lines)


def _filled(xp: Namespace, like: Array, axis: int, size: int, value: float, dtype: Any) -> Array:
    shape = (*like.shape[:axis], size, *like.shape[axis + 1 :])
    return xp.full_like(like, value, dtype, shape=shape)


def _combine(pairwise: Any, along: Any, totals: Array, terms: Array, axis: int) -> None:
    if terms.shape != totals.shape:
        terms = along(terms, axis=axis, keepdims=True)
    pairwise(totals, terms, out=totals)
