from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    n, x = draw.side, draw.floats(draw.size)
    ids, others = draw.ints(draw.size, high=n), draw.ints(draw.size, high=n)

    def by_pair(labels, predictions, weights=None):
        return np.bincount(labels * n + predictions, weights, n * n).reshape(n, n)

    yield Pair(ops.BinCount(ids), np.bincount)
    yield Pair(ops.Tally(ids, size=n), partial(np.bincount, minlength=n))
    yield Pair(ops.Tally(ids, x, size=n), partial(np.bincount, minlength=n))
    yield Pair(ops.ConfusionMatrix(ids, others), by_pair)
    yield Pair(ops.TallyPairs(ids, others, x, num_classes=n), by_pair)
    yield Pair(ops.Histogram(x, 64), lambda x: np.histogram(x, 64)[0])
    yield Pair(
        ops.HistogramFixedWidth(x, [-1, 1], 64),
        lambda x, ends: np.histogram(np.clip(x, *ends), 64, ends)[0],
    )
