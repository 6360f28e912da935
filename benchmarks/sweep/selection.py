from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats()
    mask = draw.floats() > -1
    yield Pair(ops.Where(mask), np.argwhere)
    yield Pair(ops.Where(mask, x, y), np.where)
    yield Pair(ops.WhereNumpy(mask), np.nonzero)
    yield Pair(ops.WhereNumpy(mask, x, y), _placed)


def _placed(mask, x, y):
    x = x.copy()
    np.place(x, mask, y)
    return x
