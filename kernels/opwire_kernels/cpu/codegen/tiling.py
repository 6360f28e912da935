"""Chooses the tiles in which a generated loop visits its operands."""

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from opwire_kernels.cpu.tiles import BUFFERED, CONTIGUOUS, SCALAR, STRIDED, TILE_SIZE
from opwire_kernels.layout import merge_axes
from opwire_kernels.table import Array

Layout: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], int]
"""An array's shape, strides and item size."""

# A row this long repays the cost of starting a tile, and so is read in place.
_LONG_ROW = 512
# Likewise for starting to copy one line of a tile.
_LONG_LINE = 16
_SQUARE_SIDE = math.isqrt(TILE_SIZE)


class Tiling(NamedTuple):
    tile_count: int
    tile_size: int
    accesses: tuple[int, ...]
    """How the loop reads each input: `CONTIGUOUS`, `SCALAR` or `STRIDED`."""
    axes: Array
    operands: Array
    """The two tables that `run_tiles` takes."""


@lru_cache(1024)
def tiling_for(*layouts: Layout) -> Tiling:
    """For a contiguous output, and then the inputs that broadcast to it."""
    shape, strides = merge_axes(layouts[0][0], [layout[:2] for layout in layouts])
    tile = _tile_shape(shape, strides)
    operands = [
        (itemsize, _access(shape, tile, own, itemsize), _line_axis(tile, own, itemsize))
        for own, (_, _, itemsize) in zip(strides, layouts, strict=True)
    ]
    return Tiling(
        math.prod([-(-length // extent) for length, extent in zip(shape, tile, strict=True)]),
        math.prod(tile),
        tuple([CONTIGUOUS if access == BUFFERED else access for _, access, _ in operands[1:]]),
        np.array([shape, tile, *strides], np.int64),
        np.array(operands, np.int64),
    )


def _tile_shape(shape: list[int], strides: list[tuple[int, ...]]) -> list[int]:
    """Whole rows, or part of a long one. Squares make full use of a transposed input's reads."""
    tile, last = [1] * len(shape), len(shape) - 1
    for own in strides:
        densest = min(range(len(shape)), key=lambda axis: abs(own[axis]) or math.inf)
        if own[last] and densest != last:
            tile[densest] = min(shape[densest], _SQUARE_SIDE)
            break
    for axis in reversed(range(len(shape))):
        tile[axis] = min(shape[axis], TILE_SIZE * tile[axis] // math.prod(tile))
        if tile[last] >= _LONG_ROW:
            break
    return tile


def _access(shape: list[int], tile: list[int], strides: tuple[int, ...], itemsize: int) -> int:
    spanned = [axis for axis, extent in enumerate(tile) if extent > 1]
    is_whole_rows = all(tile[axis] == shape[axis] for axis in spanned[1:])
    if is_whole_rows and all(strides[k] == itemsize * math.prod(tile[k + 1 :]) for k in spanned):
        return CONTIGUOUS
    if not any(strides[axis] for axis in spanned):
        return SCALAR
    return STRIDED if spanned == [len(tile) - 1] else BUFFERED


def _line_axis(tile: list[int], strides: tuple[int, ...], itemsize: int) -> int:
    """The axis along which to read a tile: a long one, and of those the densest."""
    if tile[-1] >= _LONG_LINE and abs(strides[-1]) <= itemsize:
        return len(tile) - 1
    return min(
        range(len(tile)), key=lambda k: (-min(tile[k], _LONG_LINE), abs(strides[k]) or math.inf)
    )
