from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = np.round(draw.floats())
    yield Pair(ops.All(x > -2, axis=1), partial(np.all, axis=1))
    yield Pair(ops.Any(x, axis=0), partial(np.any, axis=0))
    yield Pair(ops.HasNan(x), lambda x: np.isnan(x).any())
    yield Pair(ops.HasInf(x), lambda x: np.isinf(x).any())
    yield Pair(ops.CountNonZero(x, axis=1), partial(np.count_nonzero, axis=1))
    yield Pair(ops.CountZero(x), lambda x: np.count_nonzero(x == 0))
    yield Pair(ops.ZeroFraction(x), lambda x: (x == 0).mean())
    yield Pair(ops.CheckNumerics(x), np.asarray_chkfinite)
