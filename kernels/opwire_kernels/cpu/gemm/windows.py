"""Drivers whose left operand is the windows of a contiguous image, with a row for each window.

To them an image is [batch, planes, lines, line], where a line has all the channels of its pixels. A
window is made of *runs*, each of adjacent elements in one line. Masked loads supply the padding.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.codegen.program import Instruction
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import Variable, loop, when
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.operations import emit
from opwire_kernels.cpu.codegen.vector import Vector, constant, fma, minimum, where
from opwire_kernels.cpu.gemm.driver import Block, Driver, Rows
from opwire_kernels.cpu.gemm.tiles import MAX_BLOCK_DEPTH, PANEL_BYTES, PANEL_REGISTERS, REGISTER
from opwire_kernels.portable.convolution import Sweep

MAX_AXES = 3
MAX_POSITION = 1 << 29
"""Positions in a line, its padding included, are computed in 32 bits."""
_UINT32 = np.dtype(np.uint32)


def geometry(
    image: Sequence[int], sweeps: Sequence[Sweep], channels: int, joins_taps: bool
) -> tuple[int, ...]:
    """What these drivers read after their `Settings`. A tap has so many channels of its pixel."""
    missing, pixel = MAX_AXES - len(sweeps), image[-1]
    *sizes, width = [1] * missing + [*image[1:-1]]
    *outer, last = [Sweep(1, 1, 0, 1, 1)] * missing + [*sweeps]
    is_one_run = joins_taps and last.dilation == 1
    runs, length = (1, last.taps * pixel) if is_one_run else (last.taps, channels)
    line = Sweep(last.windows, runs, last.start * pixel, last.stride * pixel, last.dilation * pixel)
    return (
        length,
        width * pixel,
        *sizes,
        (width - 1) * pixel + channels,
        *outer[0],
        *outer[1],
        *line,
    )


class _Place(NamedTuple):
    """Of a window in the image, or of a run in its window."""

    plane: Any
    line: Any
    element: Any
    address: Any


class _Run(NamedTuple):
    place: _Place
    term: Vector
    length: Vector


class _WindowDriver(Driver):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        table, fields = self.more_settings, len(Sweep._fields)
        self.run_length, self.line_length, *self.sizes = [table[k] for k in range(5)]
        firsts = range(5, 5 + MAX_AXES * fields, fields)
        self.sweeps = [Sweep(*[table[first + k] for k in range(fields)]) for first in firsts]  # type: ignore[arg-type]
        self.lanes = REGISTER // self.dtype.itemsize
        self._runs = Pointer.on_stack(self.task.builder, 48 * MAX_BLOCK_DEPTH)

    def list_runs(self, term: Vector, terms: Vector) -> Vector:
        """Prepare `runs` for these terms of a window. Gives how many runs they lie in."""
        first, length = term // self.run_length, self.run_length
        count = (term + terms - 1) // length - first + 1
        for k in loop(count):
            start = where(k == 0, term, (first + k) * length)
            taps = _digits(first + k, [sweep.taps for sweep in self.sweeps])[1:]
            plane, line, element = [t * s.dilation for t, s in zip(taps, self.sweeps, strict=True)]
            place = self._place(term.like(0), plane, line, element + start - (first + k) * length)
            stop = minimum((first + k + 1) * length, term + terms)
            for field, value in enumerate([*place, start - term, stop - start]):
                (self._runs + k * 48)[field] = value
        return count

    def runs(self, count: Vector) -> Iterator[_Run]:
        for k in loop(count):
            *place, term, length = [(self._runs + k * 48)[field] for field in range(6)]
            yield _Run(_Place(*place), term, length)

    def windows(
        self, image: Vector, first: Vector, count: Vector
    ) -> Iterator[tuple[Vector, _Place]]:
        sizes: list[Any] = [sweep.windows for sweep in self.sweeps]
        batch, *indices = map(Variable, _digits(first, sizes))
        for k in loop(count):
            pairs = zip(indices, self.sweeps, strict=True)
            corner = [index.value * sweep.stride + sweep.start for index, sweep in pairs]
            start = image + batch.value * self._offset(self.sizes[0], k.like(0), k.like(0))
            yield k, self._place(start, *corner)
            indices[-1].value += 1
            for index, outer, size in [*zip(indices, [batch, *indices], sizes, strict=False)][::-1]:
                with when(index.value == size):
                    index.value, outer.value = k.like(0), outer.value + 1

    def load(self, window: _Place, run: _Place, offset: Vector, padding: float) -> Vector:
        """A register from `offset` elements into a run. Lanes past the run's end are arbitrary."""
        plane, line, element, address = [a + b for a, b in zip(window, run, strict=True)]
        is_inside = (plane.bits < self.sizes[0].bits) & (line.bits < self.sizes[1].bits)
        limit = cast(where(is_inside, self.sizes[2], 0), _UINT32).broadcast(self.lanes)
        steps = ", ".join([f"i32 {k}" for k in range(self.lanes)])
        positions = cast(element + offset, _UINT32).broadcast(self.lanes)
        mask = positions + Vector(plane.builder, _UINT32, self.lanes, f"<{steps}>") < limit
        outside = constant(plane.builder, padding, self.dtype, self.lanes)
        source = Pointer.at(address + offset * self.dtype.itemsize)
        return outside.assign(f"call {outside.type} @llvm.masked.load({source}, {mask}, {outside})")

    def _place(self, start: Vector, plane: Vector, line: Vector, element: Vector) -> _Place:
        return _Place(plane, line, element, start + self._offset(plane, line, element))

    def _offset(self, plane: Vector, line: Vector, element: Vector) -> Vector:
        return ((plane * self.sizes[1] + line) * self.line_length + element) * self.dtype.itemsize


