from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y, positive = draw.floats(), draw.floats(), draw.floats(low=0.1)
    yield Pair(ops.AddOp(x, y), np.add)
    yield Pair(ops.SubOp(x, y), np.subtract)
    yield Pair(ops.RSubOp(x, y), lambda x, y: y - x)
    yield Pair(ops.SquaredDifferenceOp(x, y), lambda x, y: (x - y) ** 2)
    yield Pair(ops.MulOp(x, y), np.multiply)
    yield Pair(ops.DivOp(x, y), np.divide)
    yield Pair(ops.RDivOp(x, y), lambda x, y: y / x)
    yield Pair(ops.DivideNoNan(x, np.round(y)), lambda x, y: np.where(y == 0, 0, x / y))
    yield Pair(ops.FloorDivOp(x, y), np.floor_divide)
    yield Pair(ops.TruncateDivOp(x, y), lambda x, y: np.trunc(x / y))
    yield Pair(ops.FloorModOp(x, y), np.mod)
    yield Pair(ops.ModOp(x, y), np.mod)
    yield Pair(ops.FModOp(x, y), np.fmod)
    yield Pair(ops.ReverseMod(x, y), lambda x, y: np.fmod(y, x))
    yield Pair(ops.RemainderOp(x, y), lambda x, y: np.mod(x + y / 2, y) - y / 2)
    yield Pair(ops.Maximum(x, y), np.maximum)
    yield Pair(ops.Minimum(x, y), np.minimum)
    yield Pair(ops.Pow(positive, y), np.power)
    yield Pair(
        ops.PowBp(positive, y, x), lambda x, y, g: (g * y * x ** (y - 1), g * x**y * np.log(x))
    )
