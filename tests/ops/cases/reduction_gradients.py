from opwire.ops import DotBp, MaxBp, MeanBp, MinBp, ProdBp, SumBp
from tests.support.case import VAST, Case, Sample, bf16, f16, f32, f64, i32, inf, nan, signed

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
    Case(SumBp(GRID, f64([2]), axis=1), want=[[[2, 2, 2], [2, 2, 2]]]),
    Case(DotBp(GRID, -GRID, 2, axis=0), want=[-2 * GRID, 2 * GRID]),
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
    Case(
        MaxBp(f32([[1, 2], [9, 4]], [[7, 6], [3, 8]]), f32(1, 2, 3, 4), axis=2),
        want=[[[[0, 1], [2, 0]], [[3, 0], [0, 4]]]],
    ),
    Case(MaxBp(f32(inf, nan, nan), 1), want=[[0, 1, 0]]),
    Case(MinBp(f16(-inf, nan, nan), 1), want=[[0, 1, 0]]),
    Case(MinBp(7, 2), want=[2]),
    Case(MaxBp(VAST, f64(), axis=0), want=[VAST]),
    Case(SumBp(GRID, f64(2)), want=[[[2, 2, 2], [2, 2, 2]]]),
    Case(MeanBp(GRID, f64([3, 6]), axis=1), want=[[[1, 1, 1], [2, 2, 2]]]),
    Case(
        ProdBp(f64([2, 3, 4], [2, 0, 4], [0, 3, 0]), f64(1, 10, 100), axis=1),
        want=[[[12, 8, 6], [0, 80, 0], [0, 0, 0]]],
    ),
    Case(
        ProdBp(f32(2.0**100, 2.0**100, 3, 2.0**-100, 2.0**-100), 1),
        want=[[3 * 2.0**-100, 3 * 2.0**-100, 1, 3 * 2.0**100, 3 * 2.0**100]],
    ),
    Case(ProdBp(7, 2), want=[2]),
    Case(ProdBp(VAST, 1), want=[VAST]),
    Case(
        DotBp(f32([1, 2], [3, 4]), f32([5, 6], [7, 8]), f32(1, 10), axis=0),
        want=[[[5, 60], [7, 80]], [[1, 20], [3, 40]]],
    ),
]

MISTAKES = [
    ("reduce_sum_bp", [GRID, 1], {"axis": 2}, "axes from -2 to 1"),
    ("reduce_mean_bp", [GRID, 1], {"axis": 1}, "grad_at_output: expected the shape"),
    ("reduce_sum_bp", [GRID, GRID[0]], {"axis": 1}, "grad_at_output: expected the shape"),
    ("reduce_max_bp", [GRID, signed(4, 3, 2)], {}, "grad_at_output: expected the shape"),
    ("reduce_prod_bp", [GRID, GRID], {"axis": 0}, "grad_at_output: expected the shape"),
    ("reduce_dot_bp", [GRID, GRID[0], 1], {}, "orig_input2: expected the shape"),
]

GRADIENTS = [
    *(
        Sample(op(signed(2, 3, 4), g, axis=1), order=3)
        for op in (SumBp, MeanBp, MaxBp, MinBp)
        for g in (signed(2, 4), signed(2, 1, 4))
    ),
    Sample(SumBp(signed(2, 3), signed(), axis=1), order=2),
    Sample(ProdBp(f64([0, 2, 3], [0, 0.5, 0]), signed(2), axis=1), order=1),
    Sample(DotBp(signed(2, 3), signed(2, 3), signed(3), axis=0), order=1),
]
