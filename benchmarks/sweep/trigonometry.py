from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, unit = draw.floats(), draw.floats(low=-0.99, high=0.99)
    yield Pair(ops.Sin(x), np.sin)
    yield Pair(ops.Cos(x), np.cos)
    yield Pair(ops.Tan(x), np.tan)
    yield Pair(ops.ASin(unit), np.arcsin)
    yield Pair(ops.ACos(unit), np.arccos)
    yield Pair(ops.ATan(x), np.arctan)
    yield Pair(ops.Sinh(x), np.sinh)
    yield Pair(ops.Cosh(x), np.cosh)
    yield Pair(ops.ASinh(x), np.arcsinh)
    yield Pair(ops.ACosh(draw.floats(low=1, high=9)), np.arccosh)
    yield Pair(ops.ATanh(unit), np.arctanh)
    yield Pair(ops.TanDerivative(x), lambda x: 1 / np.cos(x) ** 2)
    yield Pair(ops.Tanhderivative(x), lambda x: 1 / np.cosh(x) ** 2)
    yield Pair(ops.ASinBp(unit, x), lambda x, g: g / np.sqrt(1 - x * x))
    yield Pair(ops.ATanBp(unit, x), lambda x, g: g / (1 + x * x))
    yield Pair(ops.ATanhBp(unit, x), lambda x, g: g / (1 - x * x))
