from math import log

import numpy as np

from opwire.ops import Pow, PowBp
from tests.support.case import Case, Refusal, bf16, f16, f32, f64, i8, i32, i64, inf, nan, u8, u64

LN2 = log(2)

CASES = [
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
    Case(PowBp(f32(-1, nan), f32(2.0**60, 0), 1), want=[[-(2.0**60), 0], [0, nan]]),
    Case(PowBp(f64(10), f64(1e6), f64(0)), want=[[0], [0]]),
    Case(PowBp(f32(10), f32(1e6), f32(0)), want=[[0], [0]]),
    Case(
        PowBp(f64(2.0**-1070), f64(2.0**-100), f64(1)),
        want=[[2.0**970], [-1070 * LN2]],
        rtol=1e-15,
    ),
]

REFUSALS = [
    Refusal(Pow(i32(2, 1), i32(1, -3)), "Pow: y: expected no negative power .* got -3"),
    Refusal(Pow(u8(1), i8(-1)), "got -1; cast"),
]
