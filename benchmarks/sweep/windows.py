from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

CHANNELS = 16


def pairs(draw: Draw) -> Iterator[Pair]:
    side, same = draw.side // 4, {"padding_mode": "same"}
    x, g = (draw.floats(1, side, side, CHANNELS) for _ in range(2))
    weights = draw.floats(CHANNELS, CHANNELS, 3, 3)
    yield Pair(ops.Convolution(x, weights, **same), _convolve)
    yield Pair(ops.ConvolutionTranspose(x, weights, **same), _transposed)
    yield Pair(ops.ConvolutionInputBp(x, weights, g, **same), lambda x, w, g: _transposed(g, w))
    yield Pair(
        ops.ConvolutionWeightsBp(x, weights, g, **same),
        lambda x, w, g: np.tensordot(g, _windows(x), [(0, 1, 2)] * 2),
    )
    yield Pair(ops.Unfold(x, (3, 3), **same), lambda x: np.moveaxis(_windows(x), 3, -1))
    twos = {"window": (1, 2), "strides": (1, 2)}
    yield Pair(
        ops.UnfoldBp(x, g.reshape(1, side, -1, 1, 2, CHANNELS), **twos),
        lambda x, g: g.reshape(x.shape).copy(),
    )
    halve, shape = {"window": (2, 2), "strides": (2, 2)}, (1, side // 2, 2, side // 2, 2, CHANNELS)
    yield Pair(ops.WindowMax(x, **halve), lambda x: x.reshape(shape).max((2, 4)))
    yield Pair(ops.WindowArgmax(x, **halve), lambda x: _argmax(x.reshape(shape)))
    yield Pair(ops.WindowMean(x, **halve), lambda x: x.reshape(shape).mean((2, 4)))
    yield Pair(
        ops.WindowMeanBp(x, g[:, ::2, ::2].copy(), **halve),
        lambda x, g: (g / 4).repeat(2, 1).repeat(2, 2),
    )


def _windows(x):
    return sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))


def _convolve(x, weights):
    return np.tensordot(_windows(x), weights, [(3, 4, 5), (1, 2, 3)])


def _transposed(x, weights):
    return _convolve(x, weights.swapaxes(0, 1)[..., ::-1, ::-1])


def _argmax(blocks):
    places = np.arange(blocks.size).reshape(blocks.shape)
    is_largest = blocks == blocks.max((2, 4), keepdims=True)
    return np.where(is_largest, places, blocks.size).min((2, 4))
