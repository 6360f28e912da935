from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, quarter = draw.floats(), draw.side // 4
    parts = [draw.floats(draw.side, quarter) for _ in range(4)]
    yield Pair(ops.Concat(parts, 1), lambda *parts: np.concatenate(parts, 1))
    yield Pair(ops.ConcatBp(parts, x, axis=1), lambda *inputs: np.split(inputs[-1], 4, 1))
    yield Pair(ops.Flatten(parts), lambda *parts: np.concatenate(parts, None))
    yield Pair(ops.Stack(parts, 1), lambda *parts: np.stack(parts, 1))
    yield Pair(ops.ParallelStack(parts), lambda *parts: np.stack(parts))
    cube = x.reshape(draw.side, 4, quarter)
    yield Pair(ops.Unstack(cube, 1), lambda cube: [cube[:, k] for k in range(4)])
    yield Pair(ops.Tear(cube, (0, 2)), lambda cube: [cube[:, k] for k in range(4)])
    yield Pair(ops.Split(x, 4, axis=1), lambda x: np.split(x, 4, 1))
    yield Pair(ops.SplitV(x, (quarter, -1), axis=1), lambda x: np.split(x, [quarter], 1))
