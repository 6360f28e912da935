"""Writes the code that applies an epilogue to a tile, and stores the results."""

from collections.abc import Sequence

from opwire_kernels.codegen.epilogue import Varies
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop
from opwire_kernels.cpu.codegen.memory import CACHE_LINE, Pointer
from opwire_kernels.cpu.codegen.operations import emit
from opwire_kernels.cpu.codegen.vector import Vector, constant
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES, REGISTER, TILE_ROWS

_WHOLE = Varies(by_row=True, by_column=True)


class Finisher:
    """`arrays` are the constants in 8 bytes each, the operands and the outputs, all contiguous."""

    def __init__(
        self,
        program: ScalarProgram,
        operands: Sequence[Varies],
        arrays: Sequence[Pointer],
        width: Vector,
    ) -> None:
        self._program, self._width = program, width
        self._constants, *self._arrays = arrays
        self._varies = [*operands, *[_WHOLE] * len(program.outputs)]
        numbers = [*range(1, len(program.inputs)), *program.outputs]
        self._dtypes = [program.dtypes[number] for number in numbers]
        self._lanes = 2 * REGISTER // program.inputs[0].itemsize

    def finish(
        self, tile: Pointer, row: Vector, column: Vector, rows: Vector, columns: Vector
    ) -> None:
        """For a tile whose corner is at this row and column of the result."""
        dtype, lanes = self._program.inputs[0], self._lanes
        for i in loop(rows):
            for j in loop(columns, step=lanes):
                sums = tile + (i * PANEL_BYTES + j * dtype.itemsize)
                self.finish_vector(sums, row + i, column + j, columns - j)

    def finish_vector(self, sums: Pointer, row: Vector, column: Vector, left: Vector) -> None:
        program, lanes, count = self._program, self._lanes, len(self._program.inputs)
        places = [self._place(k, row, column) for k in range(len(self._arrays))]
        sources = [sums, *places[: count - 1]]
        inputs = [Variable(constant(row.builder, 0, dtype, lanes)) for dtype in program.inputs]
        for is_whole in both_ways(left >= lanes, is_likely=True):
            for x, source, dtype, varies in zip(
                inputs, sources, program.inputs, [_WHOLE, *self._varies], strict=False
            ):
                if not varies.by_column:
                    x.value = source.load(dtype).broadcast(lanes)
                elif is_whole:
                    x.value = source.load(dtype, lanes)
                else:
                    x.value = source.load_some(dtype, lanes, left)

        values = [x.value for x in inputs]
        for k, dtype in enumerate(program.constants):
            values.append((self._constants + 8 * k).load(dtype).broadcast(lanes))
        for instruction in program.body:
            values.append(emit(instruction, [values[arg] for arg in instruction.args]))

        for is_whole in both_ways(left >= lanes, is_likely=True):
            for place, number in zip(places[count - 1 :], program.outputs, strict=True):
                if is_whole:
                    place.store(values[number])
                else:
                    place.store_some(values[number], left)
        # The next tile is the one below, which the CPU cannot foresee.
        for place, dtype, varies in zip(places, self._dtypes, self._varies, strict=True):
            for offset in range(0, lanes * dtype.itemsize, CACHE_LINE) if varies == _WHOLE else ():
                (place + (self._width * (TILE_ROWS * dtype.itemsize) + offset)).prefetch(level=2)

    def _place(self, k: int, row: Vector, column: Vector) -> Pointer:
        by_row, by_column = self._varies[k]
        index = row * by_row * self._width + column if by_column else row * by_row
        return self._arrays[k] + index * self._dtypes[k].itemsize
