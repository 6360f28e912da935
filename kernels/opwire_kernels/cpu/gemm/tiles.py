"""The micro-kernel, which multiplies a few rows by one panel."""

from collections.abc import Callable, Iterator

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, when
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.vector import Vector, constant

IS_TUNED = target.IS_SUPPORTED and target.IS_X86
REGISTER = target.REGISTER_BYTES
# A tile takes 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
TILE_ROWS, PANEL_REGISTERS = 6, 4 if REGISTER == 64 else 2
PANEL_BYTES = PANEL_REGISTERS * REGISTER
"""The length of a panel's row, and of a tile's."""
MAX_BLOCK_DEPTH = 384
"""The most terms that one call adds, so that its panel stays in the cache."""
PREFETCHES = PANEL_REGISTERS // 2
"""For each term."""


def multiply(
    dtype: DType,
    multiply_add: Callable[[Vector, Vector, Vector], Vector],
    rows: Vector,
    columns: Vector,
    depth: Vector,
    left: Vector,
    row_stride: Vector,
    term_stride: Vector,
    panel: Vector,
    tile: Vector,
    adds: Vector,
    ahead: Vector,
    ahead_step: Vector,
) -> None:
    """A routine that stores the product in `tile`, or adds it if `adds` is not 0.

    Terms are added in order, so the bits do not depend on the tile's size. Meanwhile it prefetches
    from `ahead` on, in steps of `ahead_step` bytes.
    """
    lanes = REGISTER // dtype.itemsize
    zero = constant(rows.builder, 0, dtype, lanes)
    for height, width in _sizes(rows, (columns + lanes - 1) // lanes):
        sums = {(i, j): Variable(zero) for i in range(height) for j in range(width)}
        starts = [Pointer.at(left + row_stride * i) for i in range(height)]
        offset, wanted = Variable(depth.like(0)), Variable(ahead)
        for line in loop(panel + depth * PANEL_BYTES, panel, PANEL_BYTES):
            right = [Pointer.at(line + j * REGISTER).load(dtype, lanes) for j in range(width)]
            for i, start in enumerate(starts):
                factor = (start + offset.value).load(dtype).broadcast(lanes)
                for j in range(width):
                    sums[i, j].value = multiply_add(factor, right[j], sums[i, j].value)
            offset.value += term_stride
            for n in range(PREFETCHES):
                Pointer.at(wanted.value + ahead_step * n).prefetch(level=2)
            wanted.value += ahead_step * PREFETCHES
        for is_added in both_ways(adds != 0):
            for (i, j), total in sums.items():
                place = Pointer.at(tile) + (i * PANEL_BYTES + j * REGISTER)
                place.store(total.value + place.load(dtype, lanes) if is_added else total.value)


def tiles_of(rows: Vector) -> Iterator[tuple[Vector, Vector]]:
    """A loop over each tile's first row and height. Heights are even, as a low tile is slow."""
    count, first = tile_count(rows), Variable(rows.like(0))
    height, taller = rows // count, rows % count
    for number in loop(count):
        own = height + (number < taller).convert("zext", rows.dtype)
        yield first.value, own
        first.value += own


def tile_count(rows: Vector) -> Vector:
    return (rows + TILE_ROWS - 1) // TILE_ROWS


def _sizes(rows: Vector, registers: Vector) -> Iterator[tuple[int, int]]:
    """A branch for each size of tile."""
    size = rows * PANEL_REGISTERS + registers
    for height in range(TILE_ROWS, 0, -1):
        for width in range(PANEL_REGISTERS, 0, -1):
            with when(size == height * PANEL_REGISTERS + width):
                yield height, width
