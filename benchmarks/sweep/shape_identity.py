from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    yield Pair(ops.OldAssign(x), np.copy)
    yield Pair(ops.Identity(x), np.copy)
    yield Pair(ops.StopGradient(x), np.copy)
    yield Pair(ops.IdentityBp(x, g), lambda x, g: g.copy())
    yield Pair(ops.IdentityN([x, g]), lambda x, g: (x.copy(), g.copy()))
