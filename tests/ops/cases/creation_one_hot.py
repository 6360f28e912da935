import numpy as np

from opwire.ops import (
    OneHot,
    SequenceMask,
)
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    f16,
    f32,
    f64,
    inf,
    u8,
    u64,
)

CASES = [
    Case(
        OneHot([2, -1, 0, 3], 3),
        want=[[[0, 0, 1], [0, 0, 0], [1, 0, 0], [0, 0, 0]]],
        dtype="float32",
        nd4j={"iArgs": [-1, 3], "tArgs": [1, 0], "dArgs": [5]},
    ),
    Case(
        OneHot(f16([1, 0]), 2, axis=1, on=inf, off=-1),
        want=[[[[-1, inf], [inf, -1]]]],
        dtype="float32",
    ),
    Case(OneHot(1, 2, dtype="bool"), want=[[0, 1]], dtype="bool"),
    Case(
        OneHot(u64(2**64 - 1, 0), 1, on=2**62 + 1, dtype="int64"),
        want=[[[0], [2**62 + 1]]],
        dtype="int64",
    ),
    Case(OneHot(f64(1e300), 1), want=[[[0]]], dtype="float32"),
    Case(OneHot(VAST, 2), want=[np.zeros((*VAST.shape, 2))], dtype="float32"),
    Case(SequenceMask([2, 0, -1]), want=[[[1, 1], [0, 0], [0, 0]]], dtype="bool"),
    Case(
        SequenceMask(u8([1]), 3, dtype="int8"),
        want=[[[[1, 0, 0]]]],
        dtype="int8",
        nd4j={"iArgs": [3], "dArgs": [7]},
    ),
    Case(SequenceMask(2, 1), want=[[1, 1]], dtype="bool"),
    Case(SequenceMask([], 2), want=[np.zeros((0, 2))], dtype="bool"),
]

REFUSALS = [
    Refusal(OneHot(f32(0.5), 2), "onehot: indices: expected whole numbers, got 0.5"),
]

MISTAKES = [
    ("onehot", [[0], 2], {"axis": 2}, "axes from -2 to 1"),
    ("onehot", [[0], 2, 0.5], {"dtype": "int8"}, "int8 holds"),
    ("sequence_mask", [[1], -1], {}, "max_len: expected"),
]

FORMS = [
    ("onehot", [[0], 2, f64(3), f64(4)], {}, OneHot([0], 2, on=3.0, off=4.0)),
    ("sequence_mask", [[1], 2], {"iArgs": [5]}, SequenceMask([1], 2, dtype="float32")),
    ("sequence_mask", [[1]], {"iArgs": [2, 5]}, SequenceMask([1], 2, dtype="float32")),
]

GRADIENTS = [
    OneHot([2, -1, 0], 3, axis=0, on=0.7, off=-0.2, dtype="float64"),
]
