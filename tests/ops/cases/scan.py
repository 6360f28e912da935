import numpy as np

from opwire.ops import CumProd, CumProdBp, CumSum, CumSumBp, LinearScan
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
    u64,
)

GRID = f64([1, 2, 3], [4, 5, 6])
CUBE = np.arange(1.0, 9).reshape(2, 2, 2)

CASES = [
    Case(CumSum(GRID), want=[[[1, 3, 6], [10, 15, 21]]], nd4j={"iArgs": [0, 0]}),
    Case(CumSum(GRID, axis=0), want=[[[1, 2, 3], [5, 7, 9]]]),
    Case(CumSum(GRID, axis=-1, exclusive=True), want=[[[0, 1, 3], [0, 4, 9]]]),
    Case(CumSum(GRID, axis=1, reverse=True), want=[[[6, 5, 3], [15, 11, 6]]]),
    Case(
        CumSum(GRID, axis=0, exclusive=True, reverse=True),
        want=[[[4, 5, 6], [0, 0, 0]]],
        nd4j={"iArgs": [1, 1, 0]},
    ),
    Case(CumSum(GRID.T), want=[[[1, 5], [7, 12], [15, 21]]]),
    Case(CumSum(CUBE, axis=(1, 2)), want=[[[[1, 3], [6, 10]], [[5, 11], [18, 26]]]]),
    Case(CumSum(CUBE, axis=(2, 0)), want=[[[[1, 3], [3, 7]], [[8, 14], [14, 22]]]]),
    Case(CumSum(7), want=[7]),
    Case(CumSum(7, exclusive=True), want=[0]),
    Case(CumSum(np.zeros((2**40, 0)), axis=0, exclusive=True), want=[np.zeros((2**40, 0))]),
    Case(CumSum(f64(1, inf, -inf, 1), exclusive=True), want=[[0, 1, inf, nan]]),
    # Sums are kept wider than the dtype, and rounded once.
    Case(CumSum(f32(2**25, 1, 1, 1, 1, -(2**25))), want=[[*[2**25] * 3, *[2**25 + 4] * 2, 4]]),
    Case(CumSum(f16(2048, 1, 1)), want=[[2048, 2048, 2050]]),
    Case(CumSum(bf16(256, 1, 1)), want=[[256, 256, 258]]),
    Case(CumSum(i8(100, 100, 100)), want=[[100, -56, 44]]),
    Case(CumSum(i64(2**62, 1, 2**62)), want=[[2**62, 2**62 + 1, -(2**63) + 1]]),
    Case(CumSum(u64(2**64 - 2, 1, 2)), want=[[2**64 - 2, 2**64 - 1, 1]]),
    Case(
        CumSumBp(f64(0, 0, 0), f64(1, 2, 3), exclusive=True, axis=(0,)),
        want=[[5, 3, 0]],
        nd4j={"iArgs": [1, 0, 0]},
    ),
    Case(CumSumBp(GRID, GRID, axis=1), want=[[[6, 5, 3], [15, 11, 6]]]),
    Case(CumSumBp(GRID, GRID, axis=0, reverse=True), want=[[[1, 2, 3], [5, 7, 9]]]),
    Case(CumSumBp(GRID, GRID, exclusive=True, reverse=True), want=[[[0, 1, 3], [6, 10, 15]]]),
    # A total minus a prefix would lose the small terms, and spread the infinity.
    Case(CumSumBp(f64(0, 0, 0), f64(1e30, 2, 1)), want=[[1e30, 3, 1]]),
    Case(CumSumBp(f32(0, 0, 0), f32(inf, 2, 1)), want=[[inf, 3, 1]]),
    Case(CumSumBp(i32(0, 0), f16(1, 2)), want=[[3, 2]], dtype="float16"),
    Case(CumSumBp(i32(0, 0), i8(100, 100)), want=[[200, 100]], dtype="float64"),
    Case(CumSumBp(f32(), f32()), want=[[]]),
    Case(CumProd(GRID), want=[[[1, 2, 6], [24, 120, 720]]], nd4j={"iArgs": [0, 0]}),
    Case(CumProd(GRID, axis=1, exclusive=True), want=[[[1, 1, 2], [1, 4, 20]]]),
    Case(CumProd(GRID, axis=0, reverse=True), want=[[[4, 10, 18], [4, 5, 6]]]),
    Case(CumProd(7, exclusive=True), want=[1]),
    Case(CumProd(VAST, axis=0), want=[VAST]),
    Case(CumProd(f64(-2, 0, inf, 1)), want=[[-2, 0, nan, nan]]),
    Case(CumProd(f32(2.0**100, 2.0**100, 2.0**-90)), want=[[2.0**100, inf, 2.0**110]]),
    Case(CumProd(i8(16, 9, -1)), want=[[16, -112, 112]]),
    Case(CumProdBp(f64(2, 3, 4), f64(1, 10, 100)), want=[[1231, 820, 600]]),
    Case(CumProdBp(f16(2, 3, 4), f16(1, 10, 100), exclusive=True), want=[[310, 200, 0]]),
    Case(
        CumProdBp(i32(4, 3, 2), i32(100, 10, 1), reverse=True),
        want=[[600, 820, 1231]],
        dtype="float64",
    ),
    # A quotient would give NaN for these.
    Case(
        CumProdBp(f32([2, 0, 4], [0, 5, 0]), np.ones((2, 3), "f4"), axis=1),
        want=[[[1, 10, 0], [6, 0, 0]]],
    ),
    Case(CumProdBp(f64(3, 0, *[1e200] * 4), np.ones(6)), want=[[1, inf, 0, 0, 0, 0]]),
    Case(CumProdBp(f64(2, nan), f64(1, 1)), want=[[nan, 2]]),
    Case(
        CumProdBp(f32(2.0**-100, 2.0**-100, 2.0**100, 2.0**100), f32(0, 0, 0, 1)),
        want=[[2.0**100, 2.0**100, 2.0**-100, 2.0**-100]],
    ),
    Case(CumProdBp(5, 3), want=[3]),
    Case(CumProdBp(VAST, VAST, axis=0), want=[VAST]),
    Case(LinearScan(f32(nan, 2, 3), f32(1, 10, 100)), want=[[1, 12, 136]]),
    Case(
        LinearScan(GRID, GRID, axis=1, exclusive=True, reverse=True),
        want=[[[8, 3, 0], [35, 6, 0]]],
        nd4j={"iArgs": [1, 1, 1]},
    ),
    Case(LinearScan(GRID, GRID, axis=0), want=[[[1, 2, 3], [8, 15, 24]]]),
    Case(LinearScan(f64(1, 0, inf, 2, 0), f64(inf, 0, 1, nan, 1)), want=[[inf, 0, 1, nan, nan]]),
]

