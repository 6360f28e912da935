from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, padding = draw.floats(), [[2, 3], [4, 1]]
    yield Pair(ops.Pad(x, padding, pad_value=7), lambda x: np.pad(x, padding, constant_values=7))
    yield Pair(ops.Pad(x, padding, mode="wrap"), lambda x: np.pad(x, padding, "wrap"))
    yield Pair(ops.MirrorPad(x, padding), lambda x: np.pad(x, padding, "reflect"))
    gradient = draw.floats(draw.side + 5, draw.side + 5)
    yield Pair(ops.PadBp(x, gradient, padding), lambda _, gradient: gradient[2:-3, 4:-1])
    yield Pair(ops.PadBp(x, gradient, padding, mode="edge"), _summed_into_edges)


def _summed_into_edges(x, gradient):
    rows = gradient[2:-3].copy()
    rows[0] += gradient[:2].sum(0)
    rows[-1] += gradient[-3:].sum(0)
    rows[:, 4] += rows[:, :4].sum(1)
    rows[:, -2] += rows[:, -1]
    return rows[:, 4:-1]
