from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats()
    z = x + 1j * y
    yield Pair(ops.Complex(x, y), lambda x, y: x + 1j * y)
    yield Pair(ops.Conj(z), np.conj)
    yield Pair(ops.Angle(z), np.angle)
