from opwire.ops import MaxBp, MeanBp, MinBp, SumBp
from tests.support.case import VAST, Case, bf16, f16, f32, f64, i32, inf, nan

GRID = f64([1, 5, 5], [4, 2, 2])

CASES = [
    Case(SumBp(GRID, 2), want=[[[2, 2, 2], [2, 2, 2]]]),
    Case(
        SumBp(GRID, f64(1, nan), axis=-1),
        want=[[[1] * 3, [nan] * 3]],
        nd4j={"iArgs": [-1], "bArgs": [False]},
    ),
    Case(
        SumBp(GRID, f64([1, 2, 3]), axis=0, keep_dims=True),
        want=[[[1, 2, 3]] * 2],
        nd4j={"iArgs": [0], "bArgs": [True]},
    ),
    Case(SumBp(i32(0, 0), bf16(3)), want=[[3, 3]], dtype=bf16().dtype),
    Case(SumBp(7, 2), want=[2]),
    Case(SumBp(VAST, 1), want=[VAST]),
    Case(MeanBp(GRID, f64(3, 6), axis=1), want=[[[1, 1, 1], [2, 2, 2]]]),
    Case(MeanBp(f16([0, 0], [0, 0]), f16([1])), want=[[[0.25, 0.25], [0.25, 0.25]]]),
    Case(MeanBp(7, 2), want=[2]),
    Case(MeanBp(VAST, 1), want=[VAST]),
    # The first of a tie takes it all, and the others get 0 even from an infinite gradient.
    Case(MaxBp(GRID, f64(inf, 3), axis=1), want=[[[0, inf, 0], [3, 0, 0]]]),
    Case(MinBp(GRID, f64([7], [3]), axis=1), want=[[[7, 0, 0], [0, 3, 0]]]),
    Case(MaxBp(GRID.T, 2), want=[[[0, 0], [2, 0], [0, 0]]]),
    Case(
        MaxBp(f32([[1, 2], [9, 4]], [[7, 6], [3, 8]]), f32(1, 2), axis=(2, 0)),
        want=[[[[0, 0], [2, 0]], [[1, 0], [0, 0]]]],
    ),
    Case(MaxBp(f32(inf, nan, nan), 1), want=[[0, 1, 0]]),
    Case(MinBp(f16(-inf, nan, nan), 1), want=[[0, 1, 0]]),
    Case(MinBp(7, 2), want=[2]),
    Case(MaxBp(VAST, f64(), axis=0), want=[VAST]),
]
