"""Segment products from one pass over the rows, which is how memory is read fastest.

Each strip of rows has partial products of its own, and those are then multiplied in order.
"""

import math
from typing import Any

import numpy as np

from opwire_kernels import float64
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.simd import AHEAD, LANES, any_lane, load, prefetch, splat, store, vectors
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_ROWS_AHEAD = 8


def multiply(values: Array, ids: Array, width: int, one: Any, out: Array, strips: int) -> bool:
    """False if an id is out of range, which leaves `out` unfinished."""
    partials, bad_id = empty((strips, len(out)), type(one)), np.zeros(1, bool)
    spread(_scatter, strips, 2 * len(values) // strips, values, ids, width, one, partials, bad_id)
    if bad_id[0]:
        return False
    if out.dtype.kind != "f":
        partials.prod(axis=0, dtype=out.dtype, out=out)
        return True
    # Times less than this, a partial product that has underflowed is too small to show anyway.
    harmless, out_of_range = 1.0 if out.itemsize == 8 else 1e250, np.zeros(1, bool)
    spread(_combine, len(out), strips, partials, harmless, out, out_of_range)
    return multiply(values, ids, width, one, out, 1) if out_of_range[0] else True


@compiled
def _scatter(
    start: int,
    stop: int,
    values: Array,
    ids: Array,
    width: int,
    one: Any,
    partials: Array,
    bad_id: Array,
) -> None:
    strips, size = partials.shape
    num_segments = size // width
    for strip in range(start, stop):
        products = partials[strip]
        for i in range(0, size, LANES):
            store(products, i, size - i, splat(one))
        for row in range(len(ids) * strip // strips, len(ids) * (strip + 1) // strips):
            segment = ids[np.uintp(row)]
            if np.uintp(segment) >= np.uintp(num_segments):
                if segment >= 0:
                    bad_id[0] = True
            elif width == 1:
                products[np.uintp(segment)] *= values[np.uintp(row)]
            else:
                upcoming = ids[np.uintp(min(row + _ROWS_AHEAD, len(ids) - 1))]
                _multiply_row(products, segment, upcoming, values, row, width)


@inlined
def _multiply_row(
    products: Array, segment: int, upcoming: int, values: Array, row: int, width: int
) -> None:
    to, at, whole = segment * width, row * width, width - width % LANES
    for i in range(0, whole, LANES):
        prefetch(values, at + i + 2 * AHEAD)
        prefetch(products, upcoming * width + i)
        store(products, to + i, LANES, load(products, to + i, LANES) * load(values, at + i, LANES))
    for i in range(whole, width):
        products[np.uintp(to + i)] *= values[np.uintp(at + i)]


@compiled
def _combine(
    start: int, stop: int, partials: Array, harmless: float, out: Array, out_of_range: Array
) -> None:
    """Also notes if a strip ended outside float64's range, where a single pass might not have."""
    for at in vectors(start, stop):
        count = len(out) - at
        product = load(partials[0], at, count)
        for strip in range(1, len(partials)):
            partial = load(partials[strip], at, count)
            vanished = (abs(partial) < float64.SMALLEST_NORMAL) & (abs(product) > harmless)
            if any_lane(vanished | ~(abs(partial) < math.inf)):
                out_of_range[0] = True
            product *= partial
        store(out, at, count, product)
