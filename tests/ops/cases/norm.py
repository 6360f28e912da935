import numpy as np

from opwire import ops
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
    inf,
    nan,
    signed,
    u8,
)

GRID = f64([3, -4, 0], [-2, 1, 2])

CASES = [
    Case(ops.ReduceNormP(f64([3, -4, 5], [0, 0, 0]), 3, axis=1), want=[[6, 0]], rtol=1e-15),
    Case(ops.Norm1(GRID, axis=1), want=[[7, 5]]),
    Case(ops.Norm1(i8(-128, 100)), want=[228], dtype="float64"),
    Case(ops.Norm2(GRID, axis=-1, keep_dims=True), want=[[[5], [3]]]),
    *(
        Case(ops.Norm2(x * make(3, -4), axis=1), want=[5 * x[:, 0]])
        for make, power in [(f16, 13), (bf16, 120), (f32, 120), (f64, 1020)]
        for x in [make([2.0**power], [2.0**-power], [1], [0])]
    ),
    Case(ops.Norm2(f64(3, 4) * 5e-324), want=[5 * 5e-324]),
    Case(ops.Norm2(f32([-inf, 1], [nan, inf]), axis=1), want=[[inf, nan]]),
    Case(ops.Norm2(-7), want=[7]),
    Case(ops.Norm2(VAST), want=[0]),
    Case(ops.SquaredNorm(GRID, axis=0), want=[[13, 17, 4]]),
    Case(ops.ReduceNormMax(GRID, axis=1), want=[[4, 2]]),
    Case(ops.ReduceNormMax(VAST), want=[0]),
    Case(ops.NormMax(f16([1, nan], [1, -2]), axis=1), want=[[nan, 2]]),
    Case(ops.Norm(GRID, "frobenius"), want=[np.sqrt(34)], nd4j={"tArgs": [0]}),
    Case(ops.Norm(GRID, "l1", axis=1), want=[[7, 5]], nd4j={"tArgs": [2], "iArgs": [1]}),
    Case(ops.Norm(GRID, "max", keep_dims=True), want=[[[4]]], nd4j={"tArgs": [4]}),
    Case(ops.AMean(GRID), want=[2]),
    Case(ops.ASum(i32(3, -4)), want=[7]),
    Case(ops.Amax(GRID, axis=0), want=[[3, 4, 2]]),
    Case(ops.Amax(i8([], []), axis=1), want=[[0, 0]]),
    Case(ops.Amin(i8(-128, -5, 9)), want=[5]),
    Case(ops.Amin(GRID, axis=1), want=[[0, 1]]),
    Case(ops.ArgAmax(GRID, axis=1), want=[[1, 0]], dtype="int64"),
    Case(ops.ArgAmax(i8(127, -128), dtype="uint8"), want=[1], dtype="uint8"),
    Case(ops.ArgAmin(GRID), want=[2], dtype="int64"),
    Case(ops.ArgAmin(u8(200, 3, 3)), want=[1], dtype="int64"),
    Case(ops.Norm1Bp(GRID, f64(2, 3), axis=1), want=[[[2, -2, 0], [-3, 3, 3]]]),
    Case(
        ops.Norm2Bp(f32([3e37, -4e37], [3e-30, 4e-30], [0, 0]), f32(5, 5, 5), axis=1),
        want=[[[3, -4], [3, 4], [0, 0]]],
        rtol=3e-7,
    ),
    Case(ops.SquaredNormBp(GRID, 2), want=[4 * GRID]),
    Case(ops.NormMaxBp(GRID, f64(2, 3), axis=1), want=[[[0, -2, 0], [-3, 0, 0]]]),
]

MISTAKES = [
    ("norm", [GRID], {"tArgs": [5]}, "mode: expected"),
    ("argamax", [VAST], {}, "not empty"),
    ("reduce_norm2_bp", [GRID, GRID[0]], {"axis": 1}, "grad_at_output: expected the shape"),
]

FORMULAS = [ops.Norm1, ops.SquaredNorm, ops.ReduceNormMax, ops.NormMax]
FORMULAS += [ops.AMean, ops.ASum, ops.Amax, ops.Amin]

GRADIENTS = [
    Sample(ops.Norm2(signed(2, 3, 2), axis=(2, 0)), order=3),
    Sample(ops.Norm(signed(2, 3), "l2"), order=1),
    *(Sample(op(signed(2, 3), axis=1), order=1) for op in FORMULAS),
    *(
        Sample(op(signed(2, 3), signed(3), axis=0), order=1)
        for op in (ops.Norm1Bp, ops.Norm2Bp, ops.SquaredNormBp, ops.NormMaxBp)
    ),
    ops.ReduceNormP(signed(2, 3), 3, axis=1),
]
