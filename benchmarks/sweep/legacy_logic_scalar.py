from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = np.round(draw.floats())
    yield Pair(ops.ScalarEquals(x, 1), lambda x: x == 1)
    yield Pair(ops.ScalarNotEquals(x, 1), lambda x: x != 1)
    yield Pair(ops.ScalarGreaterThan(x, 1), lambda x: x > 1)
    yield Pair(ops.ScalarGreaterThanOrEqual(x, 1), lambda x: x >= 1)
    yield Pair(ops.ScalarLessThan(x, 1), lambda x: x < 1)
    yield Pair(ops.ScalarLessThanOrEqual(x, 1), lambda x: x <= 1)
    yield Pair(ops.ScalarEps(x, 1), lambda x: abs(x - 1) <= 1e-12)
    yield Pair(ops.ScalarAnd(x, 1), lambda x: np.logical_and(x, 1))
    yield Pair(ops.ScalarOr(x, 0), lambda x: np.logical_or(x, 0))
    yield Pair(ops.ScalarXor(x, 1), lambda x: np.logical_xor(x, 1))
