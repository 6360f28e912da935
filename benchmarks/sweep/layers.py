from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, w, g, bias = draw.floats(), draw.floats(), draw.floats(), draw.floats(draw.side)
    yield Pair(ops.BiasAdd(x, bias), np.add)
    yield Pair(ops.BiasAddGrad(x, bias, g), lambda x, b, g: (g.copy(), g.sum(0)))
    yield Pair(ops.XwPlusB(x, w, bias), lambda x, w, b: x @ w + b)
    yield Pair(ops.XwPlusBBp(x, w, bias, g), lambda x, w, b, g: (g @ w.T, x.T @ g, g.sum(0)))
    yield Pair(ops.EmbeddingLookup([x], draw.ints(draw.side, high=draw.side)), lambda x, i: x[i])
