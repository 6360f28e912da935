from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    low, high = draw.floats(draw.side, high=-1), draw.floats(draw.side, low=1)
    yield Pair(ops.FakeQuantWithMinMaxVars(x, -1, 1.5), _quantized)
    yield Pair(ops.FakeQuantWithMinMaxArgs(x, -1, 1.5), lambda x: _quantized(x, -1, 1.5))
    yield Pair(ops.FakeQuantWithMinMaxVarsPerChannel(x, low, high), _quantized)


def _quantized(x, low, high):
    step = np.asarray((high - low) / 255, x.dtype)
    low = -np.floor(0.5 - low / step) * step
    return np.floor((np.clip(x, low, low + 255 * step) - low) / step + 0.5) * step + low
