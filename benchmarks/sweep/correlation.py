from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    for width in (5, 31):
        yield Pair(ops.SlidingDot(draw.floats(draw.size), draw.floats(width)), np.correlate)
