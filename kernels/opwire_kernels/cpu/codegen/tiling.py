"""Chooses the loops in which a generated kernel visits its operands, and cuts them into tiles.

From the outside in, the loops are: over tiles; over a tile's rows; and over its columns, a vector
at a time. Reduced axes that are not the columns add serial loops.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from opwire_kernels.codegen.program import Domain, Shape
from opwire_kernels.layout import merge_axes
from opwire_kernels.table import Array

CONTIGUOUS, BROADCAST, STRIDED = range(3)
"""How an operand's elements lie along the columns."""
MAX_TERMS_ACROSS = 512
"""The lanes may hold different rows only if each has at most this many terms."""

_SHORT = 8
"""Along a shorter axis, most lanes would idle."""
_MIN_TILE, _MAX_TILE, _TILES = 1 << 12, 1 << 16, 256
_SQUARE_SIDE = 64
# Wide tiles stream best, but a tile runs on one core and cannot be cancelled.
_MIN_WIDTH, _MAX_WIDE_TILE = 1 << 10, 1 << 20


class Nest(NamedTuple):
    """All that a kernel's code knows of the loops. Operands are the inputs and then the outputs."""

    accesses: tuple[int, ...]
    is_inner: tuple[bool, ...]
    """Whether each operand changes within a row. The others are read or written once for each."""
    serial_loops: int
    is_across: bool
    """Whether each lane holds a row of its own. Otherwise the columns are terms of one row."""


class Tiling(NamedTuple):
    nest: Nest
    tile_count: int
    tile_size: int
    axes: Array
    """A table of int64. After the rank, each axis has its size, its tile's, and each stride.

    The order is the columns, the serial loops, the rows, and then the rest from the inside out.
    """


class _Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]


@lru_cache(1024)
def tiling_for(
    domain: Domain, strides: tuple[Shape, ...], itemsizes: tuple[int, ...], in_passes: bool
) -> Tiling:
    """Each operand's strides are for its axes that are longer than 1."""
    shapes = (*domain.inputs, *domain.outputs)
    views = [_in_domain(own, iter(steps)) for own, steps in zip(shapes, strides, strict=True)]
    reduced = _merged(domain, views, domain.reduced)
    kept = _merged(domain, views, [k for k in range(len(domain.shape)) if k not in domain.reduced])
    unit = _Axis(1, (0,) * len(views))
    if domain.reduced and not reduced:  # The last chunk of a row may have a single term.
        reduced = [unit]

    may_be_across = not in_passes or domain.row_length <= MAX_TERMS_ACROSS
    candidates = (kept if may_be_across else []) + reduced
    columns = _best_for_vectors(candidates or [unit], itemsizes, len(domain.inputs))
    is_across = bool(reduced) and not any(axis is columns for axis in reduced)
    kept, serial = [[axis for axis in axes if axis is not columns] for axes in (kept, reduced)]
    accesses = tuple(map(_access, columns.strides, itemsizes))
    # A strided operand is best read in squares, whose rows go along its own densest axis.
    strided = [k for k, access in enumerate(accesses) if access == STRIDED][:1]
    rows = min(
        kept[::-1] or [unit], key=lambda axis: [abs(axis.strides[k]) or math.inf for k in strided]
    )
    outer = [axis for axis in kept if axis is not rows]

    terms = math.prod([axis.size for axis in serial])
    size = min(max(domain.size // _TILES, _MIN_TILE), _MAX_TILE)
    if reduced and not is_across:
        width = columns.size
    else:
        width = size // terms // (min(rows.size, _SQUARE_SIDE) if strided else 1)
        width = max(width, 0 if strided else min(_MIN_WIDTH, _MAX_WIDE_TILE // terms))
        width = min(max(width - width % _SQUARE_SIDE, _SQUARE_SIDE), columns.size)
    height = min(max(size // (width * terms), 1), rows.size)

    axes = [columns, *serial[::-1], rows, *outer[::-1]]
    tile = [width, *[axis.size for axis in serial[::-1]], height, *[1] * len(outer)]
    table = [
        n
        for axis, extent in zip(axes, tile, strict=True)
        for n in (axis.size, extent, *axis.strides)
    ]
    is_inner = [*map(domain.varies_in_rows, shapes)] if reduced else [*map(bool, columns.strides)]
    return Tiling(
        Nest(accesses, tuple(is_inner), len(serial), is_across),
        math.prod([-(-axis.size // extent) for axis, extent in zip(axes, tile, strict=True)]),
        math.prod(tile),
        np.array([len(axes), *table], np.int64),
    )


def _in_domain(shape: Shape, strides: Iterator[int]) -> list[int]:
    return [next(strides) if size > 1 else 0 for size in shape]


def _merged(domain: Domain, views: Sequence[Sequence[int]], axes: Sequence[int]) -> list[_Axis]:
    shape = [domain.shape[axis] for axis in axes]
    sizes, strides = merge_axes(shape, [(shape, [view[axis] for axis in axes]) for view in views])
    merged = map(_Axis, sizes, zip(*strides, strict=True))
    return [axis for axis in merged if axis.size > 1]


def _best_for_vectors(axes: Sequence[_Axis], itemsizes: Sequence[int], inputs: int) -> _Axis:
    """A long axis along which few operands are strided, outputs above all. The last wins a tie."""

    def drawbacks(axis: _Axis) -> tuple[int, int]:
        is_strided = [access == STRIDED for access in map(_access, axis.strides, itemsizes)]
        return -min(axis.size, _SHORT), sum(is_strided) + 2 * sum(is_strided[inputs:])

    return min(reversed(axes), key=drawbacks)


def _access(stride: int, itemsize: int) -> int:
    return CONTIGUOUS if stride == itemsize else STRIDED if stride else BROADCAST
