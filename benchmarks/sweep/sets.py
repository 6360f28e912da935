from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.ints(draw.size, high=draw.side).astype(draw.dtype)
    yield Pair(ops.Unique(x), lambda x: _in_order_of_appearance(x)[:2])
    yield Pair(ops.UniqueWithCounts(draw.floats(draw.size)), _in_order_of_appearance)
    yield Pair(ops.ListDiff(x, x[: draw.side]), _without)


def _in_order_of_appearance(x):
    values, first, inverse, counts = np.unique_all(x)
    order = np.argsort(first)
    return values[order], np.argsort(order)[inverse], counts[order]


def _without(x, y):
    places = np.flatnonzero(~np.isin(x, y))
    return x[places], places
