"""Running sums, products and linear recurrences.

Each line is scanned in order by one thread, so the number of cores never changes the result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from opwire_kernels.cpu.checkpoints import PERIOD, checkpoint_at
from opwire_kernels.cpu.codegen import direct, row_scan
from opwire_kernels.cpu.combining import ADD, MULTIPLY, combine
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.lines import Lines, lines_of, origin_of
from opwire_kernels.cpu.scan_extended import RECUR, scan_into
from opwire_kernels.cpu.simd import (
    AHEAD,
    LANES,
    fence,
    load,
    prefetch,
    rarely,
    splat,
    stack_array,
    store,
    stream,
)
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import readable, wrapping
from opwire_kernels.folding import Operation
from opwire_kernels.layout import along_axes
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_TILE = 1024
# With fewer columns than this, a column at a time beats a row at a time.
_WIDE = 8
_MIN_ROWS, _MIN_LENGTH, _MAX_LENGTH = 4, 8, 1 << 20


def _scratch(*inputs: Array, axis: tuple[int, ...], **_: bool) -> int:
    """Several axes may cost a copy each way."""
    return int(16 * inputs[-1].size if len(axis) > 1 else 0)


def _suits_row_scan(x: Array) -> bool:
    """It cannot be cancelled within a row."""
    rows, length, _ = x.shape
    is_large = direct.is_worthwhile(x.size) and rows >= _MIN_ROWS
    return bool(is_large and x.dtype.kind == "f" and _MIN_LENGTH <= length <= _MAX_LENGTH)


def _scanning(operation: Operation) -> Callable[..., Array]:
    def run(
        xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
    ) -> Array:
        identity: Any = np.uint64(operation.identity(x.dtype))
        if x.dtype.kind == "f":  # Adding -0.0 changes nothing, not even the sign of a zero.
            identity = float(identity) or -0.0

        def scan(x: Array) -> Array:
            outer, length, inner = x.shape
            out, lines = empty(x.shape, x.dtype), lines_of(x.shape, exclusive, reverse)
            arrays = wrapping(readable(x)), wrapping(out.ravel())
            args = *arrays, lines, int(operation), identity
            if inner == 1 and _suits_row_scan(x):
                rows, multiplies = readable(x).reshape(outer, length), operation != Operation.ADD
                is_done = row_scan.scan_rows(rows, out, multiplies, exclusive, reverse)
            elif inner < _WIDE:
                is_done = spread_in_range(_scan_lines, outer * inner, 2 * length, *args)
            else:
                tiles = outer * -(-inner // _TILE)
                is_done = spread_in_range(_scan_tiles, tiles, length * min(inner, _TILE), *args)
            if not is_done:
                scan_into(out, int(operation), x, x, lines)
            if exclusive:
                out[:, -1 if reverse else 0] = operation.identity(x.dtype)
            return out

        return along_axes(xp, scan, x, axis)

    return run


cumsum = kernel("cumsum", scratch=_scratch)(_scanning(Operation.ADD))
kernel("cumprod", scratch=_scratch)(_scanning(Operation.MULTIPLY))


@kernel("cumsum_bp", scratch=_scratch)
def cumsum_bp(xp: Namespace, x: Array, gradient: Array, *, reverse: bool, **args: Any) -> Array:
    return cumsum(xp, gradient, reverse=not reverse, **args)


@kernel("linear_scan", scratch=lambda *inputs, **args: 2 * _scratch(*inputs, **args))
def linear_scan(
    xp: Namespace,
    factors: Array,
    terms: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    def scan(factors: Array, terms: Array) -> Array:
        outer, length, inner = terms.shape
        out, lines = empty(terms.shape, terms.dtype), lines_of(terms.shape, exclusive, reverse)
        args = readable(factors), readable(terms), out.ravel(), lines
        tiles = outer * -(-inner // _TILE)
        if not spread_in_range(_recur, tiles, 2 * length * min(inner, _TILE), *args):
            scan_into(out, RECUR, factors, terms, lines)
        if exclusive:
            out[:, -1 if reverse else 0] = 0
        return out

    return along_axes(xp, scan, factors, axis, terms)


@inlined
def _step(operation: int, total: Any, x: Array, out: Array, at: int, lag: int) -> Any:
    total = combine(operation, total, x[np.uintp(at)])
    out[np.uintp(at + lag)] = total
    return total


@compiled
def _scan_lines(
    start: int, stop: int, x: Array, out: Array, lines: Lines, operation: int, identity: Any
) -> None:
    """Calls `_scan_pairs` with a constant operation, so that each gets a loop of its own."""
    if operation == ADD:
        _scan_pairs(start, stop, x, out, lines, ADD, identity)
    else:
        _scan_pairs(start, stop, x, out, lines, MULTIPLY, identity)


@inlined
def _scan_pairs(
    start: int, stop: int, x: Array, out: Array, lines: Lines, operation: int, identity: Any
) -> None:
    """Scans two lines at once, so that one can step while the other waits for its last step."""
    length, inner, first, terms, step, lag = lines
    for line in range(start, stop - 1, 2):
        at = origin_of(line, length, inner) + first
        other = origin_of(line + 1, length, inner) + first
        total = other_total = identity
        for k in range(terms):
            total = _step(operation, total, x, out, at + k * step, lag)
            other_total = _step(operation, other_total, x, out, other + k * step, lag)
    if (stop - start) % 2:  # A very long line is alone in its range, and so is scanned here.
        at, total = origin_of(stop - 1, length, inner) + first, identity
        for done in range(0, terms, PERIOD):
            checkpoint_at(done, 1)
            for k in range(done, min(done + PERIOD, terms)):
                total = _step(operation, total, x, out, at + k * step, lag)


@compiled
def _scan_tiles(
    start: int, stop: int, x: Array, out: Array, lines: Lines, operation: int, identity: Any
) -> None:
    """Scans neighbouring lines together, one in each vector lane."""
    length, inner, first, terms, step, lag = lines
    totals = stack_array(_TILE, type(identity))
    ahead = step * (1 + AHEAD // min(inner, _TILE))
    for tile in range(start, stop):
        outer, column = divmod(tile, -(-inner // _TILE))
        width = min(_TILE, inner - column * _TILE)
        at = outer * length * inner + column * _TILE + first
        for i in range(0, width, LANES):
            store(totals, i, LANES, splat(identity))
        for k in range(terms):
            checkpoint_at(k * width, width)
            for i in range(0, width, LANES):
                prefetch(x, at + ahead + i)
                running = combine(operation, load(totals, i, LANES), load(x, at + i, width - i))
                store(totals, i, LANES, running)
                stream(out, at + lag + i, width - i, running)
            at += step
    fence()


@inlined
def _times(factor: float, total: float) -> float:
    """Zero times infinity counts as zero."""
    product = factor * total
    if rarely(np.isnan(product)) and not (np.isnan(factor) or np.isnan(total)):
        return 0.0
    return product


@compiled
def _recur(start: int, stop: int, factors: Array, terms: Array, out: Array, lines: Lines) -> None:
    length, inner, first, count, step, lag = lines
    totals = stack_array(_TILE, np.float64)
    for tile in range(start, stop):
        outer, column = divmod(tile, -(-inner // _TILE))
        width = min(_TILE, inner - column * _TILE)
        origin = outer * length * inner + column * _TILE + first
        for k in range(count):
            checkpoint_at(k * width, width)
            for i in range(width):
                at = origin + k * step + i
                carried = _times(factors[np.uintp(at)], totals[i]) if k else 0.0
                out[np.uintp(at + lag)] = totals[i] = carried + terms[np.uintp(at)]
