from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats()
    yield Pair(ops.Weigh(x, y), lambda x, y: np.where((x == 0) | (y == 0), 0, x * y))
    mask = draw.floats(draw.side) > 0
    yield Pair(ops.ClearMasked(x, mask), lambda x, m: np.where(m | np.isfinite(x), x, 0))
    yield Pair(ops.MaskGradient(x, mask), lambda x, _: x.copy())
    yield Pair(ops.WeightedSum([y, x], [1, 2]), lambda w, x: (w * x * x).sum())
