from collections.abc import Iterator

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, half = draw.floats(), draw.side // 2
    yield Pair(ops.ResizeAxis(x, half, axis=0), lambda x: (x[::2] + x[1::2]) / 2)
    yield Pair(ops.ResizeAxisBp(x, x[:half], half, axis=0), lambda x, g: (g / 2).repeat(2, 0))
