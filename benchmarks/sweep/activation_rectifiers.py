from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g, row = draw.floats(low=-8, high=8), draw.floats(), draw.floats(draw.side)
    yield Pair(ops.RectifiedLinear(x), lambda x: np.maximum(x, 0))
    yield Pair(ops.RectifiedLinearDerivative(x, g), lambda x, g: g * (x > 0))
    yield Pair(ops.Relu6(x), lambda x: np.clip(x, 0, 6))
    yield Pair(ops.Relu6Derivative(x, g), lambda x, g: g * ((x > 0) & (x < 6)))
    yield Pair(ops.ThresholdRelu(x, cutoff=1), lambda x: x * (x > 1))
    yield Pair(ops.ThresholdReluBp(x, g, cutoff=1), lambda x, g: g * (x > 1))
    yield Pair(ops.LeakyReLU(x), lambda x: np.maximum(x, 0.01 * x))
    yield Pair(ops.LeakyReLUBp(x, g), lambda x, g: np.where(x < 0, 0.01 * g, g))
    yield Pair(ops.LeakyReLUDerivative(x), lambda x: np.where(x < 0, x.dtype.type(0.01), 1))
    yield Pair(ops.PRelu(x, row), lambda x, alpha: np.where(x < 0, alpha * x, x))
    yield Pair(
        ops.PReluBp(x, row, g),
        lambda x, alpha, g: (np.where(x < 0, alpha * g, g), np.sum(g * np.minimum(x, 0), 0)),
    )
    yield Pair(ops.CReLU(x), lambda x: np.maximum(np.hstack([x, -x]), 0))
    yield Pair(
        ops.CReluBp(x, np.hstack([g, x])),
        lambda x, g: g[:, : draw.side] * (x > 0) - g[:, draw.side :] * (x < 0),
    )
    yield Pair(
        ops.ReluLayer(draw.floats(draw.side, 16), draw.floats(16, draw.side), row),
        lambda x, weights, bias: np.maximum(x @ weights + bias, 0),
    )
    yield Pair(ops.ELU(x), lambda x: np.where(x < 0, np.expm1(x), x))
    yield Pair(ops.EluBp(x, g), lambda x, g: np.where(x < 0, g * np.exp(x), g))
    yield Pair(ops.SELU(x), lambda x: SELU_SCALE * np.where(x > 0, x, SELU_ALPHA * np.expm1(x)))
    yield Pair(ops.SeluBp(x, g), lambda x, g: g * _selu_slope(x))
    yield Pair(ops.SELUDerivative(x), _selu_slope)


def _selu_slope(x):
    return SELU_SCALE * np.where(x > 0, 1, SELU_ALPHA * np.exp(x))
