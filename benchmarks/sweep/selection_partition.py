from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, ids = draw.floats(draw.size // 16, 16), draw.ints(draw.size // 16, high=4)
    places = [np.flatnonzero(ids == k) for k in range(4)]
    parts = [x[rows] for rows in places]
    yield Pair(ops.DynamicPartition(x, ids, 4), lambda x, ids: [x[ids == k] for k in range(4)])
    yield Pair(ops.DynamicPartitionBp(x, ids, parts, 4), _unpartitioned)
    yield Pair(ops.DynamicStitch(places, parts), _stitched)


def _unpartitioned(x, ids, *parts):
    result = np.zeros_like(x)
    for k, part in enumerate(parts):
        result[ids == k] = part
    return result


def _stitched(*inputs):
    places, parts = inputs[:4], inputs[4:]
    result = np.zeros((max(map(np.max, places)) + 1, *parts[0].shape[1:]), parts[0].dtype)
    for rows, part in zip(places, parts, strict=True):
        result[rows] = part
    return result
