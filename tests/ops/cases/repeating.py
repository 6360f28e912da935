import numpy as np

from opwire import Spec
from opwire.ops import MeshGrid, Repeat, Tile, TileBp
from tests.support.case import VAST, Case, Sample, bf16, bools, f16, f32, f64, i8, i32, nan, signed

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Tile(i8([1, 2]), (2, 2)), want=[[[1, 2, 1, 2]] * 2], nd4j={"iArgs": [2, 2]}),
    Case(Tile(bf16(nan), 1), want=[[nan]]),
    Case(Tile(GRID, (1, 0)), want=[[[], []]]),
    Case(Tile(True), want=[True]),
    Case(Tile(VAST[:1], (2**40, 2**40)), want=[VAST]),
    Case(TileBp(f64([0, 0, 0]), GRID, (2, 1)), want=[[[5, 7, 9]]], nd4j={"iArgs": [2, 1]}),
    Case(TileBp(f64([0], [0]), GRID, (1, 3)), want=[[[6], [15]]]),
    Case(TileBp(f32(0), f32(2**25, 1, -(2**25)), 3), want=[[1]]),
    Case(TileBp(f16(9), f16(), 0), want=[[0]]),
    Case(TileBp(0, 7), want=[7]),
    Case(Repeat(GRID, (2, 0, 1), -1), want=[[[1, 1, 3], [4, 4, 6]]], nd4j={"iArgs": [2, 0, 1, -1]}),
    Case(Repeat(bools([1], [0]), 2, 0), want=[[[1], [1], [0], [0]]]),
    Case(Repeat(VAST[:1], 2**40, 0), want=[VAST]),
    Case(
        MeshGrid([i8(1, 2, 3), i8([4, 5])]),
        want=[[[1, 2, 3]] * 2, [[4] * 3, [5] * 3]],
        nd4j={"iArgs": [1]},
    ),
    Case(MeshGrid([bf16(1, nan), 3], cartesian=False), want=[[[1], [nan]], [[3], [3]]]),
    Case(MeshGrid([bools(1), bools()]), want=[np.zeros((0, 1))] * 2),
    Case(MeshGrid([7]), want=[[7]]),
]

MISTAKES = [
    ("tile", [GRID, [2]], {}, "repeat: expected a count for each of 2 axes"),
    ("tile", [GRID, [2, -1]], {}, "repeat: expected a count"),
    ("tile", [GRID, Spec((3,), "int32")], {}, "repeat: expected a count"),
    ("tile_bp", [GRID, [1, 2], GRID], {}, "gradient: expected the shape"),
    ("repeat", [GRID], {"iArgs": [1, 1, 1]}, "repeats: expected one count, or one for each"),
    ("repeat", [GRID], {"iArgs": [-1, 1]}, "repeats: expected one count"),
    ("repeat", [GRID], {"iArgs": [1, 2]}, "axes from -2 to 1"),
]

FORMS = [("tile_bp", [GRID, i32([1, 1]), GRID], {}, TileBp(GRID, GRID, (1, 1)))]

GRADIENTS = [
    Tile(signed(2, 3), (3, 2)),
    Sample(TileBp(signed(2), signed(6), 3), order=1),
    Repeat(signed(2, 3), (2, 0, 1), -1),
    Sample(Repeat(signed(2, 3), 2, 0), order=1),
    Sample(MeshGrid([signed(2), signed(3), signed(2, 2)]), order=1, unused=(1,)),
]
