from math import log, remainder

import numpy as np

from opwire import Spec, ops
from opwire.ops import (
    AddOp,
    DivOp,
    FloorDivOp,
    FloorModOp,
    Maximum,
    Minimum,
    MulOp,
    Pow,
    PowBp,
    SubOp,
)
from tests.support.case import (
    VAST,
    Case,
    Refusal,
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
    positive,
    signed,
    u8,
    u64,
)

LN2 = log(2)

ARITHMETIC = [
    Case(AddOp(f64([1], [2]), f64(10, inf)), want=[[[11, inf], [12, inf]]]),
    Case(AddOp(1, 2), want=[3]),
    Case(AddOp(i8(127, -128), i8(1, -1)), want=[[-128, 127]]),
    Case(AddOp(i64(2**62), 1), want=[[2**62 + 1]]),
    Case(AddOp(u8(200), i8(100)), want=[[300]], dtype="int16"),
    Case(AddOp(bf16(256), f16(1)), want=[[257]], dtype="float32"),
    Case(AddOp(VAST, f64(1)), want=[VAST]),
    Case(SubOp(f32(3, inf, nan), f32(1, inf, 1)), want=[[2, nan, nan]]),
    Case(SubOp(u64(0, 2**63 + 2), 1), want=[[2**64 - 1, 2**63 + 1]]),
    Case(SubOp(i32(3), f16(0.5)), want=[[2.5]], dtype="float16"),
    Case(MulOp(f16(3, 256, 0), f16(-2, 256, inf)), want=[[-6, inf, nan]]),
    Case(MulOp(i32(2**16 + 1), i32(2**16)), want=[[2**16]]),
    Case(MulOp(np.int8(16), np.int8(9)), want=[-112]),
    Case(Maximum(f64(1, nan, 1, -inf), f64(2, 2, nan, -3)), want=[[2, nan, nan, -3]]),
    Case(Maximum(i64(2**62 + 1, -5), 2**62), want=[[2**62 + 1, 2**62]]),
    Case(Minimum(bf16(1, nan, 1, inf), bf16(2, 2, nan, 3)), want=[[1, nan, nan, 3]]),
    Case(Minimum(u8([200], [0]), u8(1, 255)), want=[[[1, 200], [0, 0]]]),
    Case(ops.MaxPairwise(f32(1, 3, nan), 2), want=[[2, 3, nan]]),
    Case(ops.MinPairwise(i8(1, 3), 2), want=[[1, 2]]),
    Case(ops.RSubOp(u8(1, 3), 2), want=[[1, 255]]),
    Case(ops.SquaredDifferenceOp(f16([1], [4]), f16(2, inf)), want=[[[1, inf], [4, inf]]]),
    Case(ops.SquaredDifferenceOp(u8(1), u8(4)), want=[[9]]),
]

SEVENS, TWOS = i32(7, -7, 7, -7, -6, 0), i32(2, 2, -2, -2, 2, -2)

