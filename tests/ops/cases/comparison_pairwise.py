import numpy as np

from opwire import ops
from tests.support.case import (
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
)

PI = np.pi
X, Y = f32(-3, 1, -2, nan, 1), f32(2, -2, 2, 1, nan)

CASES = [
    Case(ops.Assign(f32([nan], [1]), f32(3, 4)), want=[[[3, 4], [3, 4]]]),
    Case(ops.Assign(bools(0, 1), True), want=[[1, 1]]),
    Case(ops.CopyOp(u8(1, 2)), want=[[1, 2]]),
    Case(ops.Set(bf16(1, 2), 7), want=[[7, 7]]),
    Case(ops.AMaxPairwise(X, Y), want=[[-3, -2, 2, nan, nan]]),
    Case(ops.AMinPairwise(X, Y), want=[[2, 1, 2, nan, nan]]),
    Case(ops.AMaxPairwise(i8(-128, 1), 127), want=[[-128, 127]]),
    Case(ops.AMinPairwise(i64(-(2**63), 0), 1), want=[[1, 0]]),
    Case(
        ops.ATan2(f64(1, 0, -0.0, inf, nan), f64(1, -1, -1, -inf, 1)),
        want=[[PI / 4, PI, -PI, 3 * PI / 4, nan]],
        rtol=1e-15,
    ),
    Case(ops.ATan2(i32(1, 0), 0), want=[[PI / 2, 0]], dtype="float64", rtol=1e-15),
    Case(ops.RelativeError(f16(3, 0, 1, nan, inf), f16(1, 0, -2, 1, 1)), [[0.5, 0, 1, nan, nan]]),
    Case(ops.RelativeError(f32(3 * 2.0**126, 3), f32(2.0**126, 1)), want=[[0.5, 0.5]]),
    Case(
        ops.BinaryRelativeError(f32(3, 4, 0), f32(1, 1, 0), threshold=0.5),
        want=[[0, 1, 0]],
        nd4j={"tArgs": [0.5]},
    ),
    Case(
        ops.BinaryMinimalRelativeError(
            f16(30, 4, 0.4), f16(10, 1, 0.1), threshold_relative=0.5, threshold_absolute=3
        ),
        want=[[0, 1, 0]],
        nd4j={"tArgs": [0.5, 3]},
    ),
]

MISTAKES = [("assign", [f32(1, 2), f32(1, 2, 3)], {}, r"got x \[2\], y \[3\]")]

WITH_RULES = [ops.AMaxPairwise, ops.AMinPairwise, ops.ATan2, ops.RelativeError]
BORROWING = [
    ops.Assign,
    ops.CopyOp,
    ops.Set,
    ops.BinaryRelativeError,
    ops.BinaryMinimalRelativeError,
]

GRADIENTS = [
    *(op(signed(2, 1, 3), signed(4, 1)) for op in WITH_RULES),
    *(Sample(op(signed(2, 1), signed(3)), order=1) for op in BORROWING),
]
