from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y, g = draw.floats(), draw.floats(), draw.floats()
    left, right = x.reshape(16, draw.side, -1), y.reshape(-1, 16, draw.side)
    yield Pair(
        ops.TensorMmul(left, right, (0, 2), (1, 0)),
        lambda x, y: np.tensordot(x, y, ((0, 2), (1, 0))),
    )
    yield Pair(
        ops.TensorMmulBp(left, right, g, (0, 2), (1, 0)),
        lambda x, y, g: (
            np.tensordot(g, y, (1, 2)).transpose(2, 0, 1),
            np.tensordot(x, g, (1, 0)).transpose(1, 0, 2),
        ),
    )
    yield Pair(
        ops.BatchMmul(2, 0, [x, y], [y, g]),
        lambda alpha, beta, a0, a1, b0, b1: (alpha * (a0 @ b0), alpha * (a1 @ b1)),
    )
    yield Pair(ops.Cross(*draw.floats(2, draw.size // 3, 3)), np.cross)
    yield Pair(ops.Axpy(x, y, p=3), lambda x, y: 3 * x + y)
