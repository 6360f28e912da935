"""Copies part of a matrix of any strides into rows of whole registers, such as a panel's."""

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.control import both_ways, loop
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.vector import Vector, minimum, transposed
from opwire_kernels.cpu.gemm.tiles import REGISTER

_ROWS_AHEAD = 48


def pack(
    dtype: DType,
    rows: Vector,
    columns: Vector,
    source: Vector,
    row_stride: Vector,
    column_stride: Vector,
    target: Vector,
    target_stride: Vector,
) -> None:
    """A routine. The target needs room for both sizes, rounded up to the lanes of a register.

    The lanes after the last column repeat elements of their row, so that they raise no new flag.
    """
    size, lanes = dtype.itemsize, REGISTER // dtype.itemsize

    def read(row: Vector, column: Vector) -> Pointer:
        return Pointer.at(source + row * row_stride + column * column_stride)

    def write(row: Vector, column: Vector, x: Vector) -> None:
        Pointer.at(target + row * target_stride + column * size).store(x)

    for is_transposed in both_ways((row_stride == size) & (column_stride != size)):
        if is_transposed:
            for column in loop(columns, step=lanes):
                starts = [
                    read(rows.like(0), minimum(column + k, columns - 1)) for k in range(lanes)
                ]
                for row in loop(rows, step=lanes):
                    places, count = [start + row * size for start in starts], rows - row
                    for place in places:
                        (place + column_stride * lanes).prefetch(level=2)
                    square = [x.load_some(dtype, lanes, minimum(count, lanes)) for x in places]
                    for k, x in enumerate(transposed(square)):
                        write(row + k, column, x)
            continue
        for is_adjacent in both_ways(column_stride == size):
            for row in loop(rows):
                for column in loop(columns, step=lanes):
                    place, count = read(row, column), minimum(columns - column, lanes)
                    (place + row_stride * _ROWS_AHEAD).prefetch(level=2)
                    stride = None if is_adjacent else column_stride
                    write(row, column, place.load_some(dtype, lanes, count, stride))
