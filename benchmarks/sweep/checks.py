from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    yield Pair(ops.CheckTrue(x == x), np.all)
    yield Pair(ops.EnsureShape(x, x.shape), np.copy)
    yield Pair(ops.After(x, [np.True_]), lambda x, _: x.copy())
    yield Pair(ops.PreventGradient(x, [np.True_]), lambda x, _: x.copy())
