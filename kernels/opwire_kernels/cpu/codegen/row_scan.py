"""Running sums and products along the last axis, with a row in each vector lane.

A cache line from each of several rows is transposed in registers, scanned, and transposed back. So
each row's terms are still combined one by one, in float64.
"""

import operator

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen import jit, parallel, target
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop
from opwire_kernels.cpu.codegen.memory import CACHE_LINE, Pointer, first_lanes
from opwire_kernels.cpu.codegen.vector import FLOAT64, Vector, constant, minimum, transposed, where
from opwire_kernels.cpu.flags import OUT_OF_RANGE
from opwire_kernels.cpu.simd import STREAMED_FROM
from opwire_kernels.table import Array

ROWS = target.REGISTER_BYTES // FLOAT64.itemsize
_BYTES_AHEAD = 512


def scan_rows(x: Array, out: Array, multiplies: bool, exclusive: bool, reverse: bool) -> bool:
    """For contiguous matrices of floats. False if a total overflowed or underflowed."""
    count, length = x.shape
    code = jit.compiled(_source, x.dtype, multiplies, exclusive, reverse)
    settings = np.array([count, length, out.nbytes >= STREAMED_FROM], np.int64)
    flags = parallel.spread(code, -(-count // ROWS), ROWS * length, (settings, x, out))
    return not flags & OUT_OF_RANGE


def _source(dtype: DType, multiplies: bool, exclusive: bool, reverse: bool) -> str:
    task = parallel.Task.new()
    settings, x, out = map(task.array, range(3))
    count, length, width = settings[0], settings[1], CACHE_LINE // dtype.itemsize
    row_bytes, blocks = length * dtype.itemsize, (length + (width - 1)) // width
    streams = (settings[2] != 0) & ((out.address | row_bytes) % CACHE_LINE == 0)
    # Adding -0.0 changes nothing, not even the sign of a zero.
    combine, identity = (operator.mul, 1.0) if multiplies else (operator.add, -0.0)

    for group in loop(task.stop, task.start):
        # Past the last row, the lanes repeat it.
        rows = [minimum(group * ROWS + k, count - 1) * row_bytes for k in range(ROWS)]
        total = Variable(constant(task.builder, identity, FLOAT64, ROWS))
        for number in loop(blocks):
            block = blocks - 1 - number if reverse else number
            places, left = [row + block * CACHE_LINE for row in rows], length - block * width
            for place in places:
                (x + place + (-_BYTES_AHEAD if reverse else _BYTES_AHEAD)).prefetch()
            lines = _load([x + place for place in places], dtype, left, identity)
            columns = _as_columns(lines)
            for k in reversed(range(width)) if reverse else range(width):
                before = total.value
                total.value = combine(before, cast(columns[k], FLOAT64))
                columns[k] = cast(before if exclusive else total.value, dtype)
            _store([out + place for place in places], _as_lines(columns), left, streams)
    return task.source()


def _load(places: list[Pointer], dtype: DType, left: Vector, filler: float) -> list[Vector]:
    """A cache line at each place, with `filler` after the `left` elements that remain."""
    width = CACHE_LINE // dtype.itemsize
    lines = [Variable(constant(left.builder, 0, dtype, width)) for _ in places]
    for is_whole in both_ways(left >= width, is_likely=True):
        for line, place in zip(lines, places, strict=True):
            if is_whole:
                line.value = place.load(dtype, width)
            else:
                some = place.load_some(dtype, width, left)
                line.value = where(first_lanes(left, width), some, filler)
    return [line.value for line in lines]


def _store(places: list[Pointer], lines: list[Vector], left: Vector, streams: Vector) -> None:
    pairs = list(zip(places, lines, strict=True))
    for is_whole in both_ways(left >= lines[0].lanes, is_likely=True):
        if is_whole:
            for is_streamed in both_ways(streams):
                for place, line in pairs:
                    (Pointer.stream if is_streamed else Pointer.store)(place, line)
        else:
            for place, line in pairs:
                place.store_some(line, left)


def _as_columns(lines: list[Vector]) -> list[Vector]:
    vectors, starts = transposed(lines), range(0, lines[0].lanes, ROWS)
    return [vector.shuffle(range(start, start + ROWS)) for start in starts for vector in vectors]


def _as_lines(columns: list[Vector]) -> list[Vector]:
    vectors = [columns[k::ROWS] for k in range(ROWS)]
    while len(vectors[0]) > 1:
        lanes = range(2 * vectors[0][0].lanes)
        vectors = [[v[k].shuffle(lanes, v[k + 1]) for k in range(0, len(v), 2)] for v in vectors]
    return transposed([whole for (whole,) in vectors])
