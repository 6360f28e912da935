"""Folds one segment at a time, in its rows' own order. That needs no memory for partial totals."""

import numpy as np

from opwire_kernels.cpu.combining import DIVIDE, combine
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import LANES, Vector, load, prefetch, splat, stack_array, store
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
    values, width, identity, _, operation, start, divisors = work
    totals, last = stack_array(_TILE, type(identity)), bounds[-1] - 1
    for tile in range(begin, stop):
        segment, column = divmod(tile, -(-width // _TILE))
        column *= _TILE
        count, to = min(_TILE, width - column), segment * width + column
        for i in range(0, count, LANES):
            first = load(start, to + i, count - i) if len(start) else splat(identity)
            store(totals, i, LANES, first)
        # Four rows at a time share the choice of operation, and one trip through `totals`.
        k, end = bounds[segment], bounds[segment + 1]
        while k + 4 <= end:
            a, b = _row(order, k, last, width), _row(order, k + 1, last, width)
            c, d = _row(order, k + 2, last, width), _row(order, k + 3, last, width)
            for i in range(0, count, LANES):
                at, left = column + i, count - i
                rows = (
                    _read(values, a, at, left),
                    _read(values, b, at, left),
                    _read(values, c, at, left),
                    _read(values, d, at, left),
                )
                store(totals, i, LANES, combine(operation, load(totals, i, LANES), rows))
            k += 4
        for rest in range(k, end):
            a = _row(order, rest, last, width)
            for i in range(0, count, LANES):
                row = _read(values, a, column + i, count - i)
                store(totals, i, LANES, combine(operation, load(totals, i, LANES), row))
        for i in range(0, count, LANES):
            total = load(totals, i, LANES)
            if len(divisors):
                total = combine(DIVIDE, total, divisors[segment])
            store(out, to + i, count - i, total)


@inlined
def _row(order: Array, k: int, last: int, width: int) -> tuple[int, int]:
    """Where the kth row begins, and one that is soon to come, which the hardware cannot guess."""
    upcoming = min(k + _ROWS_AHEAD, last)
    if len(order):
        return order[np.uintp(k)] * width, order[np.uintp(upcoming)] * width
    return k * width, upcoming * width


@inlined
def _read(values: Array, row: tuple[int, int], column: int, count: int) -> Vector:
    prefetch(values, row[1] + column)
    if count <= LANES:  # A row may end in one more cache line than it fills.
        prefetch(values, row[1] + column + count - 1)
    return load(values, row[0] + column, count)
