from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    yield Pair(ops.Reverse(x, 1), lambda x: x[:, ::-1])
    yield Pair(ops.ReverseBp(x, draw.floats(), 1), lambda _, gradient: gradient[:, ::-1])
    yield Pair(ops.Roll(x, 5), lambda x: np.roll(x, 5))
    yield Pair(ops.Roll(x, (3, -5), (0, 1)), lambda x: np.roll(x, (3, -5), (0, 1)))
    yield Pair(ops.ReverseSequence(x, draw.ints(draw.side, high=draw.side)), _reversed_rows)
    yield Pair(ops.InvertPermutation(draw.rng.permutation(draw.size)), _inverted)


def _reversed_rows(x, lengths):
    steps, lengths = np.arange(x.shape[1]), lengths[:, None]
    return np.take_along_axis(x, np.where(steps < lengths, lengths - 1 - steps, steps), 1)


def _inverted(permutation):
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
