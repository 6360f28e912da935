from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = np.round(draw.floats()), np.round(draw.floats())
    yield Pair(ops.EqualTo(x, y), np.equal)
    yield Pair(ops.NotEqualTo(x, y), np.not_equal)
    yield Pair(ops.GreaterThan(x, y), np.greater)
    yield Pair(ops.GreaterThanOrEqual(x, y), np.greater_equal)
    yield Pair(ops.LessThan(x, y), np.less)
    yield Pair(ops.LessThanOrEqual(x, y), np.less_equal)
    odd = np.select([x == 1, x == 2], [np.nan, np.inf], x).astype(x.dtype)
    yield Pair(ops.IsNaN(odd), np.isnan)
    yield Pair(ops.IsInf(odd), np.isinf)
    yield Pair(ops.IsFinite(odd), np.isfinite)
    p, q = x > 0, y > 0
    yield Pair(ops.LogicalNot(p), np.logical_not)
    yield Pair(ops.LogicalAnd(p, q), np.logical_and)
    yield Pair(ops.LogicalOr(p, q), np.logical_or)
    yield Pair(ops.LogicalXor(p, q), np.logical_xor)
    yield Pair(ops.Select(p, x, y), np.where)
