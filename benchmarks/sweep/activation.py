from collections.abc import Iterator

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(low=-4, high=4), draw.floats()
    yield Pair(ops.Cube(x), lambda x: x * x * x)
    yield Pair(ops.Sigmoid(x), special.expit)
    yield Pair(ops.HardSigmoid(x), lambda x: np.clip(0.2 * x + 0.5, 0, 1))
    yield Pair(ops.Tanh(x), np.tanh)
    yield Pair(ops.TanhBp(x, g), lambda x, g: g * _tanh_slope(x))
    yield Pair(ops.HardTanh(x), lambda x: np.clip(x, -1, 1))
    yield Pair(ops.RationalTanh(x), _rational_tanh)
    yield Pair(ops.RectifiedTanh(x), lambda x: np.maximum(np.tanh(x), 0))
    yield Pair(ops.SoftSign(x), lambda x: x / (1 + abs(x)))
    for bp, derivative, slope in [
        (ops.CubeBp, ops.CubeDerivative, lambda x: 3 * x * x),
        (ops.SigmoidBp, ops.Sigmoidderivative, lambda x: (s := special.expit(x)) * (1 - s)),
        (ops.HardSigmoidBp, ops.HardSigmoidDerivative, lambda x: _where(abs(x) <= 2.5, 0.2, x)),
        (ops.HardTanhBp, ops.HardTanhDerivative, lambda x: _where(abs(x) <= 1, 1, x)),
        (ops.RationalTanhBp, ops.RationalTanhDerivative, _rational_slope),
        (ops.RectifiedTanhBp, ops.RectifiedTanhDerivative, lambda x: _tanh_slope(x) * (x > 0)),
        (ops.SoftSignBp, ops.SoftSignDerivative, lambda x: 1 / (1 + abs(x)) ** 2),
    ]:
        yield Pair(derivative(x), slope)
        yield Pair(bp(x, g), lambda x, g, slope=slope: g * slope(x))


def _where(is_inside, slope, like):
    return np.where(is_inside, like.dtype.type(slope), 0)


def _tanh_slope(x):
    return 1 - np.tanh(x) ** 2


def _rational_tanh(x):
    y = abs(x) * (2 / 3)
    return 1.7159 * np.sign(x) * (1 - 1 / (1 + y + y**2 + 1.41645 * y**4))


def _rational_slope(x):
    y = abs(x) * (2 / 3)
    growth = 1 + 2 * y + 4 * 1.41645 * y**3
    return 1.7159 * 2 / 3 * growth / (1 + y + y**2 + 1.41645 * y**4) ** 2
