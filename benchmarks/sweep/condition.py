from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y, above = draw.floats(), draw.floats(), {"mode": "greater_than", "compare": 1}
    yield Pair(ops.MatchConditionTransform(x, **above), lambda x: x > 1)
    yield Pair(ops.Eps(x, y), lambda x, y: abs(x - y) <= 1e-12)
    yield Pair(ops.MatchCondition(x, **above, axis=1), lambda x: np.count_nonzero(x > 1, axis=1))
    yield Pair(ops.FirstIndex(x, **above, axis=1), lambda x: _first(x > 1))
    yield Pair(ops.LastIndex(x, **above, axis=1), lambda x: _last(x > 1))
    yield Pair(ops.CompareAndSet(x, **above, set=5), lambda x: np.where(x > 1, 5, x))
    yield Pair(ops.CompareAndReplace(x, y, **above), lambda x, y: np.where(x > 1, y, x))
    yield Pair(ops.Choose(x, y, mode="greater_than"), lambda x, y: (z := x[x > y], z.size))


def _first(mask):
    return np.where(mask.any(axis=1), mask.argmax(axis=1), -1)


def _last(mask):
    return np.where(mask.any(axis=1), mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1), -1)
