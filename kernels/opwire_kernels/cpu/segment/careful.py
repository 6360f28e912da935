"""Folds and gradients with an unbounded exponent, used after an overflow or an underflow."""

import numpy as np

from opwire_kernels.cpu.checkpoints import checkpoint_at
from opwire_kernels.cpu.combining import DIVIDE, MULTIPLY, SUBTRACT
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.extended import Extended, extended, over, plus, rounded, times
from opwire_kernels.cpu.segment.grouped import grouped
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import stack_array
from opwire_kernels.cpu.threads import spread
from opwire_kernels.table import Array

_COLUMNS = 64

Dual = tuple[Extended, Extended]
"""A product, and its derivative in some direction."""


def fold(work: Work, ids: Array, out: Array) -> None:
    """A fold of floats, by any operation but max or min. The ids must have been checked."""
    segments = len(out) // work.width
    cost = 16 * (len(work.values) + len(out)) // segments
    spread(_fold, segments, cost, work, *grouped(ids, segments), out)


@compiled
def _fold(begin: int, stop: int, work: Work, order: Array, bounds: Array, out: Array) -> None:
    values, exponents = stack_array(_COLUMNS, np.float64), stack_array(_COLUMNS, np.float64)
    for segment in range(begin, stop):
        for column in range(0, work.width, _COLUMNS):
            count, to = min(_COLUMNS, work.width - column), segment * work.width + column
            for i in range(count):
                first = work.start[to + i] if len(work.start) else work.identity
                values[i], exponents[i] = extended(first)
            for k in range(bounds[segment], bounds[segment + 1]):
                checkpoint_at(k * count, count)
                at = order[k] * work.width + column
                for i in range(count):
                    total, operand = (values[i], exponents[i]), work.values[at + i]
                    values[i], exponents[i] = _combined(work.with_start, total, operand)
            divisor = extended(work.divisors[segment] if len(work.divisors) else 1.0)
            for i in range(count):
                out[to + i] = rounded(over((values[i], exponents[i]), divisor))


@inlined
def _combined(operation: int, total: Extended, operand: float) -> Extended:
    if operation == MULTIPLY:
        return times(total, extended(operand))
    if operation == DIVIDE:
        return over(total, extended(operand))
    return plus(total, extended(-operand if operation == SUBTRACT else operand))


def of_others(
    values: Array, ids: Array, gradient: Array, direction: Array, slots: int, out: Array
) -> None:
    """For each element, the product of the others in its segment, times the segment's gradient.

    If `gradient` is empty, it is instead that product's derivative along `direction`. All arrays
    are flat, and `slots` is the number of segments times the width of a row.
    """
    running, before = np.empty((slots, 4)), np.empty((len(values), 4))
    _of_others(values, ids, gradient, direction, running, before, out)


@compiled
def _of_others(
    values: Array,
    ids: Array,
    gradient: Array,
    direction: Array,
    running: Array,
    before: Array,
    out: Array,
) -> None:
    width = len(values) // len(ids)
    for is_second in (False, True):
        for slot in range(len(running)):
            _put(running, slot, (extended(1.0), extended(0.0)))
        for step in range(len(ids)):
            row = len(ids) - 1 - step if is_second else step
            for i in range(width if ids[row] >= 0 else 0):
                at, slot = row * width + i, ids[row] * width + i
                checkpoint_at(at, 1)
                total = _get(running, slot)
                if is_second:
                    product, slope = _times(total, _get(before, at))
                    result = times(product, extended(gradient[slot])) if len(gradient) else slope
                    out[at] = rounded(result)
                else:
                    _put(before, at, total)
                own = extended(values[at]), extended(direction[at] if len(direction) else 0.0)
                _put(running, slot, _times(total, own))


@inlined
def _times(u: Dual, v: Dual) -> Dual:
    """The product rule. A derivative of 0 adds nothing, even beside an infinite factor."""
    first = times(u[1], v[0]) if u[1][0] else extended(0.0)
    second = times(v[1], u[0]) if v[1][0] else extended(0.0)
    return times(u[0], v[0]), plus(first, second)


@inlined
def _get(duals: Array, at: int) -> Dual:
    return (duals[at, 0], duals[at, 1]), (duals[at, 2], duals[at, 3])


@inlined
def _put(duals: Array, at: int, dual: Dual) -> None:
    (duals[at, 0], duals[at, 1]), (duals[at, 2], duals[at, 3]) = dual
