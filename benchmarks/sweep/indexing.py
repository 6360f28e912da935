from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, rows = draw.floats(), draw.ints(draw.side, high=draw.side)
    yield Pair(ops.Gather(x, rows), lambda x, rows: x[rows])
    yield Pair(ops.GatherBp(x, rows, draw.floats()), _added)
    places = draw.ints(draw.size, 2, high=draw.side)
    yield Pair(ops.GatherNd(x, places), lambda x, places: x[tuple(places.T)])


def _added(x, rows, gradient):
    result = np.zeros_like(x)
    np.add.at(result, rows, gradient)
    return result
