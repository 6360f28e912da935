from math import e, log

import numpy as np

from opwire.ops import (
    Abs,
    Ceil,
    Exp,
    ExpBp,
    Expm1,
    Floor,
    Log,
    Log1p,
    Negative,
    OneMinus,
    Reciprocal,
    Rint,
    Round,
    RSqrt,
    Sign,
    Sqrt,
    Square,
    TimesOneMinus,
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
    nan,
    positive,
    signed,
    u8,
)

HALVES = f32(-2.5, -0.5, 0.5, 1.5, 2.5, inf, nan)
PAST_FLOAT64 = i64(2**62 + 1, -3)

CASES = [
    Case(Negative(f16(1, -inf, nan)), want=[[-1, inf, nan]]),
    Case(Negative(i8(5, -128)), want=[[-5, -128]]),
    Case(Negative(np.uint8(1)), want=[255]),
    Case(Abs(bf16(-2, 3, -inf, nan)), want=[[2, 3, inf, nan]]),
    Case(Abs(i64(-(2**62) - 1, -(2**63))), want=[[2**62 + 1, -(2**63)]]),
    Case(Sign(f64(-inf, -0.0, 1e-300, nan)), want=[[-1, 0, 1, nan]]),
    Case(Sign(u8(0, 200)), want=[[0, 1]]),
    Case(Square(f16(-3, 256, nan)), want=[[9, inf, nan]]),
    Case(Square(i8(-3, 12)), want=[[9, -112]]),
    Case(Sqrt(f32(0, 2.25, inf, -1)), want=[[0, 1.5, inf, nan]]),
    Case(Sqrt(i8(9)), want=[[3]], dtype="float64"),
    Case(Exp(f64(0, 1, -inf, 710, nan)), want=[[1, e, 0, inf, nan]], rtol=1e-15),
    Case(Exp(f16(1, 12)), want=[[e, inf]]),
    Case(Exp(VAST), want=[VAST]),
    Case(Log(f64(1, 8, 0, -1, inf)), want=[[0, log(8), -inf, nan, inf]], rtol=1e-15),
    Case(Log(np.uint8(2)), want=[log(2)], dtype="float64", rtol=1e-15),
    Case(Log1p(f64(1e-30, 1, -1, -2)), want=[[1e-30, log(2), -inf, nan]], rtol=1e-15),
    Case(Log1p(u8(255)), want=[[log(256)]], dtype="float64", rtol=1e-15),
    Case(Expm1(f64(1e-30, 1, -inf, 710)), want=[[1e-30, e - 1, -1, inf]], rtol=1e-15),
    Case(ExpBp(f64(0, 1, -inf, inf), f64(1, e, 0, inf), 2), want=[[2, 2 * e, 0, inf]]),
    Case(RSqrt(f32(4, 0, inf, -1)), want=[[0.5, inf, 0, nan]]),
    Case(RSqrt(np.int8(16)), want=[0.25], dtype="float64"),
    Case(Reciprocal(f16(4, 0, -0.0, inf)), want=[[0.25, inf, -inf, 0]]),
    Case(Reciprocal(i8(2, 0)), want=[[0.5, inf]], dtype="float64"),
    Case(Floor(HALVES), want=[[-3, -1, 0, 1, 2, inf, nan]]),
    Case(Ceil(HALVES), want=[[-2, 0, 1, 2, 3, inf, nan]]),
    Case(Rint(HALVES), want=[[-2, 0, 0, 2, 2, inf, nan]]),
    Case(Round(HALVES), want=[[-3, -1, 1, 2, 3, inf, nan]]),
    # Adding a half and rounding down gets the first two wrong.
    Case(Round(f64(0.5 - 2.0**-54, 2**52 + 1, 2**51 + 0.5)), want=[[0, 2**52 + 1, 2**51 + 1]]),
    Case(Round(f32(0.5 - 2.0**-25, 2**23 + 1)), want=[[0, 2**23 + 1]]),
    Case(Round(np.float16(-1.5)), want=[-2]),
    *(Case(op(PAST_FLOAT64), want=[PAST_FLOAT64]) for op in (Floor, Ceil, Rint, Round)),
    Case(OneMinus(bf16(0.25, inf)), want=[[0.75, -inf]]),
    Case(OneMinus(u8(0, 2)), want=[[1, 255]]),
    Case(TimesOneMinus(f16(0.25, 3, nan)), want=[[0.1875, -6, nan]]),
    Case(TimesOneMinus(i8(-2)), want=[[-6]]),
]

GRADIENTS = [
    *(Sample(op(signed(2, 3)), order=3) for op in (Abs, Exp, Log1p, Negative, Sign, Square)),
    *(Sample(op(positive(3)), order=3) for op in (Log, Sqrt, RSqrt)),
    ExpBp(signed(3), positive(3), signed(3)),
    *(op(signed(3)) for op in (Expm1, Reciprocal, TimesOneMinus)),
    *(Sample(op(signed(3)), order=1) for op in (Floor, Ceil, Rint, Round, OneMinus)),
]
