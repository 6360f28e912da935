"""Writes a scalar program as a `Task` over tiles. The code holds no size, stride or constant.

The task's arrays are the tiling's axes, the settings, the scratch, the inputs and the outputs. The
settings are int64: whether outputs may bypass the cache, the bytes of scratch for each saved value,
and then the constants, in 8 bytes each.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from opwire_kernels.codegen.passes import Pass, schedule
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.accumulators import accumulator
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, loop_while
from opwire_kernels.cpu.codegen.memory import CACHE_LINE, Pointer, first_lanes
from opwire_kernels.cpu.codegen.operations import emit
from opwire_kernels.cpu.codegen.parallel import Task
from opwire_kernels.cpu.codegen.tiling import BROADCAST, CONTIGUOUS, STRIDED, Nest
from opwire_kernels.cpu.codegen.vector import Vector, constant, minimum, where

_AXES, _SETTINGS, _SCRATCH, _OPERANDS = range(4)
FIRST_CONSTANT = 2
# Independent registers keep the CPU busy while each waits for its last result.
_REGISTERS_PER_VALUE = 2
_ALIGNED_FROM = 512
"""A row of this many elements repays an extra, partial vector."""


def lanes_for(program: ScalarProgram) -> int:
    widest = max([dtype.itemsize for dtype in program.dtypes])
    return _REGISTERS_PER_VALUE * target.REGISTER_BYTES // widest


def render(program: ScalarProgram, nest: Nest) -> str:
    return _Kernel(program, nest).source()


class _Place(NamedTuple):
    """A position in the loops."""

    pointers: list[Pointer]
    """To each operand's element there."""
    left: Vector | None = None
    """Within the loop over the columns: how many remain."""


