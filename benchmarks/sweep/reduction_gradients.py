from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from benchmarks.sweep.reduction import is_at
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats(draw.side, 1)
    yield Pair(ops.SumBp(x, g, axis=1), lambda x, g: np.broadcast_to(g, x.shape))
    yield Pair(ops.MeanBp(x, g, axis=1), lambda x, g: np.broadcast_to(g / draw.side, x.shape))
    yield Pair(ops.MaxBp(x, g, axis=1), lambda x, g: np.where(is_at(x, x.argmax(1)), g, 0))
    yield Pair(ops.MinBp(x, g, axis=1), lambda x, g: np.where(is_at(x, x.argmin(1)), g, 0))
    yield Pair(ops.ProdBp(draw.floats(low=0.99, high=1.01), g, axis=1), _of_the_others)
    yield Pair(ops.DotBp(x, draw.floats(), g, axis=1), lambda x, y, g: (y * g, x * g))


def _of_the_others(x, g):
    """A quotient would be quicker, but is wrong at zeros."""
    before, after = np.ones_like(x), np.ones_like(x)
    np.cumprod(x[:, :-1], axis=1, out=before[:, 1:])
    np.cumprod(x[:, :0:-1], axis=1, out=after[:, -2::-1])
    return before * after * g
