"""Drivers whose left operand is the windows of a contiguous image, with a row for each window.

To them an image is [batch, planes, lines, line], where a line has all the channels of its pixels. A
window is made of *runs*, each of adjacent elements in one line. Masked loads supply the padding.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.codegen.program import Instruction
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, when
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.operations import emit
from opwire_kernels.cpu.codegen.vector import Vector, constant, fma, minimum, where
from opwire_kernels.cpu.gemm.driver import Block, Driver, Rows
from opwire_kernels.cpu.gemm.tiles import (
    MAX_BLOCK_DEPTH,
    PANEL_BYTES,
    PANEL_REGISTERS,
    REGISTER,
    tiles_of,
)
from opwire_kernels.portable.convolution import Sweep

MAX_AXES = 3
MAX_POSITION = 1 << 29
"""Positions in a line, its padding included, are computed in 32 bits."""
_PIECE_BYTES = 40
_UINT32 = np.dtype(np.uint32)


class Geometry(NamedTuple):
    """Ints, or `Vector`s to the code that reads them. Lengths are in elements."""

    run_length: Any
    line_length: Any
    last_safe_start: Any
    """A window that starts later is too near the array's end to be read in whole registers."""


class _Axis(NamedTuple):
    """A `Sweep`, with the axis's size and the number of starts that keep a window inside."""

    windows: Any
    taps: Any
    start: Any
    stride: Any
    dilation: Any
    size: Any
    inner_starts: Any


def geometry(
    image: Sequence[int], sweeps: Sequence[Sweep], channels: int, joins_taps: bool
) -> list[int]:
    """What these drivers read after their `Settings`. A tap has so many channels of its pixel."""
    missing, pixel = MAX_AXES - len(sweeps), image[-1]
    *sizes, width = [1] * missing + [*image[1:-1]]
    *outer, last = [Sweep(1, 1, 0, 1, 1)] * missing + [*sweeps]
    is_one_run = joins_taps and last.dilation == 1
    runs, length = (1, last.taps * pixel) if is_one_run else (last.taps, channels)
    line = Sweep(last.windows, runs, last.start * pixel, last.stride * pixel, last.dilation * pixel)

    table, reach = list[int](), 0
    limits, pitches = (*sizes, (width - 1) * pixel + channels), (1, sizes[1], width * pixel)
    extents = 1, 1, length
    for sweep, size, pitch, extent in zip((*outer, line), limits, pitches, extents, strict=True):
        span = (sweep.taps - 1) * sweep.dilation
        table += _Axis(*sweep, size, max(size - span - extent + 1, 0))
        reach = reach * pitch + span
    last_safe_start = max(math.prod(image) - reach - length - PANEL_BYTES, -1)
    return [*Geometry(length, width * pixel, last_safe_start), *table]


class _Place(NamedTuple):
    """Of a window in the image, or of a piece in its window."""

    plane: Any
    line: Any
    element: Any
    address: Any


class _Window(NamedTuple):
    row: Vector
    place: _Place
    is_inside: bool


