from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

DEPTH = 2


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    yield Pair(ops.NeighborSum(x, DEPTH), _neighbors)
    yield Pair(
        ops.LocalResponseNormalization(x, depth=DEPTH), lambda x: x / (1 + _neighbors(x**2)) ** 0.5
    )
    yield Pair(ops.LocalResponseNormalizationDerivative(x, g, depth=DEPTH), _lrn_back)


def _neighbors(x):
    padded = np.pad(x, [(0, 0), (DEPTH, DEPTH)])
    return sum(padded[:, start : start + x.shape[1]] for start in range(2 * DEPTH + 1))


def _lrn_back(x, g):
    base = 1 + _neighbors(x**2)
    scaled = g * base**-0.5
    return scaled - x * _neighbors(scaled * x / base)
