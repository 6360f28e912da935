from math import e, log

import numpy as np

from opwire.ops import Abs, Cast, Exp, Log, Log1p, Negative, Sign, Sqrt, Square
from tests.support.case import (
    VAST,
    Case,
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
    u8,
    u64,
)


def cast(x, dst, want, **traits):
    return Case(Cast(x, dst), want=[want], dtype=dst, **traits)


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
    # Floats truncate and saturate.
    cast(
        f64(-1.9, 1.9, 127.9, 128, -129, inf, -inf, nan),
        "int8",
        [-1, 1, 127, 127, -128, 127, -128, 0],
        nd4j={"iArgs": [7]},
    ),
    cast(
        f32(2**31 - 128, 2**31, -(2**31), -1e30),
        "int32",
        [2**31 - 128, 2**31 - 1, -(2**31), -(2**31)],
    ),
    cast(f64(2**63 - 1024, 2**63, -1e300, nan), "int64", [2**63 - 1024, 2**63 - 1, -(2**63), 0]),
    cast(f64(-1, 2**64 - 2048, 2**64), "uint64", [0, 2**64 - 2048, 2**64 - 1]),
    cast(f16(65504, inf, -0.5), "uint16", [65504, 65535, 0]),
    cast(bf16(300, -1, nan), "uint8", [255, 0, 0]),
    cast(1e10, "int32", 2**31 - 1),
    # Integers wrap.
    cast(i32(257, -1), "uint8", [1, 255]),
    cast(u64(2**64 - 1), "int64", [-1]),
    cast(i32(2049, 70000), "float16", [2048, inf]),
    cast(f64(1 + 2.0**-11 + 2.0**-40, 1e10), "float16", [1 + 2.0**-10, inf]),
    cast(f16(257, 259, nan), "bfloat16", [256, 260, nan], nd4j={"iArgs": [17]}),
    cast(f32(0, -0.0, 0.5, nan), "bool", [0, 0, 1, 1]),
    cast(bools(1, 0), "bfloat16", [1, 0]),
    cast(f32(1.5), "float32", [1.5]),
    cast(VAST, "int8", VAST),
]
