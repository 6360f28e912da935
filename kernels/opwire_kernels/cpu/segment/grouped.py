"""Segment products one segment at a time, which needs no memory for partial products."""

from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.simd import LANES, load, prefetch, splat, stack_array, store
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_TILE = 512
_ROWS_AHEAD = 8


def multiply(values: Array, ids: Array, width: int, one: Any, out: Array) -> None:
    """The ids must have been checked."""
    num_segments = len(out) // width
    rows, bounds = empty(ids.shape, np.intp), np.zeros(num_segments + 2, np.intp)
    _group(ids, rows, bounds)
    tiles = num_segments * -(-width // _TILE)
    cost = (len(values) + len(out)) // tiles
    spread(_multiply_groups, tiles, cost, values, rows, bounds, width, one, out)


@compiled
def _group(ids: Array, rows: Array, bounds: Array) -> None:
    """A counting sort. Segment s gets the rows `rows[bounds[s] : bounds[s + 1]]`."""
    for row in range(len(ids)):
        if ids[row] >= 0:
            bounds[np.uintp(ids[row] + 2)] += 1
    for segment in range(2, len(bounds)):
        bounds[segment] += bounds[segment - 1]
    for row in range(len(ids)):
        if ids[row] >= 0:
            cursor = np.uintp(ids[row] + 1)
            rows[np.uintp(bounds[cursor])] = row
            bounds[cursor] += 1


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
    products, last = stack_array(_TILE, type(one)), bounds[-1] - 1
    for tile in range(start, stop):
        segment, column = divmod(tile, -(-width // _TILE))
        column *= _TILE
        count = min(_TILE, width - column)
        for i in range(0, count, LANES):
            store(products, i, LANES, splat(one))
        for k in range(bounds[segment], bounds[segment + 1]):
            # The rows are scattered, so the hardware cannot guess the next ones.
            at, ahead = rows[k] * width + column, rows[min(k + _ROWS_AHEAD, last)] * width + column
            prefetch(values, ahead + count - 1)
            for i in range(0, count, LANES):
                prefetch(values, ahead + i)
                factors = load(values, at + i, count - i)
                store(products, i, LANES, load(products, i, LANES) * factors)
        for i in range(0, count, LANES):
            store(out, segment * width + column + i, count - i, load(products, i, LANES))
