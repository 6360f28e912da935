from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    half = draw.side // 2
    x, line = draw.floats(half, half), draw.floats(draw.side)
    yield Pair(ops.Tile(x, (2, 2)), lambda x: np.tile(x, (2, 2)))
    yield Pair(
        ops.TileBp(x, draw.floats(), (2, 2)),
        lambda _, gradient: gradient.reshape(2, half, 2, half).sum((0, 2)),
    )
    yield Pair(ops.Repeat(x, 4, 1), lambda x: np.repeat(x, 4, 1))
    yield Pair(ops.MeshGrid([line, line[:half]]), np.meshgrid)
