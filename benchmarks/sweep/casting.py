from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, whole = draw.floats(low=0, high=1000), draw.ints(high=1000, dtype="int32")
    yield Pair(ops.Cast(x, "int16"), lambda x: x.astype(np.int16))
    yield Pair(ops.ToDouble(whole), np.float64)
    yield Pair(ops.ToFloat16(x), np.float16)
    yield Pair(ops.ToFloat32(whole), np.float32)
    yield Pair(ops.ToInt32(x), np.int32)
    yield Pair(ops.ToInt64(x), np.int64)
    yield Pair(ops.ToUint32(x), np.uint32)
    yield Pair(ops.ToUint64(x), np.uint64)
    yield Pair(ops.BitCast(x, "uint8"), lambda x: x[..., None].view(np.uint8).copy())