class _Kernel:
    def __init__(self, program: ScalarProgram, nest: Nest) -> None:
        self.program, self.nest, self.lanes = program, nest, lanes_for(program)
        self.task = task = Task.new()
        self.schedule, self.instructions = schedule(program, nest.is_inner), program.instructions
        if nest.is_across and not self.schedule.saved:  # Each lane's sum is one long chain.
            self.lanes *= 2
        self.dtypes = [program.dtypes[n] for n in (*range(len(program.inputs)), *program.outputs)]
        """The operands'."""
        self.axes, settings = task.array(_AXES), task.array(_SETTINGS)
        self.may_stream, buffer_bytes = settings[0] != 0, settings[1]
        self.buffers = {
            number: task.array(_SCRATCH)
            + (task.thread * len(self.schedule.saved) + k) * buffer_bytes
            for k, number in enumerate(self.schedule.saved)
        }
        self.outer_lanes = self.lanes if nest.is_across else 1
        self.constants = {
            number: (settings + 8 * (FIRST_CONSTANT + k)).load(dtype)
            for k, (number, dtype) in enumerate(enumerate(program.constants, len(program.inputs)))
        }
        # With a reduction, the rounding would depend on the addresses.
        self._aligns_stores = (
            not program.reductions and nest.accesses[len(program.inputs)] == CONTIGUOUS
        )
        self.rows_axis = 1 + nest.serial_loops
        self.strides = [
            [self._axis(axis)[2 + k] for k in range(len(self.dtypes))]
            for axis in range(self.rows_axis + 1)
        ]

    def source(self) -> str:
        for number in loop(self.task.stop, self.task.start):
            corner, self.extents = self._tile(number)
            for row in self._along(self.rows_axis, corner):
                for place in self._columns(row) if self.nest.is_across else [row]:
                    self._row(place)
        return self.task.source()

    def _axis(self, axis: Vector | int) -> Pointer:
        return self.axes + (axis * (2 + len(self.dtypes)) + 1) * 8

    def _tile(self, number: Vector) -> tuple[_Place, list[Vector]]:
        """Where a tile starts, and its extents along the axes that have loops."""
        builder, count, rest = self.task.builder, len(self.dtypes), Variable(number)
        addresses = [Variable(self.task.arrays[_OPERANDS + k]) for k in range(count)]
        extents = Pointer.on_stack(builder, 8 * (self.rows_axis + 2))
        for axis in loop(self.axes[0]):
            entry = self._axis(axis)
            size, step = entry[0], entry[1]
            tiles = (size + step - 1) // step
            start, rest.value = rest.value % tiles * step, rest.value // tiles
            extents[minimum(axis, self.rows_axis + 1)] = minimum(size - start, step)
            for k, address in enumerate(addresses):
                address.value += start * entry[2 + k]
        corner = _Place([Pointer.at(address.value) for address in addresses])
        return corner, [extents[axis] for axis in range(self.rows_axis + 1)]

    def _along(self, axis: int, place: _Place) -> Iterator[_Place]:
        for k in loop(self.extents[axis]):
            pairs = zip(place.pointers, self.strides[axis], strict=True)
            yield place._replace(pointers=[pointer + k * stride for pointer, stride in pairs])

    def _columns(self, place: _Place) -> Iterator[_Place]:
        steps = [
            stride if access == STRIDED else dtype.itemsize * (access == CONTIGUOUS)
            for access, dtype, stride in zip(
                self.nest.accesses, self.dtypes, self.strides[0], strict=True
            )
        ]
        width, k = self.extents[0], Variable(self.extents[0].like(0))
        first = len(self.program.inputs)
        step = Variable(width.like(self.lanes))
        if self._aligns_stores:  # By a shorter first step.
            gap = -place.pointers[first].address % CACHE_LINE // self.dtypes[first].itemsize
            step.value = where(
                (gap > 0) & (gap < self.lanes) & (width >= _ALIGNED_FROM), gap, self.lanes
            )
        for _ in loop_while(lambda: k.value < width):
            at = k.value
            pointers = [
                pointer + at * size for pointer, size in zip(place.pointers, steps, strict=True)
            ]
            yield _Place(
                pointers, minimum(width - at, step.value) if self._aligns_stores else width - at
            )
            k.value, step.value = at + step.value, width.like(self.lanes)

    def _terms(self, place: _Place, axis: int) -> Iterator[_Place]:
        """The loops over a row, from a serial axis inwards."""
        if axis:
            for inner in self._along(axis, place):
                yield from self._terms(inner, axis - 1)
        else:
            yield from [place] if self.nest.is_across else self._columns(place)

    def _row(self, place: _Place) -> None:
        """All the work for one row, or for one in each lane."""
        inputs, is_inner = len(self.program.inputs), self.nest.is_inner
        outer = {number: x.broadcast(self.outer_lanes) for number, x in self.constants.items()}
        outer |= self._load(place, [number for number in range(inputs) if not is_inner[number]])
        for each in self.schedule.passes:
            self._compute(each.before, outer)
            self._pass(each, place, outer)
        self._compute(self.schedule.after, outer)
        outputs = enumerate(self.program.outputs, inputs)
        if results := {k: outer[number] for k, number in outputs if not is_inner[k]}:
            for count in self._fills(place):
                self._store(place, results, count)

    def _pass(self, work: Pass, row: _Place, outer: dict[int, Vector]) -> None:
        """One loop over the row. It adds the results of its reductions to `outer`."""
        builder, lanes, inputs = self.task.builder, self.lanes, len(self.program.inputs)
        values = {number: x.broadcast(lanes) for number, x in outer.items()}
        totals = {}
        for number in work.reductions:
            op, _, dtype = self.instructions[number]
            totals[number] = accumulator(op, builder, dtype, lanes)
        seen = Variable(constant(builder, 0))

        for place in self._terms(row, self.nest.serial_loops):
            assert place.left is not None
            slots = {
                n: buffer + seen.value * self.program.dtypes[n].itemsize
                for n, buffer in self.buffers.items()
            }
            seen.value += lanes if self.nest.is_across else minimum(place.left, lanes)
            values |= self._load(place, [number for number in work.loaded if number < inputs])
            values |= {
                n: slots[n].load(self.program.dtypes[n], lanes) for n in work.loaded if n >= inputs
            }
            if work is self.schedule.passes[-1] and work is not self.schedule.passes[0]:
                self._prefetch_next_row(place)
            self._compute(work.computed, values)
            for number in slots.keys() & work.computed:
                slots[number].store(values[number])
            results = {inputs + k: values[self.program.outputs[k]] for k in work.stored}
            # Across rows, the lanes past the last column are never stored, and so need no mask.
            for count in [None] if self.nest.is_across and not results else self._fills(place):
                for number, total in totals.items():
                    term = values[self.instructions[number].args[0]]
                    total.add(
                        term
                        if count is None
                        else where(first_lanes(count, lanes), term, total.identity)
                    )
                self._store(
                    place, results, count, None if count else self._streams(place, work.stored)
                )
        outer |= {
            number: total.result(folds=not self.nest.is_across) for number, total in totals.items()
        }

    def _prefetch_next_row(self, place: _Place) -> None:
        """Later passes read from the cache, and would leave memory idle."""
        for k, dtype in enumerate(self.program.inputs):
            if (
                self.nest.is_inner[k]
                and self.nest.accesses[k] == CONTIGUOUS
                and not self.nest.is_across
            ):
                for offset in range(0, self.lanes * dtype.itemsize, CACHE_LINE):
                    (place.pointers[k] + self.strides[self.rows_axis][k] + offset).prefetch(2)

    def _compute(self, numbers: Sequence[int], values: dict[int, Vector]) -> None:
        for number in numbers:
            instruction = self.instructions[number]
            values[number] = emit(instruction, [values[arg] for arg in instruction.args])

    def _fills(self, place: _Place) -> Iterator[Vector | None]:
        """A branch for a whole vector, which is given None, and one for the last few columns."""
        if place.left is None:
            yield None
        else:
            for is_whole in both_ways(place.left >= self.lanes, is_likely=True):
                yield None if is_whole else place.left

    def _load(self, place: _Place, inputs: Sequence[int]) -> dict[int, Vector]:
        lanes, pointers = 1 if place.left is None else self.lanes, place.pointers
        scalars = [k for k in inputs if lanes == 1 or self.nest.accesses[k] == BROADCAST]
        values = {k: pointers[k].load(self.dtypes[k]).broadcast(lanes) for k in scalars}
        zeros = {
            k: constant(self.task.builder, 0, self.dtypes[k], lanes)
            for k in inputs
            if k not in values
        }
        loaded = {k: Variable(zero) for k, zero in zeros.items()}
        for count in self._fills(place) if loaded else ():
            for k, variable in loaded.items():
                dtype, stride = self.dtypes[k], self._stride(k)
                if count is not None:
                    variable.value = pointers[k].load_some(dtype, lanes, count, stride)
                elif stride:
                    variable.value = pointers[k].gather(dtype, lanes, stride)
                else:
                    variable.value = pointers[k].load(dtype, lanes)
        return values | {k: variable.value for k, variable in loaded.items()}

    def _store(
        self,
        place: _Place,
        results: dict[int, Vector],
        count: Vector | None,
        streams: Vector | None = None,
    ) -> None:
        if count is None and streams:
            for is_streamed in both_ways(streams):
                for k, x in results.items():
                    (Pointer.stream if is_streamed else Pointer.store)(place.pointers[k], x)
            return
        for k, x in results.items():
            if x.lanes == 1 or (count is None and not self._stride(k)):
                place.pointers[k].store(x)
            else:
                place.pointers[k].store_some(
                    x, count or constant(x.builder, x.lanes), self._stride(k)
                )

    def _streams(self, place: _Place, stored: Sequence[int]) -> Vector | None:
        """Whether these outputs bypass the cache, or None if they never can."""
        operands = [len(self.program.inputs) + k for k in stored]
        if self.nest.serial_loops or not operands or any(map(self._stride, operands)):
            return None
        addresses = reduce(operator.or_, [place.pointers[k].address for k in operands])
        return self.may_stream & (addresses % CACHE_LINE == 0)

    def _stride(self, operand: int) -> Vector | None:
        return self.strides[0][operand] if self.nest.accesses[operand] == STRIDED else None
