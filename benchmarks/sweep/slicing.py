from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, inner = draw.floats(), draw.side - 2
    yield Pair(ops.Slice(x, (1, 1), (inner, inner)), lambda x: x[1:-1, 1:-1])
    yield Pair(ops.StridedSlice(x, (1, 1), (-1, -1)), lambda x: x[1:-1, 1:-1])
    yield Pair(ops.StridedSlice(x, (0, -1), (-1, 0), (1, -2)), lambda x: x[:-1, :0:-2])
    yield Pair(ops.StridedAssign(x, x[0], 0, draw.side, 2), _assigned)
    gradient = draw.floats(inner, inner)
    yield Pair(ops.SliceBp(x, gradient, (1, 1), (inner, inner)), lambda _, g: np.pad(g, 1))
    yield Pair(
        ops.StridedSliceBp(x, draw.floats(draw.side // 2, draw.side), 0, draw.side, 2), _spread
    )


def _assigned(x, row):
    result = x.copy()
    result[::2] = row
    return result


def _spread(x, gradient):
    result = np.zeros_like(x)
    result[::2] = gradient
    return result
