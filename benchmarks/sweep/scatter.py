from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

_AT_ROWS = {
    ops.ScatterAdd: np.add.at,
    ops.ScatterSub: np.subtract.at,
    ops.ScatterMul: np.multiply.at,
    ops.ScatterDiv: np.divide.at,
    ops.ScatterMax: np.maximum.at,
    ops.ScatterMin: np.minimum.at,
    ops.ScatterUpd: np.ndarray.__setitem__,
    ops.ScatterUpdate: np.ndarray.__setitem__,
}
_AT_COORDINATES = {
    ops.ScatterNdAdd: np.add.at,
    ops.ScatterNdSub: np.subtract.at,
    ops.ScatterNdUpdate: np.ndarray.__setitem__,
}


def pairs(draw: Draw) -> Iterator[Pair]:
    ref, updates = draw.floats(), draw.floats(low=0.5, high=1.5)
    indices, coordinates = (
        draw.ints(draw.side, high=draw.side),
        draw.ints(draw.size, 2, high=draw.side),
    )
    for op_class, apply in _AT_ROWS.items():
        yield Pair(op_class(ref, indices, updates), partial(_at_rows, apply))
    for op_class, apply in _AT_COORDINATES.items():
        yield Pair(op_class(ref, coordinates, updates.ravel()), partial(_at_coordinates, apply))
    into_zeros = partial(_at_coordinates, np.add.at, np.zeros_like(ref))
    yield Pair(ops.ScatterNd(coordinates, updates.ravel(), ref.shape), into_zeros)


def _at_rows(apply, ref, indices, updates):
    apply(out := ref.copy(), indices, updates)
    return out


def _at_coordinates(apply, ref, indices, updates):
    return _at_rows(apply, ref, tuple(indices.T), updates)
