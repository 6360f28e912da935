from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y, g = draw.floats(), draw.floats(), draw.floats()
    yield Pair(ops.Mmul(x, y), np.matmul)
    yield Pair(ops.MmulBp(x, y, g), lambda x, y, g: (g @ y.T, x.T @ g))