MISTAKES = [
    ("cumprod", [GRID], {"axis": 2}, "axis: expected axes from -2 to 1"),
    ("cumprod_bp", [GRID, GRID], {"axis": 2}, "axis: expected axes from -2 to 1"),
    ("cumprod_bp", [GRID, CUBE], {}, "grad_at_output: expected the shape"),
    ("linear_scan", [GRID, CUBE], {}, "terms: expected the shape"),
]

FORMS = [
    (
        "cumprod_bp",
        [GRID, [1], GRID],
        {"iArgs": [1, 0]},
        CumProdBp(GRID, GRID, exclusive=True, axis=1),
    )
]

WITH_ZEROS = signed(2, 4) * [[1, 0, 1, 1], [0, 1, 0, 1]]

GRADIENTS = [
    Sample(CumSum(signed(2, 3)), order=3),
    Sample(CumSum(signed(2, 3, 4), axis=(2, 0), exclusive=True), order=3),
    Sample(CumSumBp(signed(2, 3), signed(2, 3), axis=1, reverse=True), order=3),
    Sample(CumProd(WITH_ZEROS, axis=1), order=3),
    CumProd(signed(2, 2, 2), axis=(2, 0), exclusive=True, reverse=True),
    Sample(CumProdBp(WITH_ZEROS, signed(2, 4), exclusive=True), order=1),
    LinearScan(WITH_ZEROS, signed(2, 4), axis=1),
]
