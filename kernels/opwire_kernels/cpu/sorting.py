"""Stable sorts on all cores, made of NumPy's vectorized sort, which is not stable.

No call of NumPy sorts more than one piece, so a long sort can be cancelled.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from opwire_kernels import pool
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import CORES, spread
from opwire_kernels.portable import sorting as portable
from opwire_kernels.table import Array, Namespace

_PIECE, _LONGEST_PIECE = 1 << 18, 1 << 22
"""A line is cut down to the first length while cores are idle, and always to the second."""
_PACKED_FROM = 256
"""In a shorter line, NumPy's own stable argsort is as fast."""
_COST = 16


@kernel("sort", scratch=64, cost=8)
def sort(xp: Namespace, x: Array, *, axis: int) -> Array:
    if x.dtype.kind == "c":
        return portable.sort(xp, x, axis=axis)
    lines = x.swapaxes(axis, -1)
    result = copied(lines)
    rows = result.reshape(-1, x.shape[axis])
    if x.itemsize == 1:  # A radix sort, which takes linear time.
        spread(partial(_sort_rows, rows, "stable"), len(rows), rows.shape[1])
    else:
        _sort_in_place(rows)
    if x.dtype.kind == "f" and _may_hold_zeros(rows):
        result[result == 0] = lines[lines == 0]  # Only their signs tell equal values apart.
    return result.swapaxes(axis, -1)


def _may_hold_zeros(rows: Array) -> bool:
    if len(rows) > 1:
        return not rows.all()
    at = rows[0].searchsorted(rows.dtype.type(0))
    return not rows[0, at : at + 1].all()


def _sort_in_place(rows: Array) -> None:
    """Long lines are first partitioned into pieces, each of which is below the next."""
    if rows.shape[1] <= _PIECE:
        spread(partial(_sort_rows, rows, None), len(rows), _COST * rows.shape[1])
        return
    pieces = list(rows)
    while (size := len(pieces[-1])) > (_PIECE if len(pieces) < CORES else _LONGEST_PIECE):
        spread(partial(_halve, pieces), len(pieces), 4 * size)
        pieces = [half for x in pieces for half in (x[: len(x) // 2], x[len(x) // 2 :])]
    spread(partial(_sort_pieces, pieces), len(pieces), _COST * size)


def _sort_rows(rows: Array, kind: str | None, start: int, stop: int) -> None:
    rows[start:stop].sort(kind=kind)


def _halve(pieces: list[Array], start: int, stop: int) -> None:
    for piece in pieces[start:stop]:
        piece.partition(len(piece) // 2)


def _sort_pieces(pieces: list[Array], start: int, stop: int) -> None:
    for piece in pieces[start:stop]:
        piece.sort()


@kernel("argsort", scratch=64, cost=16)
def argsort(xp: Namespace, x: Array, *, axis: int) -> Array:
    if x.dtype.kind == "c":
        return portable.argsort(xp, x, axis=axis)
    lines = x.swapaxes(axis, -1)
    rows = (lines if lines.flags.c_contiguous else copied(lines)).reshape(-1, x.shape[axis])
    order = pool.empty(rows.shape, np.int64)
    if rows.shape[1] <= _PIECE:
        spread(partial(_order_rows, xp, rows, order), len(rows), _COST * rows.shape[1])
    else:
        _order(xp, rows, order)
    return order.reshape(lines.shape).swapaxes(axis, -1)


def _order_rows(xp: Namespace, rows: Array, order: Array, start: int, stop: int) -> None:
    _order(xp, rows[start:stop], order[start:stop])


def _order(xp: Namespace, rows: Array, order: Array) -> None:
    """Sorts words that hold a key's leading bits above its index, and then mends any near ties."""
    width = rows.shape[1]
    if width < _PACKED_FROM or rows.itemsize <= 2:
        order[...] = np.argsort(rows, kind="stable")
        return
    keys, words = pool.empty(rows.shape, f"i{rows.itemsize}"), order.view(np.uint64)
    is_long, index_bits, ends = width > _PIECE, (width - 1).bit_length(), list[int]()

    def by_columns(task: Callable[[int, int], None]) -> None:
        spread(task, width, 8 * len(rows)) if is_long else task(0, width)

    def find_keys(start: int, stop: int) -> None:
        keys[:, start:stop] = block = _keys(rows[:, start:stop])
        ends.extend([int(block.min()), int(block.max())])

    def pack(start: int, stop: int) -> None:
        np.subtract(keys[:, start:stop], lowest, out=order[:, start:stop], dtype=np.int64)
        block = words[:, start:stop]
        block >>= lost
        block <<= index_bits
        block |= np.arange(start, stop, dtype=np.uint64)

    def find_ties(start: int, stop: int) -> None:
        block = words[:, start : stop + 1]
        np.less(block[:, 1:] ^ block[:, :-1], 1 << index_bits, out=is_tied[:, start:stop])

    by_columns(find_keys)
    lowest = min(ends)
    lost = max((max(ends) - lowest).bit_length() + index_bits - 64, 0)
    by_columns(pack)
    _sort_in_place(words) if is_long else words.sort()
    is_tied = np.zeros((len(rows), width - 1), bool)
    if lost:
        by_columns(find_ties)
    words &= (1 << index_bits) - 1
    if is_tied.any():
        _break_ties(xp, keys, order, is_tied)


def _keys(rows: Array) -> Array:
    """Signed integers in the same order. All zeros get one key, and all NaNs the largest."""
    signed = np.dtype(f"i{rows.itemsize}")
    if rows.dtype.kind != "f":
        return rows if rows.dtype.kind == "i" else rows.view(signed) ^ np.iinfo(signed).min
    bits, largest = rows.view(signed), np.iinfo(signed).max
    keys, signs = bits & largest, bits >> 8 * rows.itemsize - 1
    keys ^= signs
    keys -= signs
    if (is_nan := np.isnan(rows)).any():
        keys[is_nan] = largest
    return keys


def _break_ties(xp: Namespace, keys: Array, order: Array, is_tied: Array) -> None:
    """Sorts the elements whose leading bits equal a neighbor's again, by their whole keys."""
    is_in = np.zeros(order.shape, bool)
    is_in[:, 1:] = is_tied
    is_in[:, :-1] |= is_tied
    for row in np.flatnonzero(is_in.any(axis=1)):
        checkpoint()
        tied = order[row][is_in[row]]
        if ((whole := keys[row][tied])[1:] < whole[:-1]).any():
            order[row][is_in[row]] = tied[xp.argsort(whole, kind="stable")]


@kernel("searchsorted", scratch=24, cost=_COST)
def searchsorted(xp: Namespace, x: Array, values: Array, *, side: str) -> Array:
    """NumPy starts each search from the last one's result, so a block's size must be fixed."""
    x, flat = np.ascontiguousarray(x), values.reshape(-1)
    places, block = pool.empty(flat.shape, np.int64), max(_PIECE >> 4, 1)

    def search(start: int, stop: int) -> None:
        for at in range(start * block, stop * block, block):
            places[at : at + block] = x.searchsorted(flat[at : at + block], side)

    spread(search, -(-flat.size // block), 4 * block * x.size.bit_length())
    return places.reshape(values.shape)
