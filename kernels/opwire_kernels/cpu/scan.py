"""Every sum is added in its own order, so the result does not depend on the number of cores."""

from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.simd import (
    AHEAD,
    LANES,
    fence,
    load,
    prefetch,
    splat,
    stack_array,
    store,
    stream,
)
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable, wrapping
from opwire_kernels.layout import along_axes
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_TILE = 1024
# With fewer columns than this, a column at a time beats a row at a time.
_WIDE = 8


def _scratch(*inputs: Array, axis: tuple[int, ...], **_: bool) -> int:
    """Several axes may cost a copy each way."""
    return int(16 * inputs[-1].size if len(axis) > 1 else 0)


@kernel("cumsum", scratch=_scratch)
def cumsum(
    xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
) -> Array:
    # -0.0 is the float that changes nothing it is added to, not even -0.0.
    zero = -0.0 if x.dtype.kind == "f" else np.uint64(0)

    def scan(lines: Array) -> Array:
        outer, length, inner = lines.shape
        out = empty(lines.shape, lines.dtype)
        course = _course(length, inner, exclusive, reverse)
        args = wrapping(readable(lines)), wrapping(out.ravel()), length, inner, course, zero
        if inner < _WIDE:
            spread(_scan_lines, outer * inner, 2 * length, *args)
        else:
            spread(_scan_tiles, outer * -(-inner // _TILE), length * min(inner, _TILE), *args)
        if exclusive:
            out[:, -1 if reverse else 0] = 0
        return out

    return along_axes(xp, scan, x, axis)


@kernel("cumsum_bp", scratch=_scratch)
def cumsum_bp(
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    return cumsum(xp, grad_at_output, exclusive=exclusive, reverse=not reverse, axis=axis)


Course = tuple[int, int, int, int]


def _course(length: int, inner: int, exclusive: bool, reverse: bool) -> Course:
    """A line's first term, its number of terms, their step, and how far on each sum is stored."""
    first, step = ((length - 1) * inner, -inner) if reverse else (0, inner)
    return first, length - exclusive, step, step * exclusive


@inlined
def _add(total: Any, x: Array, out: Array, at: int, lag: int) -> Any:
    total += x[np.uintp(at)]
    out[np.uintp(at + lag)] = total
    return total


@inlined
def _origin(line: int, length: int, inner: int) -> int:
    return line * length if inner == 1 else line // inner * length * inner + line % inner


@compiled
def _scan_lines(
    start: int, stop: int, x: Array, out: Array, length: int, inner: int, course: Course, zero: Any
) -> None:
    """Two lines at a time: each add waits for the one before it, and the other fills the wait."""
    first, terms, step, lag = course
    for line in range(start, stop - 1, 2):
        at, other = _origin(line, length, inner) + first, _origin(line + 1, length, inner) + first
        total = other_total = zero
        for k in range(terms):
            total = _add(total, x, out, at + k * step, lag)
            other_total = _add(other_total, x, out, other + k * step, lag)
    if (stop - start) % 2:
        at, total = _origin(stop - 1, length, inner) + first, zero
        for k in range(terms):
            total = _add(total, x, out, at + k * step, lag)


@compiled
def _scan_tiles(
    start: int, stop: int, x: Array, out: Array, length: int, inner: int, course: Course, zero: Any
) -> None:
    """Neighbouring lines together, one in each vector lane."""
    first, terms, step, lag = course
    totals = stack_array(_TILE, type(zero))
    ahead = step * (1 + AHEAD // min(inner, _TILE))
    for tile in range(start, stop):
        outer, column = divmod(tile, -(-inner // _TILE))
        width = min(_TILE, inner - column * _TILE)
        at = outer * length * inner + column * _TILE + first
        for i in range(0, width, LANES):
            store(totals, i, LANES, splat(zero))
        for _ in range(terms):
            for i in range(0, width, LANES):
                prefetch(x, at + ahead + i)
                sums = load(totals, i, LANES) + load(x, at + i, width - i)
                store(totals, i, LANES, sums)
                stream(out, at + lag + i, width - i, sums)
            at += step
    fence()
