import numpy as np

from opwire.ops import BroadcastAs, BroadcastTo, Permute, Reshape, Reshapeas, SumAs
from tests.support.case import VAST, Case, bf16, bools, f16, f32, f64, i8, i64, inf, nan

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Reshape(GRID, (3, -1)), want=[[[1, 2], [3, 4], [5, 6]]], nd4j={"iArgs": [-99, 3, -1]}),
    Case(
        Reshape(GRID, (3, 2), order="f"),
        want=[[[1, 5], [4, 3], [2, 6]]],
        nd4j={"iArgs": [-102, 3, 2]},
    ),
    Case(Reshape(GRID.T, -1), want=[[1, 4, 2, 5, 3, 6]]),
    Case(Reshape(bf16(nan), ()), want=[nan]),
    Case(Reshape(True, (1, -1)), want=[[[True]]]),
    Case(Reshape(VAST, (2, -1)), want=[[[], []]]),
    Case(Reshape(VAST, (0, -1)), want=[VAST.T]),
    Case(Reshapeas(i64(2**62 + 1, 2), bools([0], [0])), want=[[[2**62 + 1], [2]]]),
    Case(Reshapeas(f16(3), 0), want=[3]),
    Case(Reshapeas(f64(), VAST), want=[VAST]),
    Case(Permute(GRID), want=[[[1, 4], [2, 5], [3, 6]]], nd4j={"iArgs": []}),
    Case(
        Permute(GRID[None], (-1, 0, 1)),
        want=[[[[1, 4]], [[2, 5]], [[3, 6]]]],
        nd4j={"iArgs": [-1, 0, 1]},
    ),
    Case(Permute(7), want=[7]),
    Case(Permute(VAST), want=[VAST.T]),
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
]
