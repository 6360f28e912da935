import math

import numpy as np
from scipy import special

from opwire import Spec
from opwire.ops import ArgMax, ArgMin, IsMax, LogSumExp, Mean, Prod, ReduceMax, ReduceMin, Sum
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
    u8,
    u64,
)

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
    Case(ArgMax(GRID, axis=1, dtype="int32"), want=[[1, 2]], dtype="int32", nd4j={"dArgs": [9]}),
    Case(ArgMin(CUBE, axis=(2, 0)), want=[[0, 2]], dtype="int64"),
    Case(ArgMin(f32([-inf, nan, nan], [2, 1, 1]), axis=1), want=[[1, 1]], dtype="int64"),
    Case(IsMax(f32([1, 5, 5], [nan, 9, nan]), axis=1), want=[[[0, 1, 0], [1, 0, 0]]]),
    Case(IsMax(i64(2**62, 2**62 + 1), dtype="bool"), want=[[False, True]], dtype="bool"),
    Case(IsMax(bools([False, True], [True, True])), want=[[[False, True], [False, False]]]),
    Case(IsMax(7, axis=0), want=[1]),
    Case(IsMax(VAST, axis=1), want=[VAST]),
    Case(Prod(GRID, axis=1), want=[[15, 48]]),
    Case(Prod(f32(2.0**100, 2.0**100, 2.0**-100, -(2.0**-100))), want=[-1]),
    Case(Prod(i8(16, 9), keep_dims=True), want=[[-112]]),
    Case(Prod(VAST), want=[1]),
    Case(
        LogSumExp(CUBE, axis=(0, 2), keep_dims=True),
        want=[special.logsumexp(CUBE, (0, 2), keepdims=True)],
        rtol=1e-15,
        nd4j={"iArgs": [0, 2], "tArgs": [1], "bArgs": []},
    ),
    Case(
        LogSumExp(f32([1000, 1000], [-1000, -1000], [0, -50]), axis=1),
        want=[[1000 + math.log(2), -1000 + math.log(2), math.exp(-50)]],
        rtol=3e-7,
    ),
    Case(
        LogSumExp(f16([inf, inf], [inf, -inf], [-inf, -inf], [-inf, 3], [inf, nan]), axis=1),
        want=[[inf, inf, -inf, 3, nan]],
    ),
    Case(LogSumExp(np.int8(7)), want=[7], dtype="float64"),
    Case(LogSumExp(VAST), want=[-inf]),
]

SCALAR, MATRIX = Spec((), "float32"), Spec((2, 3), "float32")

MISTAKES = [
    ("reduce_sum", [MATRIX], {"axis": [1, -1]}, "each axis once"),
    ("reduce_sum", [SCALAR], {"axis": 0}, "no axis"),
    ("reduce_mean", [MATRIX], {"axis": [0.5]}, "axis: expected"),
    ("reduce_max", [MATRIX, Spec((3,), "int64")], {}, "at most 2 axes"),
    ("reduce_min", [MATRIX, Spec((None,), "int64")], {}, "known length"),
    ("argmax", [Spec((2, 0), "float32")], {"axis": 1}, "not empty"),
    ("argmax", [MATRIX], {"dtype": "float32"}, "dtype: expected an integer dtype"),
    ("argmin", [Spec((129,), "float32")], {"dtype": "int8"}, "dtype: .* holds 128"),
    ("ismax", [MATRIX], {"axis": 2}, "axes from -2 to 1"),
]

FORMS = [(op.op_name, [GRID], {"iArgs": [2**31 - 1]}, op(GRID)) for op in (ArgMax, Sum)]

PLAIN = [Sum, Mean, ReduceMax, ReduceMin]

GRADIENTS = [
    *(Sample(op(signed()), order=3) for op in (Sum, ReduceMax)),
    *(Sample(op(signed(2, 3)), order=3) for op in PLAIN),
    *(
        Sample(op(signed(2, 3, 4), axis=(-1, 0), keep_dims=keep), order=3)
        for op in PLAIN
        for keep in (False, True)
    ),
    Prod(signed(2, 3, 2), axis=(2, 0)),
    Prod(f64([0, 2, 3], [0, 0.5, 0], [0, 0, 0]), axis=1, keep_dims=True),
    Sample(LogSumExp(signed(2, 3, 2), axis=(2, 0)), order=3),
    LogSumExp(f64([-inf, 1, 1], [0, 1, 2]), axis=1, keep_dims=True),
    Sample(IsMax(signed(3)), order=1),
]
