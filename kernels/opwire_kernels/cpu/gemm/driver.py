"""Writes the loops of a product around its micro-kernel. The code holds no size or stride.

An item of the task is a block of one product's rows and columns. Its sums are taken a block of
terms at a time, and each of those a panel at a time. The task's arrays are the `Settings`, the
batch axes, the scratch, the left and right operands, and then those of the `Finisher`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opwire_kernels.codegen.epilogue import Varies
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cpu.codegen.control import Variable, loop, when
from opwire_kernels.cpu.codegen.memory import CACHE_LINE, Pointer
from opwire_kernels.cpu.codegen.parallel import Task
from opwire_kernels.cpu.codegen.vector import Vector, minimum, where
from opwire_kernels.cpu.gemm.finishing import Finisher
from opwire_kernels.cpu.gemm.routines import call
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES, PREFETCHES, TILE_ROWS, tile_count, tiles_of

_SETTINGS, _AXES, _SCRATCH, _LEFT, _RIGHT, _FINISHER = range(6)


class Settings(NamedTuple):
    """Ints, or `Vector`s to the code that reads them. Strides and offsets are in bytes."""

    multiply: Any
    pack: Any
    """The routines' addresses."""
    rows: Any
    columns: Any
    depth: Any
    width: Any
    """Of the result, which may have the columns of several products."""
    batch_axes: Any
    row_blocks: Any
    column_blocks: Any
    block_depth: Any
    left_row_stride: Any
    left_term_stride: Any
    right_term_stride: Any
    right_column_stride: Any
    panel_stride: Any
    """Not 0 if the right operand is in panels already."""
    copy_stride: Any
    """Not 0 if each block of the left operand is copied. It is then the copy's row stride."""
    copy_offset: Any
    sums_offset: Any
    scratch_bytes: Any
    """For each thread: a panel, the copy, and the sums so far."""


class BatchAxis(NamedTuple):
    """Its size, and how far a step along it moves in the operands and in the result."""

    size: Any
    left: Any
    right: Any
    row: Any
    column: Any


class Rows(NamedTuple):
    """A block of the left operand, as the micro-kernel reads it."""

    address: Vector
    row_stride: Vector
    term_stride: Vector


class Block(NamedTuple):
    """Part of one product."""

    corner: BatchAxis
    """Where that product starts."""
    row: Vector
    rows: Vector
    column: Vector
    columns: Vector


