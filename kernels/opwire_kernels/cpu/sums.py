"""Sums in float64 of float32 values or of products, without the temporary that NumPy would make."""

import math
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.simd import LANES, Vector, load, splat, store, total
from opwire_kernels.cpu.views import readable
from opwire_kernels.table import Array

# So that the cores can share them, a few long sums are cut into parts of about this many terms.
_TERMS = 1 << 17
_MAX_PARTIAL_SUMS = 1 << 13
_COLUMNS = 2048
_RUN = 64 * LANES
"""Terms are summed in runs of this length and the runs then added, which limits rounding error."""


class Layout(NamedTuple):
    """A shape whose first and third axes are summed."""

    slabs: int
    outer: int
    length: int
    inner: int


def layout_of(shape: tuple[int, ...], axes: Collection[int]) -> Layout | None:
    """None if nothing is summed, or if summed and kept axes alternate too often for a `Layout`."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    runs = groupby(long_axes, key=axes.__contains__)
    sizes = [math.prod([shape[axis] for axis in run]) for _, run in runs]
    if long_axes[-1] in axes:
        sizes.append(1)
    return Layout(*[1] * (4 - len(sizes)), *sizes) if 2 <= len(sizes) <= 4 else None


def wide_sum(x: Array, layout: Layout) -> Array:
    """The sums of a float32 array, as a flat float64 array."""
    flat = readable(x)
    return _sums(flat, flat[:0], layout)[0]


def wide_sum_of_products(x: Array, y: Array, layout: Layout) -> Array | None:
    """The sums of x * y, of one shape, or None if a product or sum left float64's range."""
    sums, is_in_range = _sums(readable(x), readable(y), layout)
    return sums if is_in_range and (x.itemsize < 8 or np.isfinite(sums).all()) else None


def _sums(x: Array, y: Array, layout: Layout) -> tuple[Array, bool]:
    """The sums, and whether they stayed in range, as sums of float32 always do."""
    slabs, outer, length, inner = layout
    columns = min(inner, _COLUMNS)
    parts = max(1, min(slabs * length * columns // _TERMS, _MAX_PARTIAL_SUMS // (outer * inner)))
    rows = -(-length // parts)
    parts = -(-length // rows)
    sums = np.empty(outer * parts * inner)
    tasks, cost = outer * parts * -(-inner // columns), slabs * rows * max(columns, 2)
    sizes = outer * length * inner, length, rows, inner
    is_in_range = spread_in_range(
        _sum_rows if inner == 1 else _sum_columns, tasks, cost, sizes, x, y, sums
    )
    if parts > 1:
        sums = np.add.reduce(sums.reshape(outer, parts, inner), 1).ravel()
    return sums, is_in_range


@inlined
def _terms(x: Array, y: Array, at: int, count: int) -> Vector:
    """An empty y stands for ones."""
    return load(x, at, count) * load(y, at, count) if len(y) else load(x, at, count)


@compiled
def _sum_rows(
    start: int, stop: int, sizes: tuple[int, ...], x: Array, y: Array, out: Array
) -> None:
    """For a layout whose last axis has size 1, so that the terms of a sum are adjacent."""
    slab, length, terms, _ = sizes
    parts = -(-length // terms)
    for task in range(start, stop):
        line, part = (task, 0) if parts == 1 else divmod(task, parts)
        count = min(terms, length - part * terms)
        whole, sums, rest = count - count % LANES, splat(0.0), 0.0
        first = line * length + part * terms
        while first < len(x):
            for run in range(first, first + whole, _RUN):
                some = splat(0.0)
                for at in range(run, min(run + _RUN, first + whole), LANES):
                    some += _terms(x, y, at, LANES)
                sums += some
            for at in range(first + whole, first + count):
                rest += np.float64(x[at]) * y[at] if len(y) else np.float64(x[at])
            first += slab
        out[task] = total(sums) + rest


@compiled
def _sum_columns(
    start: int, stop: int, sizes: tuple[int, ...], x: Array, y: Array, out: Array
) -> None:
    """For other layouts. Each lane holds the sum of one column."""
    slab, length, rows, inner = sizes
    parts, strips = -(-length // rows), -(-inner // _COLUMNS)
    at_once = 4 if inner > 4 * LANES else 128  # The CPU can prefetch only a few wide rows.
    for task in range(start, stop):
        partial, strip = (task, 0) if strips == 1 else divmod(task, strips)
        sheet, part = (partial, 0) if parts == 1 else divmod(partial, parts)
        count, is_first = min(rows, length - part * rows), True
        first = (sheet * length + part * rows) * inner
        while first < len(x):
            for top in range(0, count, at_once):
                for column in range(strip * _COLUMNS, min((strip + 1) * _COLUMNS, inner), LANES):
                    left, place = inner - column, partial * inner + column
                    sums = splat(0.0) if is_first else load(out, place, left)
                    for row in range(top, min(top + at_once, count)):
                        sums += _terms(x, y, first + row * inner + column, left)
                    store(out, place, left, sums)
                is_first = False
            first += slab
