from collections.abc import Iterator

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats()
    gain, bias = (draw.floats(draw.side, low=0.5) for _ in range(2))
    yield Pair(ops.Standardize(x, axis=1), lambda x: _standardized(x)[0])
    yield Pair(ops.StandardizeBp(x, g, axis=1), lambda x, g: _back(*_standardized(x), g))
    yield Pair(ops.RmsNormalize(x, axis=1), lambda x: x / (x * x).mean(1, keepdims=True) ** 0.5)
    yield Pair(ops.LayerNorm(x, gain, bias), lambda x, gain, b: _standardized(x)[0] * gain + b)
    yield Pair(ops.LayerNormBp(x, gain, bias, g), _layer_norm_back)


def _standardized(x):
    deviation = x.std(1, keepdims=True)
    return (x - x.mean(1, keepdims=True)) / deviation, deviation


def _back(z, deviation, g):
    return (g - g.mean(1, keepdims=True) - z * (g * z).mean(1, keepdims=True)) / deviation


def _layer_norm_back(x, gain, bias, g):
    z, deviation = _standardized(x)
    return _back(z, deviation, g * gain), (g * z).sum(0), g.sum(0)
