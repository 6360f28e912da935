from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, positive = draw.floats(), draw.floats(low=0.1, high=9)
    yield Pair(ops.Negative(x), np.negative)
    yield Pair(ops.Abs(x), np.abs)
    yield Pair(ops.Sign(x), np.sign)
    yield Pair(ops.Floor(x), np.floor)
    yield Pair(ops.Ceil(x), np.ceil)
    yield Pair(ops.Rint(x), np.rint)
    yield Pair(ops.Round(x), lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x))
    yield Pair(ops.Nextafter(x, positive), np.nextafter)
    yield Pair(ops.OneMinus(x), lambda x: 1 - x)
    yield Pair(ops.TimesOneMinus(x), lambda x: x * (1 - x))
    yield Pair(ops.Reciprocal(positive), np.reciprocal)
    yield Pair(ops.Square(x), np.square)
    yield Pair(ops.Sqrt(positive), np.sqrt)
    yield Pair(ops.RSqrt(positive), lambda x: 1 / np.sqrt(x))
    yield Pair(ops.Exp(x), np.exp)
    yield Pair(ops.ExpBp(x, np.exp(x), positive), lambda x, y, g: g * y)
    yield Pair(ops.Expm1(x), np.expm1)
    yield Pair(ops.Log(positive), np.log)
    yield Pair(ops.Log2(positive), np.log2)
    yield Pair(ops.Log10(positive), np.log10)
    yield Pair(ops.Log1p(positive), np.log1p)
