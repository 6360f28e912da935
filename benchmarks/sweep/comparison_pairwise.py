from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats()
    yield Pair(ops.Assign(x, y[0]), lambda x, y: np.broadcast_to(y, x.shape))
    yield Pair(ops.CopyOp(x), np.copy)
    yield Pair(ops.AMaxPairwise(x, y), lambda x, y: np.where(abs(x) > abs(y), x, y))
    yield Pair(ops.AMinPairwise(x, y), lambda x, y: np.where(abs(x) < abs(y), x, y))
    yield Pair(ops.ATan2(y, x), np.arctan2)
    yield Pair(ops.RelativeError(x, y), _relative)
    yield Pair(
        ops.BinaryRelativeError(x, y, threshold=0.5),
        lambda x, y: (_relative(x, y) > 0.5).astype(x.dtype),
    )
    yield Pair(
        ops.BinaryMinimalRelativeError(x, y, threshold_relative=0.5, threshold_absolute=1),
        lambda x, y: ((_relative(x, y) > 0.5) & (abs(x - y) >= 1)).astype(x.dtype),
    )


def _relative(x, y):
    total = abs(x) + abs(y)
    return np.where(total == 0, 0, abs(x - y) / total)
