from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    """These read only shapes, so their time is all overhead."""
    x, shape = draw.floats(), np.array([2, draw.side, 1])
    yield Pair(ops.Shape(x), lambda x: np.array(x.shape))
    yield Pair(ops.ShapeN([x, shape]), lambda *arrays: [np.array(a.shape) for a in arrays])
    yield Pair(ops.Size(x), np.size)
    yield Pair(ops.SizeAt(x, 0), len)
    yield Pair(ops.Rank(x), np.ndim)
    yield Pair(
        ops.BroadcastDynamicShape(shape, [3]), lambda x, y: np.array(np.broadcast_shapes(x, y))
    )
    yield Pair(
        ops.BroadcastGradientArgs(shape, [1, 1, 3]),
        lambda x, y: (np.flatnonzero(x < y), np.flatnonzero(y < x)),
    )
    yield Pair(ops.ReductionShape(shape, 1), lambda shape: np.delete(shape, 1))
