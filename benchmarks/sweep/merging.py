from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    arrays, gradient = [draw.floats() for _ in range(3)], draw.floats()
    yield Pair(ops.MergeAddOp(arrays), lambda x, y, z: x + y + z)
    yield Pair(ops.MergeAvg(arrays), lambda x, y, z: (x + y + z) / 3)
    yield Pair(ops.MergeMax(arrays), lambda x, y, z: np.maximum(np.maximum(x, y), z))
    yield Pair(ops.MergeMaxIndex(arrays), lambda *arrays: np.argmax(arrays, axis=0))
    yield Pair(
        ops.MergeAddBp(arrays, gradient), lambda *inputs: [inputs[-1].copy() for _ in arrays]
    )
    yield Pair(ops.MergeAvgBp(arrays, gradient), lambda *inputs: [inputs[-1] / 3 for _ in arrays])
    yield Pair(ops.MergeMaxBp(arrays, gradient), _to_the_largest)


def _to_the_largest(*inputs):
    *arrays, gradient = inputs
    largest = np.argmax(arrays, axis=0)
    return [np.where(largest == k, gradient, 0) for k in range(len(arrays))]
