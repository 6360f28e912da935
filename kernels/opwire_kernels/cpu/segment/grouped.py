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


def fold_if_sorted(work: Work, ids: Array, out: Array) -> bool:
    """False, with nothing done, unless the ids are sorted and each names a segment."""
    bounds = np.zeros(len(out) // work.width + 1, np.intp)
    if is_sorted := _find_runs(ids, bounds):
        _spread(work, _AS_THEY_LIE, bounds, out)
    return is_sorted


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
    _, width, identity, _, operation, start, divisors = work
    totals = stack_array(_TILE, type(identity))
    for tile in range(begin, stop):
        segment, column = divmod(tile, -(-width // _TILE))
        column *= _TILE
        count, to = min(_TILE, width - column), segment * width + column
        for i in range(0, count, LANES):
            first = load(start, to + i, count - i) if len(start) else splat(identity)
            store(totals, i, LANES, first)
        span = bounds[segment], bounds[segment + 1], bounds[-1] - 1, column, count
        # The common operations get loops of their own, with no choice left inside them.
        if operation == ADD:
            _fold_rows(ADD, work, order, span, totals)
        elif operation == MULTIPLY:
            _fold_rows(MULTIPLY, work, order, span, totals)
        elif operation == MAXIMUM:
            _fold_rows(MAXIMUM, work, order, span, totals)
        elif operation == MINIMUM:
            _fold_rows(MINIMUM, work, order, span, totals)
        else:
            _fold_rows(operation, work, order, span, totals)
        for i in range(0, count, LANES):
            total = load(totals, i, LANES)
            if len(divisors):
                total = combine(DIVIDE, total, divisors[segment])
            store(out, to + i, count - i, total)


@inlined
def _fold_rows(
    operation: int, work: Work, order: Array, span: tuple[int, ...], totals: Array
) -> None:
    values, width = work.values, work.width
    first, end, last, column, count = span
    for k in range(first, end):
        row, upcoming = k, min(k + _ROWS_AHEAD, last)
        if len(order):  # The rows are scattered, so the hardware cannot guess the next ones.
            row, upcoming = order[row], order[upcoming]
        at, ahead = row * width + column, upcoming * width + column
        for i in range(0, count, LANES):
            prefetch(values, ahead + i)
            operands = load(values, at + i, count - i)
            store(totals, i, LANES, combine(operation, load(totals, i, LANES), operands))
        prefetch(values, ahead + count - 1)
