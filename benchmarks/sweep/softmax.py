from collections.abc import Iterator

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    yield Pair(ops.SoftMax(x), lambda x: special.softmax(x, -1))
    yield Pair(ops.LogSoftMax(x), lambda x: special.log_softmax(x, -1))
    yield Pair(
        ops.SoftmaxBp(x, g),
        lambda x, g: (s := special.softmax(x, -1)) * (g - np.sum(s * g, -1, keepdims=True)),
    )
    yield Pair(
        ops.LogSoftMaxDerivative(x, g),
        lambda x, g: g - special.softmax(x, -1) * np.sum(g, -1, keepdims=True),
    )
    y = special.softmax(x, -1)
    yield Pair(ops.SoftmaxGrad(y, g), lambda y, g: y * (g - np.sum(y * g, -1, keepdims=True)))
    yield Pair(ops.LogSoftmaxGrad(y, g), lambda y, g: g - y * np.sum(g, -1, keepdims=True))
