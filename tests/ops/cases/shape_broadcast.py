import numpy as np

from opwire import Spec
from opwire.ops import (
    BroadcastAs,
    BroadcastTo,
    SumAs,
    TileToShape,
    TileToShapeBp,
)
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i64,
    inf,
    signed,
)

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(
        BroadcastTo(bf16([1], [inf]), (1, 2, 2)),
        want=[[[[1, 1], [inf, inf]]]],
        nd4j={"iArgs": [1, 2, 2]},
    ),
    Case(BroadcastTo(True, 2), want=[[True, True]]),
    Case(BroadcastTo(f64(1), VAST.shape), want=[VAST]),
    Case(BroadcastAs(i8(1, 2, 3), GRID), want=[[[1, 2, 3], [1, 2, 3]]]),
    Case(BroadcastAs(7, 0), want=[7]),
    Case(BroadcastAs(7, VAST), want=[VAST]),
    Case(SumAs(GRID, f32(0, 0, 0)), want=[[5, 7, 9]]),
    Case(SumAs(GRID[None], np.zeros((2, 1))), want=[[[6], [15]]]),
    Case(SumAs(GRID, GRID), want=[GRID]),
    Case(SumAs(f32(2**25, 1, -(2**25)), 0), want=[1]),
    Case(SumAs(f16(2048, 1, 1), [0]), want=[[2050]]),
    Case(SumAs(i8(100, 100), 0), want=[-56]),
    Case(SumAs(VAST, [0]), want=[[0]]),
    Case(BroadcastTo(7, ()), want=[7]),
    Case(TileToShape(i8(1, 2), (2, 2)), want=[[[1, 2], [1, 2]]], nd4j={"iArgs": [2, 2]}),
    Case(TileToShapeBp(f64([0], [0]), GRID), want=[[[6], [15]]]),
]

SCALAR, ROW, MATRIX = (Spec(shape, "float32") for shape in [(), (3,), (2, 3)])
BLOCK, ANY_LENGTH = Spec((4, 3, 2), "float32"), Spec((None,), "int64")

MISTAKES = [
    ("broadcast_to", [MATRIX, [3]], {}, "broadcasts to"),
    ("broadcast_to", [ROW, [-1, 3]], {}, "not negative"),
    ("broadcast_as", [ROW, BLOCK], {}, "broadcasts to"),
    ("sum_as", [ROW, MATRIX], {}, "broadcasts to"),
    ("tile_to_shape_bp", [MATRIX, ROW], {}, "x: expected a shape that broadcasts"),
]

FORMS = [
    ("broadcast_to", [7, i64()], {}, BroadcastTo(7, ())),
]

CUBE = signed(2, 3, 4)

GRADIENTS = [
    Sample(BroadcastTo(signed(3, 1), (2, 3, 4)), order=3),
    Sample(BroadcastAs(signed(3, 1), CUBE), order=3),
    Sample(SumAs(CUBE, signed(3, 1)), order=3),
    Sample(TileToShape(signed(3), (2, 3)), order=1),
    Sample(TileToShapeBp(signed(3, 1), CUBE), order=1),
]
