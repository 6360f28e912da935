from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    gain, bias, mean, variance = (draw.floats(draw.side, low=0.5) for _ in range(4))
    yield Pair(
        ops.BatchNorm(x, mean, variance, gain, bias),
        lambda x, mean, variance, gain, b: (x - mean) * (gain / np.sqrt(variance + 1e-5)) + b,
    )
    yield Pair(ops.BatchNormDerivative(x, mean, variance, gain, bias, g), _batch_norm_back)
    yield Pair(ops.FusedBatchNorm(x, gain, bias), _fused)


def _batch_norm_back(x, mean, variance, gamma, beta, g):
    deviation = np.sqrt(variance + 1e-5)
    z = (x - mean) / deviation
    by_gamma, by_beta, zeros = (g * z).sum(0), g.sum(0), np.zeros_like(mean)
    dx = (g - by_beta / len(x) - (z - z.mean(0)) * (by_gamma / len(x))) * (gamma / deviation)
    return dx, zeros, zeros, by_gamma, by_beta


def _fused(x, scale, offset):
    mean, variance = x.mean(0), x.var(0)
    y = (x - mean) * (scale / np.sqrt(variance + 1e-3)) + offset
    return y, mean, variance * len(x) / (len(x) - 1)