DIVISION = [
    Case(DivOp(f64(1, 1, -1, 0, inf), f64(4, 0, 0, 0, inf)), want=[[0.25, inf, -inf, nan, nan]]),
    Case(DivOp(SEVENS, TWOS), want=[[3, -3, -3, 3, -3, 0]]),
    Case(DivOp(i64(-(2**63), -(2**63)), i64(-1, 3)), want=[[-(2**63), -(2**63 // 3)]]),
    Case(DivOp(np.int8(-128), np.int8(-1)), want=[-128]),
    Case(DivOp(u64(2**64 - 1), 2), want=[[2**63 - 1]]),
    Case(DivOp(i32(7), f16(2)), want=[[3.5]], dtype="float16"),
    Case(DivOp(VAST.astype("int8"), VAST.astype("int8")), want=[VAST]),
    Case(FloorDivOp(SEVENS, TWOS), want=[[3, -4, -4, 3, -3, 0]]),
    Case(FloorDivOp(i32(-(2**31)), -1), want=[[-(2**31)]]),
    Case(FloorDivOp(f16(7.5, -7.5, 6), f16([2], [-2])), want=[[[3, -4, 3], [-4, 3, -3]]]),
    # 0.1 is a little over a tenth, though the quotient rounds to 10.
    Case(FloorDivOp(f64(1, -1), 0.1), want=[[9, -10]]),
    Case(FloorDivOp(f32(2**25), 3), want=[[2**25 // 3]]),
    Case(FloorDivOp(1, -3), want=[-1]),
    Case(FloorDivOp(f64(1, -1, -1e-300), f64(inf, inf, 1e300)), want=[[0, -1, -1]]),
    Case(FloorDivOp(f32(1, -inf, 0, nan), f32(0, 2, 0, 1)), want=[[inf, -inf, nan, nan]]),
    Case(FloorModOp(SEVENS, TWOS), want=[[1, 1, -1, -1, 0, 0]]),
    Case(FloorModOp(i64(-(2**63), -(2**63)), i64(-1, 3)), want=[[0, 1]]),
    Case(FloorModOp(f32(7.5, -7.5), f32([2], [-2])), want=[[[1.5, 0.5], [-0.5, -1.5]]]),
    Case(FloorModOp(f64(1, 2.0**100), f64(0.1, 3)), want=[[1 % 0.1, 1]]),
    Case(FloorModOp(f64(1, inf, 1, -1), f64(0, 2, inf, inf)), want=[[nan, nan, 1, inf]]),
    Case(ops.RealDivOp(f32(1, -1), f32(4, 0)), want=[[0.25, -inf]]),
    Case(ops.RDivOp(TWOS, SEVENS), want=[[3, -3, -3, 3, -3, 0]]),
    Case(ops.RDivOp(f32(4, 0), 1), want=[[0.25, inf]]),
    Case(ops.DivideNoNan(f16(1, nan, inf, 1), f16(4, 0, -0.0, nan)), want=[[0.25, 0, 0, nan]]),
    Case(ops.DivideNoNan(i32(-7, 7), i32([2], [0])), want=[[[-3, 3], [0, 0]]]),
    Case(ops.TruncateDivOp(SEVENS, TWOS), want=[[3, -3, -3, 3, -3, 0]]),
    Case(ops.TruncateDivOp(f32(-7.5, 1, 1), f32(2, 0.25, 0)), want=[[-3, 4, inf]]),
    Case(ops.ModOp(SEVENS, TWOS), want=[[1, -1, 1, -1, 0, 0]]),
    Case(ops.ModOp(f32(7.5, -7.5), 2), want=[[1.5, 0.5]]),
    Case(ops.FModOp(f64(-7.5, 2.0**100, 1, 1), f64(2, -3, 0, inf)), want=[[-1.5, 1, nan, 1]]),
    Case(ops.FModOp(i64(-(2**63), -(2**63)), i64(-1, 3)), want=[[0, -2]]),
    Case(ops.ReverseMod(TWOS, SEVENS), want=[[1, -1, 1, -1, 0, 0]]),
    Case(ops.ReverseMod(f32(2), f32(-7.5)), want=[[-1.5]]),
    *(
        Case(ops.RemainderOp(x[:, None], y), want=[[[remainder(a, b) for b in y] for a in x]])
        for x, y in [
            (f64(-7, -5, 1, 3, 5.3, 1e300, 1.7e308, 5e-324), f64(2, -2, 0.1, 1e308, 1e-323, inf)),
            (i8(-128, -7, -5, 0, 3, 5, 64, 127), i8(2, -2, 3, -1, 127, -128)),
        ]
    ),
    Case(ops.RemainderOp(f32(inf, 1, nan), f32(2, 0, 2)), want=[[nan] * 3]),
    Case(ops.RemainderOp(u8(4, 5), 3), want=[[1, 255]]),
]

POWERS = [
    Case(ops.PowPairwise(f32(2, 9), f32(3, 0.5)), want=[[8, 3]]),
    Case(Pow(f64(2, 9, -2, -2, 0), f64(3, 0.5, 3, 0.5, 0)), want=[[8, 3, -8, nan, 1]]),
    Case(Pow(f32([1], [2]), f32(2, 3)), want=[[[1, 1], [4, 8]]]),
    Case(Pow(f64(-inf, -4, 4), 0.5), want=[[inf, nan, 2]]),
    Case(Pow(2, 10), want=[1024], dtype="float64"),
    Case(Pow(i32(2, -3), 3), want=[[8, -27]]),
    Case(Pow(i64(3), i64(39)), want=[[4052555153018976267]]),
    Case(Pow(u64(3), u64(41)), want=[[3**41 - 2**64]]),
    Case(Pow(u8(3, 0), u8(6, 0)), want=[[217, 1]]),
    Case(Pow(u8(200), i8(1)), want=[[200]], dtype="int16"),
    Case(Pow(i64(4), f16(-0.5)), want=[[0.5]], dtype="float16"),
    Case(Pow(f16(-1), i32(2049)), want=[[-1]]),
    Case(Pow(bf16(3), f16(7)), want=[[2187]], dtype="float32"),
    Case(Pow(f32(2), [3]), want=[[8]], dtype="float64"),
    Case(Pow(np.zeros((0, 1), "int32"), i32(1, 2)), want=[np.zeros((0, 2))]),
    Case(
        PowBp(f64(2, 4), f64(3, 0.5), f64(1, 2)), want=[[12, 0.5], [8 * LN2, 8 * LN2]], rtol=1e-15
    ),
    Case(PowBp(f32(-2, -2, -2), f32(2, 3, 0.5), 1), want=[[-4, 12, nan], [0, 0, 0]]),
    Case(PowBp(f64(0, 0, 0, 0, 0), f64(0, 1, 2, 0.5, -1), 1), want=[[0, 1, 0, inf, -inf], [0] * 5]),
    Case(PowBp(f64(nan, 2, 2), f64(2, nan, 2), f64(1, 1, nan)), want=[[nan] * 3, [nan] * 3]),
    Case(PowBp(f64(inf, 0.5), f64(2, -inf), 1), want=[[inf, -inf], [inf, -inf]]),
    Case(PowBp(f64(2), 0, 3), want=[[0], 3 * LN2], rtol=1e-15),
    Case(PowBp(-1, f64(2.0**53, 2.0**53 - 1), f64(1, 0)), want=[-(2.0**53), [0, 0]]),
    # Each gradient is summed back to its input's shape.
    Case(
        PowBp(f32([1], [2]), f32(1, 2, 3), np.ones((2, 3), "float32")),
        want=[[[6], [17]], [2 * LN2, 4 * LN2, 8 * LN2]],
        rtol=1.2e-7,
    ),
    Case(PowBp(f32(1), 1, f32(2**25, 1, -(2**25))), want=[[1], 0]),
    Case(PowBp(f64(2, 3), np.zeros((0, 1)), 1), want=[[0, 0], np.zeros((0, 1))]),
    Case(PowBp(i32(2), i32(-1), i32(4)), want=[[-1], [2 * LN2]], dtype="float64", rtol=1e-15),
    Case(PowBp(f16(256), f16(2), f16(2**-10)), want=[[0.5], [512 * LN2]]),
    # x^y overflows or underflows, and the gradients do not.
    Case(PowBp(f64(2.0**600, 2.0**-600), 2, 1), want=[[2.0**601, 2.0**-599], inf], rtol=1e-15),
    Case(PowBp(f32(2.0**100), f32(2), f32(1)), want=[[2.0**101], [inf]]),
    Case(
        PowBp(f64(2, 2, -2), f64(2000, -2000, 2001), f64(2.0**-1000, 2.0**1000, 2.0**-1000)),
        want=[
            [1000 * 2.0**1000, -1000 * 2.0**-1000, 2001 * 2.0**1000],
            [LN2 * 2.0**1000, LN2 * 2.0**-1000, 0],
        ],
        rtol=1e-14,
    ),
    Case(PowBp(f64(5e-324), f64(1e308), f64(1e308)), want=[[0], [0]]),
    Case(PowBp(f32(-0.0, -0.0, -0.0), f32(-2, -1, -0.5), 1), want=[[inf, -inf, -inf], [0] * 3]),
    # y - 1 rounds to an even number in the first two, and to an odd one in the third.
    Case(
        PowBp(f64(-0.0, -inf, -0.0, nan), f64(-(2.0**60), 2.0**60, 2.0**-60, 1), 1),
        want=[[inf, -inf, inf, 1], [0, 0, 0, nan]],
    ),
    Case(PowBp(f32(-1, nan), f32(2.0**60, 0), 1), want=[[-(2.0**60), 0], [0, nan]]),
    Case(PowBp(f64(10), f64(1e6), f64(0)), want=[[0], [0]]),
    Case(PowBp(f32(10), f32(1e6), f32(0)), want=[[0], [0]]),
    Case(
        PowBp(f64(2.0**-1070), f64(2.0**-100), f64(1)),
        want=[[2.0**970], [-1070 * LN2]],
        rtol=1e-15,
    ),
]

CASES = ARITHMETIC + DIVISION + POWERS

REFUSALS = [
    Refusal(ops.RDivOp(i32(0), 1), "reversedivide: x: expected no integer division by zero"),
    Refusal(ops.ReverseMod(i32(0), 1), "reversemod: x: expected no integer division by zero"),
    Refusal(ops.ModOp(i32(1), 0), "mod: y: expected no integer division by zero"),
    Refusal(ops.RemainderOp(i32(1), 0), "remainder: y: expected no integer division by zero"),
    Refusal(DivOp(i32(1, 2), i32(1, 0)), "divide: y: expected no integer division by zero"),
    Refusal(FloorDivOp(u8(0), 0), "floordiv: y: expected no integer division by zero"),
    Refusal(FloorModOp(i64(1), 0), "floormod: y: expected no integer division by zero"),
    Refusal(Pow(i32(2, 1), i32(1, -3)), "Pow: y: expected no negative power .* got -3"),
    Refusal(Pow(u8(1), i8(-1)), "got -1; cast"),
]

MISTAKES = [
    ("add", [Spec((2, 3), "float32"), Spec((4, 3, 2), "float32")], {}, "broadcast together"),
    ("add", [[True], [True]], {}, "expected numbers"),
    ("add", [u8(1), 256], {}, "0 to 255"),
]

SQUARE = positive(3, 3)
FIRST = [AddOp, SubOp, MulOp, DivOp, FloorDivOp, FloorModOp, Maximum, Minimum]
WITH_RULES = [ops.RDivOp, ops.TruncateDivOp, ops.FModOp, ops.RemainderOp, ops.ReverseMod]
BORROWING = [
    ops.RSubOp,
    ops.SquaredDifferenceOp,
    ops.RealDivOp,
    ops.ModOp,
    ops.MaxPairwise,
    ops.MinPairwise,
    ops.PowPairwise,
]

GRADIENTS = [
    *(Sample(op(signed(2, 1, 3), signed(4, 1)), order=3) for op in FIRST),
    *(Sample(op(SQUARE, SQUARE), order=3) for op in (MulOp, Maximum, Pow)),
    *(op(signed(2, 1, 3), signed(4, 1)) for op in WITH_RULES),
    *(Sample(op(positive(2, 1), signed(3)), order=1) for op in BORROWING),
    ops.DivideNoNan(signed(2, 1), signed(3)),
    Sample(ops.DivideNoNan(signed(2), f64(0, 2)), fixed=("y",)),
    Sample(Pow(positive(2, 1), signed(3)), order=3),
    Sample(Pow(-positive(2, 1), np.array([-1, 0, 1, 2, 3])), order=3),
    Sample(PowBp(positive(2, 1), signed(3), signed(2, 3)), order=3),
    Sample(PowBp(positive(2, 1), signed(3), signed()), order=3),
    Sample(PowBp(positive(2, 1), signed(), signed(4, 1, 3)), order=3),
    *(Sample(PowBp(positive(2, 1), signed(3), signed(2, 3)), unused=(k,)) for k in (0, 1)),
]

DIFFERENCES = {
    "DeclarableOpsTests11.BFloat16_Test_6": "we promote, where ND4J keeps the first dtype",
}