class _WindowDriver(Driver):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        numbers = map(self.more_settings.__getitem__, itertools.count())
        self.geometry = Geometry(*[next(numbers) for _ in Geometry._fields])
        self.axes = [_Axis(*[next(numbers) for _ in _Axis._fields]) for _ in range(MAX_AXES)]
        self.lanes = REGISTER // self.dtype.itemsize
        self._pieces = Pointer.on_stack(self.task.builder, _PIECE_BYTES * MAX_BLOCK_DEPTH)

    def list_pieces(self, term: Vector, terms: Vector, step: Vector | int) -> Vector:
        """Cut these terms of a window into pieces of up to `step` of one run. Gives how many."""
        length, count = self.geometry.run_length, Variable(term.like(0))
        for run in loop((term + terms - 1) // length + 1, term // length):
            taps = _digits(run, [axis.taps for axis in self.axes])[1:]
            plane, line, element = [k * x.dilation for k, x in zip(taps, self.axes, strict=True)]
            first, stop = run * length, minimum((run + 1) * length, term + terms)
            for start in loop(stop, where(first < term, term, first), step):
                place = self._place(term.like(0), plane, line, element + start - first)
                for field, value in enumerate([*place, (start - term) * self.dtype.itemsize]):
                    (self._pieces + count.value * _PIECE_BYTES)[field] = value
                count.value += 1
        return count.value

    def pieces(self, count: Vector) -> Iterator[tuple[_Place, Vector]]:
        """Each one's place, and how many bytes of terms come before it."""
        for offset in loop(count * _PIECE_BYTES, step=_PIECE_BYTES):
            *place, before = [(self._pieces + offset)[k] for k in range(_PIECE_BYTES // 8)]
            yield _Place(*place), before

    def windows(self, image: Vector, first: Vector, count: Vector) -> Iterator[_Window]:
        """The loop's body is written twice: for windows that need no masks, and for the rest."""
        sizes, zero = [axis.windows for axis in self.axes], first.like(0)
        batch, *indices = map(Variable, _digits(first, sizes))
        image_bytes = self._offset(self.axes[0].size, zero, zero)
        last_safe = self.left + self.geometry.last_safe_start * self.dtype.itemsize
        for row in loop(count):
            corner = [k.value * x.stride + x.start for k, x in zip(indices, self.axes, strict=True)]
            place = self._place(image + batch.value * image_bytes, *corner)
            condition = place.address <= last_safe
            for start, axis in zip(corner, self.axes, strict=True):
                condition &= start.bits < axis.inner_starts.bits
            for is_inside in both_ways(condition, is_likely=True):
                yield _Window(row, place, is_inside)
            indices[-1].value += 1
            for index, outer, size in [*zip(indices, [batch, *indices], sizes, strict=False)][::-1]:
                with when(index.value == size):
                    index.value, outer.value = zero, outer.value + 1

    def load(self, window: _Window, piece: _Place, offset: Vector | int, padding: float) -> Vector:
        """A register from `offset` elements into a piece. Lanes past its run are arbitrary."""
        plane, line, element, address = [a + b for a, b in zip(window.place, piece, strict=True)]
        element, address = element + offset, address + offset * self.dtype.itemsize
        if window.is_inside:
            return Pointer.at(address).load(self.dtype, self.lanes)
        planes, lines, length = [axis.size for axis in self.axes]
        has_any = (element + self.lanes).bits < (length + self.lanes).bits
        has_any &= (plane.bits < planes.bits) & (line.bits < lines.bits)
        # Even a load of no lanes is very slow, if its address is in no page.
        source = Pointer.at(where(has_any, address, self.scratch))
        limit = cast(where(has_any, length, 0), _UINT32).broadcast(self.lanes)
        steps = ", ".join([f"i32 {k}" for k in range(self.lanes)])
        positions = cast(element, _UINT32).broadcast(self.lanes)
        mask = positions + Vector(plane.builder, _UINT32, self.lanes, f"<{steps}>") < limit
        outside = constant(plane.builder, padding, self.dtype, self.lanes)
        return outside.assign(f"call {outside.type} @llvm.masked.load({source}, {mask}, {outside})")

    def _place(self, start: Vector, plane: Vector, line: Vector, element: Vector) -> _Place:
        return _Place(plane, line, element, start + self._offset(plane, line, element))

    def _offset(self, plane: Vector, line: Vector, element: Vector) -> Vector:
        elements: Vector = (plane * self.axes[1].size + line) * self.geometry.line_length + element
        return elements * self.dtype.itemsize


class ConvolutionDriver(_WindowDriver):
    """Gathers one block of the windows at a time, which then stays in the cache."""

    def left_block(
        self, left: Vector, row: Vector, term: Vector, rows: Vector, terms: Vector
    ) -> Rows:
        copy, stride = self.scratch + self.settings.copy_offset, self.settings.copy_stride
        count = self.list_pieces(term, terms, self.lanes)
        for window in self.windows(left, row, rows):
            target = Pointer.at(copy + window.row * stride)
            # A store may spill into the next piece's place, which is written later.
            for piece, before in self.pieces(count):
                (target + before).store(self.load(window, piece, 0, padding=0))
        return Rows(copy, stride, row.like(self.dtype.itemsize))


class DepthwiseDriver(_WindowDriver):
    """Each channel has its own weights, and a lane to itself. A run is one tap."""

    padding = 0.0

    def combine(self, total: Vector, x: Vector, weights: Pointer) -> Vector:
        return fma(x, weights.load(self.dtype, self.lanes), total)

    def compute(self, block: Block) -> None:
        s, width, corner = self.settings, self.panel_width, block.corner
        length = self.geometry.run_length
        count = self.list_pieces(length.like(0), s.depth * length, length)
        tile = Pointer.at(self.scratch + s.sums_offset)
        start = constant(self.task.builder, self.padding, self.dtype, self.lanes)
        for i, height in tiles_of(block.rows):
            for column in loop(stop := block.column + block.columns, block.column, width):
                panel = corner.right + column // width * s.panel_stride
                for window in self.windows(corner.left, block.row + i, height):
                    totals = [Variable(start) for _ in range(PANEL_REGISTERS)]
                    weights = Variable(panel)
                    for piece, _ in self.pieces(count):
                        for j, total in enumerate(totals):
                            x = self.load(window, piece, column + j * self.lanes, self.padding)
                            own = Pointer.at(weights.value + j * REGISTER)
                            total.value = self.combine(total.value, x, own)
                        weights.value += PANEL_BYTES
                    for j, total in enumerate(totals):
                        (tile + (window.row * PANEL_BYTES + j * REGISTER)).store(total.value)
                columns = minimum(stop - column, width)
                self.finisher.finish(tile, block.row + i, column, height, columns)


class MaxDriver(DepthwiseDriver):
    padding = -np.inf

    def combine(self, total: Vector, x: Vector, weights: Pointer) -> Vector:
        return emit(Instruction("maximum", (), self.dtype), [total, x])


def _digits(number: Vector, bases: Sequence[Any]) -> list[Vector]:
    """In mixed radix, after what is left over. The last digit changes fastest."""
    digits = []
    for base in reversed(bases):
        digits.append(number % base)
        number //= base
    return [number, *digits[::-1]]
