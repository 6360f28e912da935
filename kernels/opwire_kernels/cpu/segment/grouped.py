"""Folds one segment at a time, in its rows' own order. That needs no memory for partial totals."""

import numpy as np

from opwire_kernels.cpu.combining import ADD, DIVIDE, MAXIMUM, MINIMUM, MULTIPLY, combine
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import LANES, load, prefetch, splat, stack_array, store
from opwire_kernels.cpu.threads import spread
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_TILE = 512
_ROWS_AHEAD = 8
_AS_THEY_LIE = np.empty(0, np.intp)


def fold(work: Work, ids: Array, out: Array) -> None:
    """The ids must have been checked."""
    order, bounds = empty(ids.shape, np.intp), np.zeros(len(out) // work.width + 2, np.intp)
    _group(ids, order, bounds)
    _spread(work, order, bounds[:-1], out)


def runs(ids: Array, segments: int) -> Array | None:
    """Where each segment's rows begin and the last one's end, if the ids are sorted and valid."""
    bounds = np.zeros(segments + 1, np.intp)
    return bounds if _find_runs(ids, bounds) else None


def fold_runs(work: Work, bounds: Array, out: Array) -> None:
    _spread(work, _AS_THEY_LIE, bounds, out)


def _spread(work: Work, order: Array, bounds: Array, out: Array) -> None:
    """Segment s has the rows `order[bounds[s] : bounds[s + 1]]`."""
    tiles = (len(bounds) - 1) * -(-work.width // _TILE)
    cost = (len(work.values) + len(out)) // tiles
    spread(_fold_groups, tiles, cost, work, order, bounds, out)


@compiled
def _group(ids: Array, order: Array, bounds: Array) -> None:
    """A counting sort, which takes one more bound than it gives."""
    for row in range(len(ids)):
        if ids[row] >= 0:
            bounds[np.uintp(ids[row] + 2)] += 1
    for segment in range(2, len(bounds)):
        bounds[segment] += bounds[segment - 1]
    for row in range(len(ids)):
        if ids[row] >= 0:
            cursor = np.uintp(ids[row] + 1)
            order[np.uintp(bounds[cursor])] = row
            bounds[cursor] += 1


@compiled
def _find_runs(ids: Array, bounds: Array) -> bool:
    previous = 0
    for row in range(len(ids)):
        segment = ids[row]
        if segment < previous or segment >= len(bounds) - 1:
            return False
        bounds[np.uintp(segment + 1)], previous = row + 1, segment
    for segment in range(1, len(bounds)):
        bounds[segment] = max(bounds[segment], bounds[segment - 1])
    return True


@compiled
def _fold_groups(
    begin: int, stop: int, work: Work, order: Array, bounds: Array, out: Array
) -> None:
    width, operation = work.width, work.with_start
    totals = stack_array(_TILE, type(work.identity))
    # An extreme is exact in the values' own type, and then LLVM does not widen them at all.
    extremes = stack_array(_TILE, out.dtype)
    across = -(-width // _TILE)
    for number in range(begin, stop):
        segment, column = (number, 0) if across == 1 else divmod(number, across)
        tile = segment, column * _TILE, min(_TILE, width - column * _TILE)
        # The common operations get loops of their own, with no choice left inside them.
        if operation == ADD:
            _fold_tile(ADD, work, order, bounds, tile, totals, out)
        elif operation == MULTIPLY:
            _fold_tile(MULTIPLY, work, order, bounds, tile, totals, out)
        elif operation == MAXIMUM:
            _fold_tile(MAXIMUM, work, order, bounds, tile, extremes, out)
        elif operation == MINIMUM:
            _fold_tile(MINIMUM, work, order, bounds, tile, extremes, out)
        else:
            _fold_tile(operation, work, order, bounds, tile, totals, out)


@inlined
def _fold_tile(
    operation: int,
    work: Work,
    order: Array,
    bounds: Array,
    tile: tuple[int, int, int],
    totals: Array,
    out: Array,
) -> None:
    values, width, identity, _, _, start, divisors = work
    segment, column, count = tile
    to, last = segment * width + column, bounds[-1] - 1
    for i in range(0, count, LANES):
        store(totals, i, LANES, load(start, to + i, count - i) if len(start) else splat(identity))
    for k in range(bounds[segment], bounds[segment + 1]):
        row, upcoming = k, min(k + _ROWS_AHEAD, last)
        if len(order):  # The rows are scattered, so the hardware cannot guess the next ones.
            row, upcoming = order[row], order[upcoming]
        at, ahead = row * width + column, upcoming * width + column
        for i in range(0, count, LANES):
            prefetch(values, ahead + i)
            operands = load(values, at + i, count - i)
            store(totals, i, LANES, combine(operation, load(totals, i, LANES), operands))
        prefetch(values, ahead + count - 1)
    for i in range(0, count, LANES):
        total = load(totals, i, LANES)
        if len(divisors):
            total = combine(DIVIDE, total, divisors[segment])
        store(out, to + i, count - i, total)
