"""NumPy's `pad` says what each mode means."""

import numpy as np

from opwire import Spec
from opwire.ops import MirrorPad, Pad, PadBp
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f32,
    f64,
    i32,
    i64,
    inf,
    nan,
    signed,
)

GRID = f64([1, 2, 3], [4, 5, 6])
MODES = ("constant", "reflect", "symmetric", "edge", "wrap")
WIDE = [[1, 5], [14, 2]]
"""Some of these margins are many times as wide as the grid."""
WEIGHTS = np.arange(8.0 * 19).reshape(8, 19)


def summed_by_source(mode):
    sources = np.pad(GRID.astype(int), WIDE, mode)
    return np.bincount(sources.ravel(), WEIGHTS.ravel())[1:].reshape(GRID.shape)


CASES = [
    *(Case(Pad(GRID, WIDE, mode=mode), want=[np.pad(GRID, WIDE, mode)]) for mode in MODES),
    *(Case(PadBp(GRID, WEIGHTS, WIDE, mode=mode), want=[summed_by_source(mode)]) for mode in MODES),
    Case(
        Pad(i64(1), [[1, 0]], pad_value=2**62 + 1),
        want=[[2**62 + 1, 1]],
        nd4j={"iArgs": [0, 1, 0], "tArgs": [2**62 + 1]},
    ),
    Case(Pad(bf16(nan), [0, 1], pad_value=-inf), want=[[nan, -inf]]),
    Case(Pad(bools(0), [1, 1], pad_value=1), want=[[1, 0, 1]]),
    Case(Pad(f16(7), [2, 1], mode="reflect"), want=[[7, 7, 7, 7]]),
    Case(Pad(GRID, [[-1, 0], [3, -1]], mode="wrap"), want=[[[5, 4, 5, 4, 5]]]),
    Case(Pad(f32(), [1, 1], pad_value=7), want=[[7, 7]]),
    Case(Pad(7), want=[7]),
    Case(Pad(VAST, [[1, -1], [0, 0]], mode="edge"), want=[VAST]),
    Case(PadBp(f32(0, 0, 0), f32(1, 2, inf), [-1, 1], mode="reflect"), want=[[0, inf, 2]]),
    Case(PadBp(f16(0), f16(2048, 1, 1), [0, 2], mode="edge"), want=[[2050]]),
    Case(PadBp(VAST, VAST, [0] * 4, mode="wrap"), want=[VAST]),
    Case(MirrorPad(GRID[0], [2, 1]), want=[[3, 2, 1, 2, 3, 2]], nd4j={"iArgs": [0, 2, 1]}),
    Case(MirrorPad(7, [1, 1], mode="symmetric"), want=[[7, 7, 7]], nd4j={"iArgs": [1, 1, 1]}),
]

MISTAKES = [
    ("pad", [GRID, [[1, 1]]], {}, "padding: expected a pair for each of 2 axes"),
    ("pad", [GRID, Spec((3, 2), "int32")], {}, "padding: expected a pair for each of 2 axes"),
    ("pad", [GRID, [1, 1, 1]], {}, "padding: expected pairs"),
    ("pad", [GRID[0], [-4, 9]], {}, "padding: expected a pair that leaves a size of 0 or more"),
    ("pad", [f64(), [0, 1]], {"mode": "edge"}, "leaves something to repeat"),
    ("pad", [i32(1), [0, 1], 0.5], {}, "pad_value: .* int32 holds"),
    ("pad_bp", [GRID, [0, 1, 0, 0], GRID], {}, "gradient: expected the shape"),
    ("mirror_pad", [GRID, [0] * 4], {"mode": "edge"}, "mode: expected"),
]

FORMS = [
    ("pad", [GRID, i32(*WIDE)], {"iArgs": [2]}, Pad(GRID, WIDE, mode="symmetric")),
    ("pad", [GRID, i32(*WIDE), f64(7)], {"iArgs": [0]}, Pad(GRID, WIDE, pad_value=7.0)),
]

GRADIENTS = [
    Pad(signed(2, 3), [[1, 2], [-1, 1]], pad_value=0.5),
    Pad(signed(2, 3), [[3, 0], [2, 1]], mode="reflect"),
    Sample(PadBp(signed(3), signed(6), [1, 2], mode="wrap"), order=1),
    Sample(MirrorPad(signed(2, 3), [[0, 2], [3, 1]], mode="symmetric"), order=1),
]
