from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y, row = draw.floats(low=0.1), draw.floats(low=0.1), draw.floats(draw.side, low=0.1)
    ones = np.ones(draw.side, draw.dtype)
    yield Pair(ops.PowerProduct([x, row], [2, -1]), lambda x, row: x * x / row)
    yield Pair(ops.AffineMap(x, row, row, 2, row), lambda x, a, b, c, d: (x - a) * (b / c) + d)
    yield Pair(ops.Fma(x, row, y), lambda x, y, z: x * y + z)
    yield Pair(ops.SqrtFma(x, x, y), lambda x, y, z: np.sqrt(x * y + z))
    yield Pair(ops.ScaledNorm(x, axis=1), lambda x: (np.linalg.norm(x, axis=1), ones))
    yield Pair(ops.ScaledSum(x, axis=1), lambda x: (x.sum(1), ones))
    yield Pair(ops.SumOfProducts(x, y, axis=1), lambda x, y: (x * y).sum(1))
    yield Pair(ops.ScaledDifference(x, y, axis=1), lambda x, y: (x - y, ones[:, None]))
    yield Pair(ops.Unscale(x, row), lambda x, row: x / row)
