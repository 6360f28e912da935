"""Folds in one sequential pass over the rows, which is the fastest way to read memory.

Each strip of rows has partial totals of its own, and those are then merged in order.
"""

import numpy as np

from opwire_kernels.cpu.checkpoints import PERIOD, checkpoint_at
from opwire_kernels.cpu.combining import ADD, MAXIMUM, MINIMUM, MULTIPLY, combine
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import (
    AHEAD,
    LANES,
    Vector,
    load,
    prefetch,
    splat,
    store,
    vectors,
    with_lane,
)
from opwire_kernels.folding import Operation
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_ROWS_AHEAD = 8


def try_to_fold(work: Work, ids: Array, strips: int, out: Array) -> bool:
    """False if an id is invalid or a total left the range, which leaves `out` unfinished."""
    partials, bad_id = empty((strips, len(out)), type(work.identity)), np.zeros(1, bool)
    cost = 2 * len(work.values) // strips
    if not spread_in_range(_scatter, strips, cost, work, ids, partials, bad_id) or bad_id[0]:
        return False
    if out.dtype.kind == "f":
        return spread_in_range(_merge, len(out), strips + 1, work, partials, out)
    getattr(np, Operation(work.among_rows).ufunc).reduce(partials, dtype=out.dtype, out=out)
    if len(work.start):
        getattr(np, Operation(work.with_start).ufunc)(work.start, out, out=out)
    return True


@compiled
def _scatter(begin: int, stop: int, work: Work, ids: Array, partials: Array, bad_id: Array) -> None:
    (strips, size), step = partials.shape, PERIOD // work.width + 1
    for strip in range(begin, stop):
        totals, end = partials[strip], len(ids) * (strip + 1) // strips
        for i in range(0, size, LANES):
            store(totals, i, size - i, splat(work.identity))
        for first in range(len(ids) * strip // strips, end, step):
            checkpoint_at(first * work.width, step * work.width)
            rows = first, min(first + step, end)
            # Each operation gets a loop of its own, with no choice left inside it.
            if work.among_rows == ADD:
                _scatter_rows(ADD, work, ids, rows, totals, bad_id)
            elif work.among_rows == MULTIPLY:
                _scatter_rows(MULTIPLY, work, ids, rows, totals, bad_id)
            elif work.among_rows == MAXIMUM:
                _scatter_rows(MAXIMUM, work, ids, rows, totals, bad_id)
            else:
                _scatter_rows(MINIMUM, work, ids, rows, totals, bad_id)


@inlined
def _scatter_rows(
    operation: int, work: Work, ids: Array, rows: tuple[int, int], totals: Array, bad_id: Array
) -> None:
    values, width = work.values, work.width
    segments, whole = len(totals) // width, width - width % LANES
    for row in range(rows[0], rows[1]):
        segment = ids[np.uintp(row)]
        if np.uintp(segment) >= np.uintp(segments):
            if segment >= 0:
                bad_id[0] = True
        elif width == 1:
            slot = np.uintp(segment)
            totals[slot] = combine(operation, totals[slot], values[np.uintp(row)])
        else:
            upcoming = ids[np.uintp(min(row + _ROWS_AHEAD, len(ids) - 1))]
            to, at = segment * width, row * width
            for i in range(0, whole, LANES):
                prefetch(values, at + i + 2 * AHEAD)
                prefetch(totals, upcoming * width + i)
                total = combine(operation, load(totals, to + i, LANES), load(values, at + i, LANES))
                store(totals, to + i, LANES, total)
            for i in range(whole, width):
                slot = np.uintp(to + i)
                totals[slot] = combine(operation, totals[slot], values[np.uintp(at + i)])


@compiled
def _merge(begin: int, stop: int, work: Work, partials: Array, out: Array) -> None:
    _, width, _, _, operation, start, divisors = work
    for at in vectors(begin, stop):
        count = len(out) - at
        total = load(start, at, count) if len(start) else load(partials[0], at, count)
        for strip in range(0 if len(start) else 1, len(partials)):
            total = combine(operation, total, load(partials[strip], at, count))
        if len(divisors):
            total = total / _by_lane(divisors, width, at)
        store(out, at, count, total)


@inlined
def _by_lane(by_segment: Array, width: int, at: int) -> Vector:
    segment, column = divmod(at, width)
    if width == 1:
        return load(by_segment, at, len(by_segment) - at)
    numbers = splat(by_segment[segment])
    for lane in range(width - column, LANES):
        numbers = with_lane(
            numbers, lane, by_segment[min((at + lane) // width, len(by_segment) - 1)]
        )
    return numbers
