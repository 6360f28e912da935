from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = np.round(draw.floats()), np.round(draw.floats())
    yield Pair(ops.EqScalar(x, y), lambda x, y: x.flat[0] == y.flat[0])
    yield Pair(ops.NeqScalar(x, y), lambda x, y: x.flat[0] != y.flat[0])
    yield Pair(ops.GtScalar(x, y), lambda x, y: x.flat[0] > y.flat[0])
    yield Pair(ops.GteScalar(x, y), lambda x, y: x.flat[0] >= y.flat[0])
    yield Pair(ops.LtScalar(x, y), lambda x, y: x.flat[0] < y.flat[0])
    yield Pair(ops.LteScalar(x, y), lambda x, y: x.flat[0] <= y.flat[0])
    ordered = np.sort(x, axis=None)
    yield Pair(ops.IsNonDecreasing(ordered), lambda x: np.all(x[:-1] <= x[1:]))
    yield Pair(ops.IsStrictlyIncreasing(ordered), lambda x: np.all(x[:-1] < x[1:]))
    yield Pair(ops.IsNumericTensor(x), lambda x: np.issubdtype(x.dtype, np.number))
