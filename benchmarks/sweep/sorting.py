from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    yield Pair(ops.Sort(x), np.sort)
    yield Pair(ops.Argsort(x), partial(np.argsort, stable=True))
    yield Pair(ops.Searchsorted(np.sort(x[0]), x), np.searchsorted)
    for k in (8, draw.side):
        yield Pair(ops.TopK(x, k), partial(_top, k=k))
    yield Pair(ops.BottomK(x, 8), partial(_bottom, k=8))
    yield Pair(
        ops.InTopK(x, draw.ints(draw.side, high=draw.side), 8),
        lambda x, targets: (x > np.take_along_axis(x, targets[:, None], 1)).sum(1) < 8,
    )
    yield Pair(ops.NthElement(x, 8), lambda x: np.partition(x, 8)[:, 8])
    yield Pair(
        ops.Percentile(x, 30, axis=0), partial(np.percentile, q=30, axis=0, method="nearest")
    )


def _bottom(x, k):
    negated, places = _top(-x, k)
    return -negated, places


def _top(x, k):
    places = np.argpartition(x, -k)[:, -k:]
    order = np.argsort(-np.take_along_axis(x, places, 1), kind="stable")
    places = np.take_along_axis(places, order, 1)
    return np.take_along_axis(x, places, 1), places
