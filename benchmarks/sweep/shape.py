from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, row = draw.floats(), draw.floats(draw.side)
    yield Pair(ops.Reshape(x, (16, -1)), lambda x: x.reshape(16, -1).copy())
    yield Pair(ops.Reshapeas(x, x.ravel()), lambda x, y: x.reshape(y.shape).copy())
    yield Pair(ops.ExpandDims(x, 1), lambda x: np.expand_dims(x, 1).copy())
    yield Pair(ops.Squeeze(x[None]), lambda x: x.squeeze().copy())
    yield Pair(ops.Flatten2D(x, 0), lambda x: x.reshape(1, -1).copy())
    yield Pair(ops.Order(x), np.copy)
    yield Pair(ops.Permute(x), np.transpose)
    yield Pair(ops.BroadcastTo(row, x.shape), lambda row: np.broadcast_to(row, x.shape))
    yield Pair(ops.BroadcastAs(row, x), lambda row, x: np.broadcast_to(row, x.shape))
    yield Pair(ops.SumAs(x, row), lambda x, _: x.sum(0))
    yield Pair(ops.TileToShapeBp(row, x), lambda _, gradient: gradient.sum(0))
