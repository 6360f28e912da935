from collections.abc import Iterator

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

ROOT = (2 / np.pi) ** 0.5


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(low=-4, high=4), draw.floats()
    yield Pair(ops.SoftPlus(x), special.softplus)
    yield Pair(ops.SoftPlusBp(x, g), lambda x, g: g * special.expit(x))
    yield Pair(ops.LogSigmoid(x), special.log_expit)
    yield Pair(ops.Swish(x), lambda x: x * special.expit(x))
    yield Pair(ops.SwishDerivative(x), _swish_slope)
    yield Pair(ops.GELU(x), lambda x: x * special.expit(1.702 * x))
    yield Pair(ops.GELUDerivative(x), lambda x: _swish_slope(1.702 * x))
    yield Pair(ops.PreciseGELU(x), lambda x: x / 2 * (1 + _precise_tanh(x)))
    yield Pair(ops.PreciseGELUDerivative(x), _precise_slope)
    yield Pair(ops.Mish(x), lambda x: x * np.tanh(special.softplus(x)))
    yield Pair(ops.MishDerivative(x), _mish_slope)


def _swish_slope(x):
    gate = special.expit(x)
    return gate * (1 + x * (1 - gate))


def _precise_tanh(x):
    return np.tanh(ROOT * (x + 0.044715 * x * x * x))


def _precise_slope(x):
    t = _precise_tanh(x)
    return (1 + t + x * (1 - t * t) * ROOT * (1 + 3 * 0.044715 * x * x)) / 2


def _mish_slope(x):
    gate = np.tanh(special.softplus(x))
    return gate + x * (1 - gate * gate) * special.expit(x)
