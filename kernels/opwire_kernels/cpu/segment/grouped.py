"""Folds one segment at a time, with its rows in order, so it needs no partial totals."""

import numpy as np

from opwire_kernels.cpu.combining import ADD, DIVIDE, MAXIMUM, MINIMUM, MULTIPLY, combine
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import LANES, Vector, load, prefetch, splat, store
from opwire_kernels.cpu.threads import in_order
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

TILE = 4 * LANES
_B, _C, _D = range(LANES, TILE, LANES)  # Where a tile's later vectors begin.
_ROWS_AHEAD = 32
_AS_THEY_LIE = np.empty(0, np.intp)


def fold(work: Work, ids: Array, out: Array) -> bool:
    """The ids must have been checked. False if a total left the range, and `out` is invalid."""
    return _spread(work, *grouped(ids, len(out) // work.width), out)


def grouped(ids: Array, segments: int) -> tuple[Array, Array]:
    """A counting sort. Segment s has the rows `order[bounds[s] : bounds[s + 1]]`."""
    order, bounds = empty(ids.shape, np.intp), np.zeros(segments + 2, np.intp)
    in_order(_count_rows, len(ids), 2, ids, bounds[2:])
    np.add.accumulate(bounds, out=bounds)
    # Each cursor moves from its segment's start to its end, which is the next segment's start.
    in_order(_place_rows, len(ids), 2, ids, bounds[1:], order)
    return order, bounds[:-1]


def runs(ids: Array, segments: int) -> Array | None:
    """Where each segment's rows begin and the last one's end, if the ids are sorted and valid."""
    bounds = np.zeros(segments + 1, np.intp)
    return bounds if _find_runs(ids, bounds) else None


def fold_runs(work: Work, bounds: Array, out: Array) -> bool:
    return _spread(work, _AS_THEY_LIE, bounds, out)


def _spread(work: Work, order: Array, bounds: Array, out: Array) -> bool:
    tiles = (len(bounds) - 1) * -(-work.width // TILE)
    cost = (len(work.values) + len(out)) // tiles
    return spread_in_range(_fold_groups, tiles, cost, work, order, bounds, out)


@compiled
def _count_rows(start: int, stop: int, ids: Array, counts: Array) -> None:
    for row in range(start, stop):
        segment = ids[np.uintp(row)]
        if segment >= 0:
            counts[np.uintp(segment)] += 1


@compiled
def _place_rows(start: int, stop: int, ids: Array, cursors: Array, order: Array) -> None:
    for row in range(start, stop):
        segment = ids[np.uintp(row)]
        if segment >= 0:
            place = cursors[np.uintp(segment)]
            order[np.uintp(place)], cursors[np.uintp(segment)] = row, place + 1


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
    across = -(-width // TILE)
    for number in range(begin, stop):
        segment, column = (number, 0) if across == 1 else divmod(number, across)
        tile = segment, column * TILE, width - column * TILE
        # The common operations get loops of their own, with no choice left inside them.
        if operation == ADD:
            _fold_tile(ADD, work, order, bounds, tile, out)
        elif operation == MULTIPLY:
            _fold_tile(MULTIPLY, work, order, bounds, tile, out)
        elif operation == MAXIMUM:
            _fold_tile(MAXIMUM, work, order, bounds, tile, out)
        elif operation == MINIMUM:
            _fold_tile(MINIMUM, work, order, bounds, tile, out)
        else:
            _fold_tile(operation, work, order, bounds, tile, out)


@inlined
def _fold_tile(
    operation: int, work: Work, order: Array, bounds: Array, tile: tuple[int, int, int], out: Array
) -> None:
    """Four vectors of totals stay in registers. `left` is the columns left in the row."""
    values, width = work.values, work.width
    segment, column, left = tile
    to, last = segment * width + column, bounds[-1] - 1
    a, b = _start(work, to, left), _start(work, to + _B, left - _B)
    c, d = _start(work, to + _C, left - _C), _start(work, to + _D, left - _D)
    for k in range(bounds[segment], bounds[segment + 1]):
        row, upcoming = k, min(k + _ROWS_AHEAD, last)
        if len(order):  # The rows are scattered, so the hardware cannot guess the next ones.
            row, upcoming = order[np.uintp(row)], order[np.uintp(upcoming)]
        at, ahead = row * width + column, upcoming * width + column
        a = _step(operation, a, values, at, ahead, left)
        b = _step(operation, b, values, at + _B, ahead + _B, left - _B)
        c = _step(operation, c, values, at + _C, ahead + _C, left - _C)
        d = _step(operation, d, values, at + _D, ahead + _D, left - _D)
        prefetch(values, ahead + min(left, TILE) - 1)
    for offset, total in (0, a), (_B, b), (_C, c), (_D, d):
        if offset < left:
            if len(work.divisors):
                total = combine(DIVIDE, total, work.divisors[segment])
            store(out, to + offset, left - offset, total)


@inlined
def _start(work: Work, at: int, left: int) -> Vector:
    return load(work.start, at, left) if len(work.start) and left > 0 else splat(work.identity)


@inlined
def _step(operation: int, total: Vector, values: Array, at: int, ahead: int, left: int) -> Vector:
    if left <= 0:
        return total
    prefetch(values, ahead)
    return combine(operation, total, load(values, at, left))