class Driver:
    def __init__(self, program: ScalarProgram, operands: tuple[Varies, ...]) -> None:
        self.task = task = Task.new()
        table = task.array(_SETTINGS)
        self.settings = settings = Settings(*[table[k] for k in range(len(Settings._fields))])
        self.more_settings = table + 8 * len(settings)
        self.dtype, self.left = program.inputs[0], task.arrays[_LEFT]
        self.panel_width = PANEL_BYTES // self.dtype.itemsize
        arrays = [task.array(_FINISHER + k) for k in range(len(program.inputs + program.outputs))]
        self.finisher = Finisher(program, operands, arrays, settings.width)
        self.scratch = aligned(task.arrays[_SCRATCH]) + task.thread * settings.scratch_bytes

    @classmethod
    def render(cls, *args: Any) -> str:
        driver = cls(*args)
        for item in loop(driver.task.stop, driver.task.start):
            driver.compute(driver._block(item))
        return driver.task.source()

    def left_block(
        self, left: Vector, row: Vector, term: Vector, rows: Vector, terms: Vector
    ) -> Rows:
        """Terms that lie far apart would crowd a few sets of the cache, so they are copied."""
        s, copy = self.settings, self.scratch + self.settings.copy_offset
        strides = s.left_row_stride, s.left_term_stride
        corner = left + row * strides[0] + term * strides[1]
        with when(is_copied := s.copy_stride != 0):
            call(s.pack, rows, terms, corner, *strides, copy, s.copy_stride)
        return Rows(
            where(is_copied, copy, corner),
            where(is_copied, s.copy_stride, s.left_row_stride),
            where(is_copied, self.dtype.itemsize, s.left_term_stride),
        )

    def compute(self, block: Block) -> None:
        s, width, (corner, row, rows, first, columns) = self.settings, self.panel_width, block
        for term in loop(s.depth, step=s.block_depth):
            terms = minimum(s.depth - term, s.block_depth)
            left = self.left_block(corner.left, row, term, rows, terms)
            # While one panel is multiplied, each tile prefetches its share of the next. With few
            # rows there is no time to hide it in, and the CPU's own prefetching does better.
            steps = tile_count(rows) * PREFETCHES
            ahead_step = minimum((steps + (PANEL_BYTES - 1)) // steps, CACHE_LINE)
            ahead_step = where((s.panel_stride != 0) & (rows > 2 * TILE_ROWS), ahead_step, 0)
            for done in loop(columns, step=width):
                column, count = first + done, minimum(columns - done, width)
                panel = self._panel(corner.right, term, column, terms, count)
                wrapped = panel - done // width * s.panel_stride + terms * PANEL_BYTES
                is_last = (done + width >= columns) & (term + terms < s.depth)
                ahead = Variable(where(is_last, wrapped, panel + s.panel_stride))
                for i, height in tiles_of(rows):
                    # Sums that need no later block can all use the same place.
                    slot = where(terms < s.depth, done // width * rows + i, 0)
                    tile = Pointer.at(self.scratch + s.sums_offset + slot * PANEL_BYTES)
                    factors = left.address + i * left.row_stride, *left[1:], panel
                    prefetches = ahead.value, ahead_step
                    call(s.multiply, height, count, terms, *factors, tile, term, *prefetches)
                    ahead.value += terms * PREFETCHES * ahead_step
                    with when(term + terms == s.depth):
                        place = corner.row + row + i, corner.column + column
                        self.finisher.finish(tile, *place, height, count)

    def _block(self, item: Vector) -> Block:
        s, above = self.settings, item // self.settings.column_blocks
        starts = self.left, self.task.arrays[_RIGHT], item.like(0), item.like(0)
        corner = offsets(above // s.row_blocks, self.task.array(_AXES), s.batch_axes, starts)
        return Block(
            BatchAxis(1, *corner),
            *_share(above % s.row_blocks, s.row_blocks, s.rows, TILE_ROWS),
            *_share(item % s.column_blocks, s.column_blocks, s.columns, self.panel_width),
        )

    def _panel(
        self, right: Vector, term: Vector, column: Vector, terms: Vector, columns: Vector
    ) -> Vector:
        s = self.settings
        with when(s.panel_stride == 0):
            strides = s.right_term_stride, s.right_column_stride
            corner = right + term * strides[0] + column * strides[1]
            call(s.pack, terms, columns, corner, *strides, self.scratch, PANEL_BYTES)
        packed = right + column // self.panel_width * s.panel_stride + term * PANEL_BYTES
        return where(s.panel_stride == 0, self.scratch, packed)


def aligned(address: Vector) -> Vector:
    """Rounded up to a cache line."""
    return (address + (CACHE_LINE - 1)) & -CACHE_LINE


def offsets(number: Vector, axes: Pointer, count: Vector, starts: Sequence[Vector]) -> list[Vector]:
    """The starts, moved to one item of a batch. Each axis has its size, and a step for each."""
    rest, places = Variable(number), [*map(Variable, starts)]
    for axis in loop(count):
        entry = axes + axis * (8 + 8 * len(starts))
        index, rest.value = rest.value % entry[0], rest.value // entry[0]
        for k, place in enumerate(places, 1):
            place.value += index * entry[k]
    return [place.value for place in places]


def _share(number: Vector, shares: Vector, size: Vector, unit: int) -> tuple[Vector, Vector]:
    """The start and length of one of nearly equal shares, which are made of whole units."""
    units = (size + (unit - 1)) // unit
    start, stop = [units * k // shares * unit for k in (number, number + 1)]
    return start, minimum(stop, size) - start
