import numpy as np

from opwire.ops import ArgMax, Mean, ReduceMax, ReduceMin, Sum
from tests.support.case import VAST, Case, bf16, f16, f32, f64, i8, i32, i64, inf, nan, u8, u64

GRID = f64([1, 5, 3], [4, 2, 6])
CUBE = f64([[1, 2], [9, 4]], [[7, 6], [3, 8]])

CASES = [
    Case(Sum(GRID), want=[21], nd4j={"iArgs": [], "bArgs": [False]}),
    Case(
        Sum(GRID, axis=-1, keep_dims=True),
        want=[[[9], [12]]],
        nd4j={"iArgs": [-1], "bArgs": [True]},
    ),
    Case(Sum(CUBE, axis=(2, 0)), want=[[16, 24]], nd4j={"iArgs": [2, 0]}),
    Case(Sum(7), want=[7]),
    Case(Sum(f32([inf, 1], [inf, -inf]), axis=1), want=[[inf, nan]]),
    Case(Sum(f32([2**25], [1], [-(2**25)]), axis=0), want=[[1]]),
    Case(Sum(bf16(256, 1, 1)), want=[258]),
    Case(Sum(i8(100, 100)), want=[-56]),
    Case(Sum(u64(2**64 - 2, 1, 2**62 + 2)), want=[2**62 + 1]),
    Case(Sum(VAST), want=[0]),
    Case(Sum(VAST, axis=0), want=[[]]),
    Case(Mean(GRID, axis=0), want=[[2.5, 3.5, 4.5]]),
    Case(Mean(i8(127, 126), keep_dims=True), want=[[126.5]], dtype="float64"),
    Case(Mean(f16(60000, 60000)), want=[60000]),
    Case(Mean(f32(3e38, 3e38)), want=[3e38]),
    Case(Mean(7), want=[7]),
    Case(Mean(VAST), want=[nan]),
    Case(ReduceMax(CUBE, axis=(0, -1), keep_dims=True), want=[[[[7], [9]]]]),
    Case(ReduceMax(bf16([1, nan, 2], [-inf, -inf, -inf]), axis=1), want=[[nan, -inf]]),
    Case(ReduceMax(i64(2**62, 2**62 + 1)), want=[2**62 + 1]),
    Case(ReduceMax(7), want=[7]),
    Case(ReduceMin(GRID, axis=0), want=[[1, 2, 3]]),
    Case(ReduceMin(f32(1, nan, 0)), want=[nan]),
    # Of nothing, each gives the value that any other would replace.
    Case(ReduceMax(VAST), want=[-inf]),
    Case(ReduceMax(i8([], []), axis=1), want=[[-128, -128]]),
    Case(ReduceMin(f16(), keep_dims=True), want=[[inf]]),
    Case(ReduceMin(u64()), want=[2**64 - 1]),
    Case(ArgMax(GRID), want=[5], dtype="int64"),
    Case(
        ArgMax(GRID, axis=0, keep_dims=True),
        want=[[[1, 0, 1]]],
        dtype="int64",
        nd4j={"iArgs": [0], "bArgs": [True]},
    ),
    Case(ArgMax(CUBE, axis=(2, 0)), want=[[2, 0]], dtype="int64"),
    Case(ArgMax(u8(1, 200, 200)), want=[1], dtype="int64"),
    Case(ArgMax(f16([inf, nan, nan], [1, 2, 2]), axis=1), want=[[1, 1]], dtype="int64"),
    Case(ArgMax(np.int32(7)), want=[0], dtype="int64"),
    Case(ArgMax(VAST, axis=0), want=[i32()], dtype="int64"),
]
