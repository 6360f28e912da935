"""Segment products from one pass over the rows, which is how memory is read fastest.

Each strip of rows has partial products of its own, and those are then multiplied in order.
"""

import math
from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.simd import AHEAD, LANES, any_lane, load, prefetch, splat, store, vectors
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_ROWS_AHEAD = 8
_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)


def multiply(values: Array, ids: Array, width: int, one: Any, out: Array, strips: int) -> bool:
    """False if an id is out of range, which leaves `out` unfinished."""
    partials, failed = empty((strips, len(out)), type(one)), np.zeros(1, bool)
    spread(_scatter, strips, 2 * len(values) // strips, values, ids, width, one, partials, failed)
    if failed[0]:
        return False
    if strips > 1 and out.dtype.kind == "f":
        # No float32 result is so small that a partial product's underflow could matter to it.
        harmless = 1.0 if out.itemsize == 8 else 1e250
        spread(_combine, len(out), strips, partials, harmless, out, failed)
        return multiply(values, ids, width, one, out, 1) if failed[0] else True
    np.copyto(out, partials[0] if strips == 1 else partials.prod(axis=0), "unsafe")
    return True


@compiled
def _scatter(
    start: int,
    stop: int,
    values: Array,
    ids: Array,
    width: int,
    one: Any,
    partials: Array,
    failed: Array,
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
                    failed[0] = True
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
    start: int, stop: int, partials: Array, harmless: float, out: Array, failed: Array
) -> None:
    """Fail where a strip left float64's range and a single pass might not have."""
    for at in vectors(start, stop):
        count = len(out) - at
        product = load(partials[0], at, count)
        for strip in range(1, len(partials)):
            partial = load(partials[strip], at, count)
            vanished = (abs(partial) < _SMALLEST_NORMAL) & (abs(product) > harmless)
            if any_lane(vanished | ~(abs(partial) < math.inf)):
                failed[0] = True
            product *= partial
        store(out, at, count, product)
