from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    n = draw.side // 8
    images, deep, batch = (
        draw.floats(*shape) for shape in [(2, 2 * n, 2 * n, 8), (2, n, n, 32), (8, n, n, 8)]
    )

    def moved(split, order, like):
        return lambda x: x.reshape(split).transpose(order).reshape(like.shape)

    yield Pair(ops.SpaceToDepth(images, 2), moved((2, n, 2, n, 2, 8), (0, 1, 3, 2, 4, 5), deep))
    yield Pair(ops.DepthToSpace(deep, 2), moved((2, n, n, 2, 2, 8), (0, 1, 3, 2, 4, 5), images))
    to_batch = moved((2, n, 2, n, 2, 8), (2, 4, 0, 1, 3, 5), batch)
    to_space = moved((2, 2, 2, n, n, 8), (2, 3, 0, 4, 1, 5), images)
    yield Pair(ops.SpaceToBatch(images, 2), to_batch)
    yield Pair(ops.BatchToSpace(batch, 2), to_space)
    yield Pair(
        ops.SpaceToBatchND(images[:, 1:].copy(), (2, 2), [[1, 0], [0, 0]]),
        lambda x: to_batch(np.pad(x, [[0, 0], [1, 0], [0, 0], [0, 0]])),
    )
    yield Pair(ops.BatchToSpaceND(batch, (2, 2), [[1, 0], [0, 0]]), lambda x: to_space(x)[:, 1:])
