from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, positive = draw.floats(), draw.floats(low=0.1)
    yield Pair(ops.ScalarReverseSubtraction(x, 0.1), lambda x: 0.1 - x)
    yield Pair(ops.ScalarAdd(x, 0.1), lambda x: x + 0.1)
    yield Pair(ops.ScalarSubtraction(x, 0.1), lambda x: x - 0.1)
    yield Pair(ops.ScalarMultiplication(x, 0.1), lambda x: x * 0.1)
    yield Pair(ops.ScalarDivision(x, 0.1), lambda x: x / 0.1)
    yield Pair(ops.ScalarReverseDivision(x, 0.1), lambda x: 0.1 / x)
    yield Pair(ops.ScalarRemainder(x, 0.75), lambda x: np.remainder(x + 0.375, 0.75) - 0.375)
    yield Pair(ops.ScalarFMod(x, 0.75), lambda x: np.fmod(x, 0.75))
    yield Pair(ops.ScalarMax(x, 0.1), lambda x: np.maximum(x, 0.1))
    yield Pair(ops.ScalarMin(x, 0.1), lambda x: np.minimum(x, 0.1))
    yield Pair(ops.ScalarSet(x, 0.1), lambda x: np.full_like(x, 0.1))
    holed = np.where(x > 1, np.nan, x)
    yield Pair(ops.ReplaceNans(holed, 0.1), lambda x: np.where(np.isnan(x), 0.1, x))
    yield Pair(ops.Step(x), lambda x: (x > 0).astype(x.dtype))
    yield Pair(ops.ScalarPow(positive, 2.5), lambda x: x**2.5)
    yield Pair(ops.PowDerivative(positive, 2.5), lambda x: 2.5 * x**1.5)
    yield Pair(ops.LogX(positive, 3), lambda x: np.log(x) / np.log(x.dtype.type(3)))
