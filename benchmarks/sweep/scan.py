from collections.abc import Iterator

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(low=0.9, high=1.1), draw.floats()
    yield Pair(ops.CumSum(g, axis=1), lambda x: x.cumsum(1))
    yield Pair(ops.CumSumBp(x, g, axis=1), lambda x, g: _backwards(g))
    yield Pair(ops.CumProd(x, axis=1), lambda x: x.cumprod(1))
    yield Pair(ops.CumProdBp(x, g, axis=1), lambda x, g: _backwards(g * x.cumprod(1)) / x)
    yield Pair(ops.LinearScan(x, g, axis=0), _recurrence)


def _backwards(g):
    return g[:, ::-1].cumsum(1)[:, ::-1]


def _recurrence(factors, terms):
    out = terms.copy()
    for row in range(1, len(out)):
        out[row] += factors[row] * out[row - 1]
    return out
