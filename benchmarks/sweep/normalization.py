from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

DEPTH = 2


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    gain, bias, mean, variance = (draw.floats(draw.side, low=0.5) for _ in range(4))
    yield Pair(ops.Standardize(x, axis=1), lambda x: _standardized(x)[0])
    yield Pair(ops.StandardizeBp(x, g, axis=1), lambda x, g: _back(*_standardized(x), g))
    yield Pair(ops.LayerNorm(x, gain, bias), lambda x, gain, b: _standardized(x)[0] * gain + b)
    yield Pair(ops.LayerNormBp(x, gain, bias, g), _layer_norm_back)
    yield Pair(
        ops.BatchNorm(x, mean, variance, gain, bias),
        lambda x, mean, variance, gain, b: (x - mean) * (gain / np.sqrt(variance + 1e-5)) + b,
    )
    yield Pair(ops.BatchNormDerivative(x, mean, variance, gain, bias, g), _batch_norm_back)
    yield Pair(ops.FusedBatchNorm(x, gain, bias), _fused)
    yield Pair(ops.NeighborSum(x, DEPTH), _neighbors)
    yield Pair(
        ops.LocalResponseNormalization(x, depth=DEPTH), lambda x: x / (1 + _neighbors(x**2)) ** 0.5
    )
    yield Pair(ops.LocalResponseNormalizationDerivative(x, g, depth=DEPTH), _lrn_back)


def _standardized(x):
    deviation = x.std(1, keepdims=True)
    return (x - x.mean(1, keepdims=True)) / deviation, deviation


def _back(z, deviation, g):
    return (g - g.mean(1, keepdims=True) - z * (g * z).mean(1, keepdims=True)) / deviation


def _layer_norm_back(x, gain, bias, g):
    z, deviation = _standardized(x)
    return _back(z, deviation, g * gain), (g * z).sum(0), g.sum(0)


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


def _neighbors(x):
    padded = np.pad(x, [(0, 0), (DEPTH, DEPTH)])
    return sum(padded[:, start : start + x.shape[1]] for start in range(2 * DEPTH + 1))


def _lrn_back(x, g):
    base = 1 + _neighbors(x**2)
    scaled = g * base**-0.5
    return scaled - x * _neighbors(scaled * x / base)