class ConvolutionDriver(_WindowDriver):
    """Gathers one block of the windows at a time, which then stays in the cache."""

    def left_block(
        self, left: Vector, row: Vector, term: Vector, rows: Vector, terms: Vector
    ) -> Rows:
        s, size = self.settings, self.dtype.itemsize
        copy, count = self.scratch + s.copy_offset, self.list_runs(term, terms)
        for i, window in self.windows(left, row, rows):
            for run in self.runs(count):
                target = Pointer.at(copy + i * s.copy_stride + run.term * size)
                # A store may spill into the next run's place, which is written later.
                for offset in loop(run.length, step=self.lanes):
                    (target + offset * size).store(self.load(window, run.place, offset, 0))
        return Rows(copy, s.copy_stride, row.like(size))


class DepthwiseDriver(_WindowDriver):
    """Each channel has its own weights, and a lane to itself. A run is one tap."""

    padding = 0.0

    def combine(self, total: Vector, x: Vector, weights: Pointer) -> Vector:
        return fma(x, weights.load(self.dtype, self.lanes), total)

    def compute(self, block: Block) -> None:
        s, width, corner = self.settings, self.panel_width, block.corner
        count = self.list_runs(s.depth.like(0), s.depth * self.run_length)
        tile = Pointer.on_stack(self.task.builder, PANEL_BYTES)
        start = constant(self.task.builder, self.padding, self.dtype, self.lanes)
        for i, window in self.windows(corner.left, block.row, block.rows):
            for column in loop(stop := block.column + block.columns, block.column, width):
                totals = [Variable(start) for _ in range(PANEL_REGISTERS)]
                weights = Variable(corner.right + column // width * s.panel_stride)
                for run in self.runs(count):
                    for j, total in enumerate(totals):
                        x = self.load(window, run.place, column + j * self.lanes, self.padding)
                        own = Pointer.at(weights.value + j * REGISTER)
                        total.value = self.combine(total.value, x, own)
                    weights.value += PANEL_BYTES
                for j, total in enumerate(totals):
                    (tile + j * REGISTER).store(total.value)
                columns = minimum(stop - column, width)
                self.finisher.finish(tile, block.row + i, column, i.like(1), columns)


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
