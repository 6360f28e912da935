from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import op, ops

_REDUCTIONS = {
    "sum": (np.add, 0, 0),
    "mean": (np.add, 0, 1),
    "sqrt_n": (np.add, 0, 0.5),
    "prod": (np.multiply, 1, 0),
    "max": (np.maximum, -np.inf, 0),
    "min": (np.minimum, np.inf, 0),
}


def pairs(draw: Draw) -> Iterator[Pair]:
    rows, count = draw.size // 16, draw.size // 256
    x, g = draw.floats(rows, 16, low=0.5, high=1.5), draw.floats(count, 16)
    in_order = np.sort(np.concatenate([np.arange(count), draw.ints(rows - count, high=count)]))
    ids = draw.rng.permutation(in_order)
    for name, rule in _REDUCTIONS.items():
        reduce, gradient = partial(_at, *rule, count), partial(_gradient, *rule)
        yield Pair(op(f"unsorted_segment_{name}", x, ids, count), reduce)
        yield Pair(op(f"unsorted_segment_{name}_bp", x, ids, g, count), gradient)
        if name != "sqrt_n":
            yield Pair(op(f"segment_{name}", x, in_order), partial(_runs, *rule))
            yield Pair(op(f"segment_{name}_bp", x, in_order, g), gradient)
    yield Pair(
        ops.UnsortedSegmentProdHvp(x, ids, draw.floats(rows, 16), count), partial(_hvp, count)
    )
    yield Pair(ops.SegmentCount(np.sort(draw.ints(draw.size, high=count))), _count)


def _at(ufunc, identity, power, count, x, ids):
    out = np.full((count, x.shape[1]), identity, x.dtype)
    ufunc.at(out, ids, x)
    return _shared(out, ids, power)


def _runs(ufunc, identity, power, x, ids):
    return _shared(ufunc.reduceat(x, np.searchsorted(ids, np.arange(ids[-1] + 1))), ids, power)


def _shared(totals, ids, power):
    return totals / (np.bincount(ids)[:, None] ** power).astype(totals.dtype) if power else totals


def _gradient(ufunc, identity, power, x, ids, g):
    if ufunc is np.add:
        return _shared(g, ids, power)[ids]
    totals = _at(ufunc, identity, 0, len(g), x, ids)
    return (g * totals)[ids] / x if ufunc is np.multiply else g[ids] * (x == totals[ids])


def _hvp(count, x, ids, direction):
    slopes = direction / x
    others = _at(np.add, 0, 0, count, slopes, ids)[ids] - slopes
    return _at(np.multiply, 1, 0, count, x, ids)[ids] / x * others


def _count(ids):
    assert (ids[1:] >= ids[:-1]).all()
    return ids[-1] + 1
