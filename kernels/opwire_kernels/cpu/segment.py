"""A segment's rows are multiplied in their own order, whatever the number of cores."""

from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled, prefetch
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable, wrapping
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_TILE = 512
# Narrower rows are multiplied straight into their segments, as grouping them would cost more.
_WIDE = 16
_ROWS_AHEAD = 8
_CACHE_LINE = 64


@kernel("unsorted_segment_prod", scratch=24)
def unsorted_segment_prod(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    ids = readable(checked_segment_ids(xp, segment_ids, num_segments))
    shape = (num_segments, *data.shape[segment_ids.ndim :])
    width = data.size // ids.size
    values = wrapping(readable(data))
    one = 1.0 if data.dtype.kind == "f" else np.uint64(1)
    if width < _WIDE or not num_segments:
        products = np.full(shape, one)
        _scatter(values, ids, width, products.ravel())
        return products
    out = empty(shape, data.dtype)
    tiles = num_segments * -(-width // _TILE)
    groups = _group(ids, num_segments)
    cost = (data.size + out.size) // tiles
    spread(_multiply_groups, tiles, cost, values, *groups, width, one, wrapping(out.ravel()))
    return out


@kernel("unsorted_segment_prod_bp", scratch=40)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    ids = readable(checked_segment_ids(xp, segment_ids, num_segments))
    out = empty(data.shape, np.float64)
    _products_of_others(readable(data), ids, readable(gradient), out.ravel())
    return out


@compiled
def _scatter(values: Array, ids: Array, width: int, products: Array) -> None:
    if width == 1:
        for row in range(len(ids)):
            if ids[row] >= 0:
                products[ids[row]] *= values[row]
        return
    for row in range(len(ids)):
        if ids[row] >= 0:
            for i in range(width):
                products[np.uintp(ids[row] * width + i)] *= values[np.uintp(row * width + i)]


@compiled
def _group(ids: Array, num_segments: int) -> tuple[Array, Array]:
    """A counting sort: segment s has the rows `rows[bounds[s] : bounds[s + 1]]`."""
    bounds = np.zeros(num_segments + 2, np.intp)
    for segment in ids:
        if segment >= 0:
            bounds[np.uintp(segment + 2)] += 1
    for segment in range(2, len(bounds)):
        bounds[segment] += bounds[segment - 1]
    rows = np.empty(bounds[-1], np.intp)
    for row in range(len(ids)):
        if ids[row] >= 0:
            cursor = np.uintp(ids[row] + 1)
            rows[np.uintp(bounds[cursor])] = row
            bounds[cursor] += 1
    return rows, bounds


@compiled
def _multiply_groups(
    start: int,
    stop: int,
    values: Array,
    rows: Array,
    bounds: Array,
    width: int,
    one: Any,
    out: Array,
) -> None:
    products = np.full(min(width, _TILE), one)
    for tile in range(start, stop):
        segment, column = divmod(tile, -(-width // _TILE))
        column *= _TILE
        count = min(_TILE, width - column)
        products[:] = one
        for k in range(bounds[segment], bounds[segment + 1]):
            # The rows are scattered, so the hardware cannot guess the next ones.
            ahead = rows[min(k + _ROWS_AHEAD, len(rows) - 1)] * width + column
            for i in range(0, count, _CACHE_LINE // values.itemsize):
                prefetch(values, ahead + i)
            at = rows[k] * width + column
            for i in range(count):
                products[i] *= values[np.uintp(at + i)]
        for i in range(count):
            out[np.uintp(segment * width + column + i)] = products[i]


@compiled
def _products_of_others(values: Array, ids: Array, gradient: Array, out: Array) -> None:
    """One pass gives each row the product of those before it, and a second of those after it."""
    width = len(values) // len(ids)
    running = np.ones(len(gradient))
    for row in range(len(ids)):
        for i in range(width):
            at, slot = np.uintp(row * width + i), np.uintp(ids[row] * width + i)
            if ids[row] < 0:
                out[at] = 0
            else:
                out[at] = running[slot]
                running[slot] *= values[at]
    running[:] = 1
    for row in range(len(ids) - 1, -1, -1):
        if ids[row] >= 0:
            for i in range(width):
                at, slot = np.uintp(row * width + i), np.uintp(ids[row] * width + i)
                out[at] = out[at] * running[slot] * gradient[slot]
                running[slot] *= values[at]
