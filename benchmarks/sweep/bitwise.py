from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = (draw.ints(high=2**32, dtype="uint32") for _ in range(2))
    count = draw.ints(low=1, high=32, dtype="uint32")
    yield Pair(ops.BitwiseAnd(x, y), np.bitwise_and)
    yield Pair(ops.BitwiseOr(x, y), np.bitwise_or)
    yield Pair(ops.BitwiseXor(x, y), np.bitwise_xor)
    yield Pair(ops.ShiftBits(x, count), np.left_shift)
    yield Pair(ops.RShiftBits(x, count), np.right_shift)
    yield Pair(ops.CyclicShiftBits(x, count), lambda x, n: x << n | x >> (32 - n))
    yield Pair(ops.CyclicRShiftBits(x, count), lambda x, n: x >> n | x << (32 - n))
    yield Pair(ops.ToggleBits(x), np.invert)
    yield Pair(ops.BitsHammingDistance(x, y), lambda x, y: np.bitwise_count(x ^ y).sum())
