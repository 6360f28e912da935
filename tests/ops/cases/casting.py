import numpy as np

from opwire.ops import (
    BitCast,
    Cast,
    ToDouble,
    ToFloat16,
    ToFloat32,
    ToInt32,
    ToInt64,
    ToUint32,
    ToUint64,
)
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f32,
    f64,
    i32,
    i64,
    inf,
    nan,
    signed,
    u8,
    u64,
)


def cast(x, dst, want, **traits):
    return Case(Cast(x, dst), want=[want], dtype=dst, **traits)


def bitcast(x, data_type, want, **traits):
    return Case(BitCast(x, data_type), want=[want], dtype=data_type, **traits)


CASES = [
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
    cast(f32(-128, -0.9, 127.9), "int8", [-128, 0, 127]),
    cast(f32(1.5, nan), "int8", [1, 0]),
    Case(ToDouble(i64(2**53 + 1)), want=[[2**53]], dtype="float64"),
    Case(ToFloat16(f64(0.1, 1e5)), want=[[0.1, inf]], dtype="float16"),
    Case(ToFloat32(f16(0.5, nan)), want=[[0.5, nan]], dtype="float32"),
    Case(ToFloat32(f32(0.1)), want=[[0.1]]),
    Case(ToInt32(f64(-1.5, 1e10)), want=[[-1, 2**31 - 1]], dtype="int32"),
    Case(ToInt64(bools(1, 0)), want=[[1, 0]], dtype="int64"),
    Case(ToUint32(i32(-1)), want=[[2**32 - 1]], dtype="uint32"),
    Case(ToUint64(f32(-1, 2.5)), want=[[0, 2]], dtype="uint64"),
    bitcast(f32(1, -0.0), "int32", [0x3F800000, -(2**31)], nd4j={"iArgs": [9]}),
    bitcast(np.float32(1), "uint8", [0, 0, 0x80, 0x3F]),
    bitcast(f32(1), "bfloat16", [[0, 1]]),
    bitcast(f16(1, 2), "uint16", [0x3C00, 0x4000]),
    bitcast(u8([1, 2], [0, 1]).T, "int16", [1, 0x0102]),
    bitcast(u8(9, 0, 0x3C)[1:], "float16", 1),
    bitcast(u8(0, 1, 2), "bool", [0, 1, 1]),
    bitcast(bools(1, 1), "int16", 0x0101),
    bitcast(np.zeros((0, 2), "int32"), "float64", []),
    bitcast(f64(), "int32", np.zeros((0, 2))),
]

MISTAKES = [
    ("cast", [[1]], {"dst": "string"}, "dst: expected a dtype"),
    ("cast", [[1]], {"iArgs": [2]}, "dst: expected a dtype"),
    ("bitcast", [f32(1, 2, 3)], {"dtype": "int64"}, "x: expected a last axis of 2"),
    ("bitcast", [np.float32(1)], {"dtype": "int64"}, "x: expected a last axis of 2"),
]

FORMS = [("BitCast", [f32(1)], {"dArgs": [9]}, BitCast(f32(1), "int32"))]

GRADIENTS = [Sample(Cast(signed(2, 3), "float64"), order=3), Sample(ToDouble(signed(3)), order=1)]

NO_GRADIENT = {
    BitCast: "bits have no slope",
    **dict.fromkeys(
        [ToFloat16, ToFloat32], "it has Cast's, but rounds too coarsely for differences"
    ),
}
