"""Cuts products into blocks that fit the cache and keep the cores busy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels import pool
from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.codegen import jit, parallel
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.codegen.vector import fma
from opwire_kernels.cpu.gemm import panels, tiles
from opwire_kernels.cpu.gemm.driver import BatchAxis, Settings
from opwire_kernels.cpu.gemm.routines import address_of
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES, REGISTER, TILE_ROWS
from opwire_kernels.table import Array

MAX_DEPTH = 1 << 16
"""A block cannot be cancelled, and at this depth takes some hundredths of a second."""
# A block of the left operand, its sums and two panels share the second level of the cache.
_BLOCK_DEPTH, _BLOCK_TILES, _BLOCK_PANELS = tiles.MAX_BLOCK_DEPTH, 32, 2048 // PANEL_BYTES
# Nothing prefetches a block's first panel, so small products get only one block for each core.
_MIN_BLOCK_WORK, _BLOCKS_PER_CORE = 1 << 17, 8
_KEPT_BY_MALLOC = 1 << 24
TERMS_PER_ELEMENT, _START_UP = 128, 64


class Shape(NamedTuple):
    """Of each product in a batch."""

    rows: int
    columns: int
    depth: int


class Blocks:
    """The settings of a `Driver`, for operands of certain strides."""

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        batch: Sequence[BatchAxis],
        left_strides: Sequence[int],
        right_strides: Sequence[int] | None,
        multiply: int = 0,
        more_settings: Sequence[int] = (),
    ) -> None:
        """A right operand in panels has no strides. `multiply` is another micro-kernel."""
        products = math.prod([axis.size for axis in batch])
        copies = left_strides[1] != dtype.itemsize
        down, across = _grid(shape, dtype, products, copies, right_strides is None)
        settings = Settings(
            multiply=multiply or address_of(tiles.multiply, dtype, fma),
            pack=address_of(panels.pack, dtype),
            **shape._asdict(),
            width=shape.columns + sum([(axis.size - 1) * axis.column for axis in batch]),
            batch_axes=len(batch),
            row_blocks=down,
            column_blocks=across,
            block_depth=_block_depth(shape.depth),
            left_row_stride=left_strides[0],
            left_term_stride=left_strides[1],
            right_term_stride=right_strides[0] if right_strides else 0,
            right_column_stride=right_strides[1] if right_strides else 0,
            panel_stride=0 if right_strides else panel_stride(shape.depth),
            **_scratch_layout(shape, dtype, copies),
        )
        self._tables = np.array([*settings, *more_settings], np.int64), np.array(batch, np.int64)
        self._scratch_bytes = threads.CORES * settings.scratch_bytes + CACHE_LINE
        self._allocate: Any = pool.empty if self._scratch_bytes > _KEPT_BY_MALLOC else np.empty
        self._count, self._cost = products * down * across, _work(shape) // (down * across) + 1
        self._block_size = shape.rows * shape.columns // (down * across)

    def run(self, driver: jit.Compiled, epilogue_cost: int, *arrays: Array) -> int:
        """Takes the driver's arrays from the left operand on. Gives the flags raised."""
        scratch = self._allocate((self._scratch_bytes,), np.uint8)
        cost = self._cost + epilogue_cost * self._block_size
        return parallel.spread(driver, self._count, cost, (*self._tables, scratch, *arrays))


def scratch_bytes(shape: Shape, dtype: DType) -> int:
    return threads.CORES * _scratch_layout(shape, dtype, copies=True)["scratch_bytes"] + CACHE_LINE


def panel_stride(depth: int) -> int:
    return _whole_registers(depth) * PANEL_BYTES


def panel_count(columns: int, dtype: DType) -> int:
    return -(-columns * dtype.itemsize // PANEL_BYTES)


def _whole_registers(count: int) -> int:
    return count + -count % (REGISTER // 4)


def _block_depth(depth: int) -> int:
    """Each block of terms is summed by itself. That affects rounding, so only the depth counts."""
    return -(-depth // -(-depth // _BLOCK_DEPTH))


def _work(shape: Shape) -> int:
    """In elements streamed through memory."""
    rows, columns, depth = shape
    touched = (rows + columns) * depth + rows * columns
    return rows * columns * depth // TERMS_PER_ELEMENT + touched // 2 + _START_UP


def _grid(
    shape: Shape, dtype: DType, products: int, copies_left: bool, is_packed: bool
) -> tuple[int, int]:
    """How many blocks each product has, down and across."""
    height, width = -(-shape.rows // TILE_ROWS), panel_count(shape.columns, dtype)
    down, across = -(-height // _BLOCK_TILES), -(-width // _BLOCK_PANELS)
    cores, most = threads.CORES, products * _work(shape) // _MIN_BLOCK_WORK
    wanted = cores * max(min(most // cores, _BLOCKS_PER_CORE), 1)
    while (count := products * down * across) < wanted or (count % cores and count < 4 * wanted):
        # More blocks down read the right operand more often, and more across, the left one.
        right, left = shape.columns * (2 - is_packed), shape.rows * (1 + copies_left)
        if across < width and (down == height or left * down <= right * across):
            across += 1
        elif down < height:
            down += 1
        else:
            break
    return down, across


def _scratch_layout(shape: Shape, dtype: DType, copies: bool) -> dict[str, int]:
    depth, rows = _block_depth(shape.depth), min(shape.rows, _BLOCK_TILES * TILE_ROWS)
    # An odd number of cache lines, so that the copy's rows fall in different sets of the cache.
    copy_stride = (-(-depth * dtype.itemsize // CACHE_LINE) | 1) * CACHE_LINE * copies
    copy_offset = panel_stride(depth)
    sums_offset = copy_offset + _whole_registers(rows) * copy_stride + CACHE_LINE
    across = min(panel_count(shape.columns, dtype), _BLOCK_PANELS)
    sums = rows * across if depth < shape.depth else TILE_ROWS
    return {
        "copy_stride": copy_stride,
        "copy_offset": copy_offset,
        "sums_offset": sums_offset,
        "scratch_bytes": sums_offset + sums * PANEL_BYTES,
    }
