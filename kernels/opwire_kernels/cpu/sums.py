"""Sums of float32 in float64. NumPy would first widen the terms, a buffer at a time."""

import math
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.simd import LANES, load, splat, store, total
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.table import Array

# So that the cores can share them, a few long sums are cut into parts of about this many terms.
_TERMS = 1 << 17
_MOST_PARTIAL_SUMS = 1 << 13
_COLUMNS = 2048


class Layout(NamedTuple):
    """A shape whose first and third axes are summed."""

    slabs: int
    outer: int
    length: int
    inner: int


def layout_of(shape: tuple[int, ...], axes: Collection[int]) -> Layout | None:
    """None if summed and kept axes take more turns than that, or if nothing is summed."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    runs = groupby(long_axes, key=axes.__contains__)
    sizes = [math.prod([shape[axis] for axis in run]) for _, run in runs]
    if long_axes[-1] in axes:
        sizes.append(1)
    return Layout(*[1] * (4 - len(sizes)), *sizes) if 2 <= len(sizes) <= 4 else None


def wide_sum(x: Array, layout: Layout) -> Array:
    """The result is flat."""
    slabs, outer, length, inner = layout
    columns = min(inner, _COLUMNS)
    parts = max(1, min(slabs * length * columns // _TERMS, _MOST_PARTIAL_SUMS // (outer * inner)))
    rows = -(-length // parts)
    parts = -(-length // rows)
    sums = np.empty(outer * parts * inner)
    tasks, cost = outer * parts * -(-inner // columns), slabs * rows * max(columns, 2)
    sizes = outer * length * inner, length, rows, inner
    spread(_along if inner == 1 else _down, tasks, cost, sizes, readable(x), sums)
    return sums if parts == 1 else np.add.reduce(sums.reshape(outer, parts, inner), 1).ravel()


@compiled
def _along(start: int, stop: int, sizes: tuple[int, ...], x: Array, out: Array) -> None:
    slab, length, terms, _ = sizes
    parts = -(-length // terms)
    for task in range(start, stop):
        line, part = (task, 0) if parts == 1 else divmod(task, parts)
        count = min(terms, length - part * terms)
        whole, sums, rest = count - count % LANES, splat(0.0), 0.0
        first = line * length + part * terms
        while first < len(x):
            for at in range(first, first + whole, LANES):
                sums += load(x, at, LANES)
            for at in range(first + whole, first + count):
                rest += x[at]
            first += slab
        out[task] = total(sums) + rest


@compiled
def _down(start: int, stop: int, sizes: tuple[int, ...], x: Array, out: Array) -> None:
    slab, length, rows, inner = sizes
    parts, strips = -(-length // rows), -(-inner // _COLUMNS)
    at_once = 4 if inner > 4 * LANES else 128  # Few wide rows can be read ahead together.
    for task in range(start, stop):
        partial, strip = (task, 0) if strips == 1 else divmod(task, strips)
        sheet, part = (partial, 0) if parts == 1 else divmod(partial, parts)
        count, is_fresh = min(rows, length - part * rows), True
        first = (sheet * length + part * rows) * inner
        while first < len(x):
            for top in range(0, count, at_once):
                for column in range(strip * _COLUMNS, min((strip + 1) * _COLUMNS, inner), LANES):
                    left, place = inner - column, partial * inner + column
                    sums = splat(0.0) if is_fresh else load(out, place, left)
                    for row in range(top, min(top + at_once, count)):
                        sums += load(x, first + row * inner + column, left)
                    store(out, place, left, sums)
                is_fresh = False
            first += slab
