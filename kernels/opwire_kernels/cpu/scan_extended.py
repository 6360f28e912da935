"""Scans whose running totals have an unbounded exponent, and the gradients of products.

Each takes several lines at once, so that the CPU has other work while a step waits for the last.
"""

import numpy as np

from opwire_kernels.cpu.checkpoints import checkpoint_at
from opwire_kernels.cpu.combining import ADD, MULTIPLY
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.extended import Extended, extended, plus, rounded, times, weighted
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.lines import Lines, lines_of, origin_of
from opwire_kernels.cpu.simd import stack_array
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.layout import along_axes
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

RECUR = -1
"""An operation like ADD and MULTIPLY: multiply the total by a factor, and then add a term."""

_LINES = 8
_PAIRS = 2 * _LINES
_COST = 16


def scan_into(out: Array, operation: int, factors: Array, terms: Array, lines: Lines) -> None:
    """The arrays have three axes. An exclusive scan leaves each line's first element alone."""
    outer, length, inner = out.shape
    flat = readable(terms)
    arrays = flat if factors is terms else readable(factors), flat, out.ravel()
    spread(_scan, outer * inner, _COST * length, *arrays, lines, operation)


@inlined
def _start(origins: Array, totals: Array, start: int, stop: int, lines: Lines, value: float) -> int:
    """Set up the next batch of lines with this total, and give their number."""
    count = min(_LINES, stop - start)
    for i in range(count):
        origins[i] = origin_of(start + i, lines[0], lines[1])
        _put(totals, i, extended(value))
    return count


@inlined
def _get(pairs: Array, at: int) -> Extended:
    return pairs[np.uintp(2 * at)], pairs[np.uintp(2 * at + 1)]


@inlined
def _put(pairs: Array, at: int, number: Extended) -> None:
    pairs[np.uintp(2 * at)], pairs[np.uintp(2 * at + 1)] = number


@compiled
def _scan(
    start: int, stop: int, factors: Array, terms: Array, out: Array, lines: Lines, operation: int
) -> None:
    _, _, first, steps, step, lag = lines
    origins, totals = stack_array(_LINES, np.intp), stack_array(_PAIRS, np.float64)
    for line in range(start, stop, _LINES):
        identity = 1.0 if operation == MULTIPLY else -0.0
        count = _start(origins, totals, line, stop, lines, identity)
        for k in range(steps):
            checkpoint_at(k * count, count)
            for i in range(count):
                at, total = np.uintp(origins[i] + first + k * step), _get(totals, i)
                if operation == MULTIPLY:
                    total = times(total, extended(factors[at]))
                else:
                    if operation != ADD and k:
                        total = weighted(total, extended(factors[at]))
                    total = plus(total, extended(terms[at]))
                _put(totals, i, total)
                out[np.intp(at) + lag] = rounded(total)


def _scratch(x: Array, gradient: Array, *, axis: tuple[int, ...], **_: bool) -> int:
    """An extended number for each element. Several axes may cost a copy of each array."""
    return int((16 + 24 * (len(axis) > 1)) * x.size + 8 * gradient.size)


@kernel("cumprod_bp", scratch=_scratch, cost=4)
def cumprod_bp(
    xp: Namespace,
    x: Array,
    gradient: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    def scan(x: Array, g: Array) -> Array:
        return _gradient(x, g, lines_of(x.shape, exclusive, reverse), is_of_total=False)

    return along_axes(xp, scan, x, axis, gradient)


@kernel("reduce_prod_bp", scratch=_scratch, cost=4)
def reduce_prod_bp(xp: Namespace, x: Array, gradient: Array, *, axis: tuple[int, ...]) -> Array:
    def scan(x: Array) -> Array:
        outer, length, inner = x.shape
        if x.dtype == np.float64:  # The output can hold the running products.
            out = empty(x.shape, x.dtype)
            args = readable(x), readable(gradient), out.ravel(), length, inner
            if spread_in_range(_products_of_others, outer * inner, 4 * length, *args):
                return out
            del out, args
        lines = lines_of(x.shape, exclusive=False, reverse=False)
        return _gradient(x, gradient, lines, is_of_total=True)

    return along_axes(xp, scan, x, axis)


@compiled
def _products_of_others(
    start: int, stop: int, x: Array, g: Array, out: Array, length: int, inner: int
) -> None:
    """g times the factors before each element, and then those after it, in plain floats."""
    origins, totals = stack_array(_LINES, np.intp), stack_array(_LINES, np.float64)
    for line in range(start, stop, _LINES):
        count = min(_LINES, stop - line)
        for i in range(count):
            origins[i], totals[i] = origin_of(line + i, length, inner), g[line + i]
        for k in range(length):
            checkpoint_at(k * count, count)
            for i in range(count):
                at = np.uintp(origins[i] + k * inner)
                out[at] = totals[i]
                totals[i] *= x[at]
        for i in range(count):
            totals[i] = 1.0
        for k in range(length):
            checkpoint_at(k * count, count)
            for i in range(count):
                at = np.uintp(origins[i] + (length - 1 - k) * inner)
                out[at] *= totals[i]
                totals[i] *= x[at]


def _gradient(x: Array, g: Array, lines: Lines, is_of_total: bool) -> Array:
    outer, length, inner = x.shape
    out, later = empty(x.shape, x.dtype), empty((2 * x.size,), np.float64)
    args = readable(x), readable(g), later, out.ravel(), lines, is_of_total
    spread(_through_products, outer * inner, _COST * length, *args)
    return out


@compiled
def _through_products(
    start: int,
    stop: int,
    x: Array,
    g: Array,
    later: Array,
    out: Array,
    lines: Lines,
    is_of_total: bool,
) -> None:
    """g is the gradient of each running product, or if `is_of_total` of each line's product.

    A backward pass multiplies it by the factors after each element, and a forward pass by those
    before.
    """
    length, _, first, _, step, lag = lines
    origins, totals = stack_array(_LINES, np.intp), stack_array(_PAIRS, np.float64)
    for line in range(start, stop, _LINES):
        count = _start(origins, totals, line, stop, lines, 0.0)
        if is_of_total:
            for i in range(count):
                _put(totals, i, extended(g[line + i]))
        for k in range(length - 1, -1, -1):
            checkpoint_at(k * count, count)
            for i in range(count):
                at, total = origins[i] + first + k * step, _get(totals, i)
                factor = extended(x[np.uintp(at)])
                if is_of_total:
                    _put(later, at, total)
                    total = times(total, factor)
                elif lag:  # The scan was exclusive, so its last factor played no part.
                    _put(later, at, total)
                    total = weighted(total, factor) if k < length - 1 else total
                    total = plus(total, extended(g[np.uintp(at)]))
                else:
                    total = plus(total, extended(g[np.uintp(at)]))
                    _put(later, at, total)
                    total = weighted(total, factor)
                _put(totals, i, total)
        _start(origins, totals, line, stop, lines, 1.0)
        for k in range(length):
            checkpoint_at(k * count, count)
            for i in range(count):
                at, before = origins[i] + first + k * step, _get(totals, i)
                after = _get(later, at)
                result = times(before, after) if is_of_total else weighted(before, after)
                out[np.uintp(at)] = rounded(result)
                _put(totals, i, times(before, extended(x[np.uintp(at)])))
