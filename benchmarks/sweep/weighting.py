from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats()
    yield Pair(ops.Weigh(x, y), lambda x, y: np.where((x == 0) | (y == 0), 0, x * y))
