from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = np.round(draw.floats()), np.round(draw.floats())
    yield Pair(ops.And(x, y), np.logical_and)
    yield Pair(ops.Or(x, y), np.logical_or)
    yield Pair(ops.Xor(x, y), np.logical_xor)
    yield Pair(ops.Not(x), np.logical_not)
    yield Pair(ops.BooleanNot(x), np.logical_not)
