import numpy as np

from opwire.ops import (
    Create,
    Fill,
    FillAs,
    Linspace,
    OnesLike,
    Range,
    ZerosAs,
    ZerosLike,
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
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
    u8,
)

GRID = f64([1, nan], [inf, 4])

CASES = [
    Case(Fill((2, 1), 7), want=[[[7], [7]]], dtype="float32", nd4j={"iArgs": [2, 1], "tArgs": [7]}),
    Case(Fill((), np.uint64(2**64 - 1)), want=[2**64 - 1], dtype="uint64"),
    Case(Fill(2, np.True_), want=[[1, 1]], dtype="bool"),
    Case(Fill(1, -inf, dtype="bfloat16"), want=[[-inf]], dtype=bf16().dtype),
    Case(Fill(VAST.shape, 1, dtype="float64"), want=[VAST], dtype="float64"),
    Case(Create((2,), dtype="int8"), want=[[0, 0]], dtype="int8", nd4j={"iArgs": [99, 7, 2]}),
    Case(Create(initialize=False), want=[0], dtype="float32"),
    Case(ZerosAs(GRID), want=[[[0, 0], [0, 0]]]),
    Case(ZerosAs(VAST), want=[VAST]),
    Case(ZerosLike(7, dtype="bool"), want=[0], dtype="bool", nd4j={"dArgs": [1]}),
    Case(OnesLike(bf16(nan)), want=[[1]]),
    Case(OnesLike(bools(0), dtype="int8"), want=[[1]], dtype="int8"),
    Case(FillAs(i64(0, 0), 2**62 + 1), want=[[2**62 + 1] * 2], nd4j={"tArgs": [2**62 + 1]}),
    Case(FillAs(f16(0), 1e6), want=[[inf]]),
    Case(Range(3.0), want=[[0, 1, 2]], dtype="float32", nd4j={"tArgs": [0, 3, 1]}),
    Case(Range(2**24, 2**24 + 2), want=[[2**24, 2**24 + 1]], dtype="int64"),
    Case(Range(0, -1e-300, -1e100, dtype="float64"), want=[[0]], dtype="float64"),
    Case(Range(np.int8(127), -128, -100), want=[[127, 27, -73]], dtype="int8"),
    Case(Range(5, 0, -2, dtype="uint8"), want=[[5, 3, 1]], dtype="uint8"),
    Case(
        Range(2**63 + 1, 2**63 + 3, dtype="uint64"), want=[[2**63 + 1, 2**63 + 2]], dtype="uint64"
    ),
    Case(Range(-0.5, np.float64(0.3), 0.25), want=[[-0.5, -0.25, 0, 0.25]], dtype="float64"),
    Case(Range(0, 1000, 0.1), want=[np.arange(10_000) / 10], dtype="float32"),
    Case(Range(1, 0), want=[[]], dtype="int64"),
    Case(Range(1, 1, 0, dtype="int32"), want=[[]], dtype="int32"),
    Case(
        Linspace(1, -1, 5),
        want=[[1, 0.5, 0, -0.5, -1]],
        dtype="float32",
        nd4j={"tArgs": [1, -1], "iArgs": [5]},
    ),
    Case(Linspace(np.int32(2), 9, 1), want=[[2]], dtype="float64"),
    Case(Linspace(-1e308, 1e308, 3, dtype="float64"), want=[[-1e308, 0, 1e308]], dtype="float64"),
    Case(Linspace(0, 5, 3, dtype="int8"), want=[[0, 2, 5]], dtype="int8"),
    Case(Linspace(1, inf, 3), want=[[1, inf, inf]], dtype="float32"),
    Case(Linspace(0, 1, 0), want=[[]], dtype="float32"),
]


MISTAKES = [
    ("fill", [[-1], 0], {}, "shape: expected .* not negative"),
    ("fill", [[1], 0.5], {"dtype": "int32"}, "value: .* int32 holds"),
    ("fill", [[1]], {}, "value: expected this arg"),
    ("create", [[1]], {"iArgs": [0, 5]}, "order: expected"),
    ("fill_as", [u8(0), -1], {}, "value: .* uint8 holds"),
    ("range", [0, 1, 0], {}, "step: expected a number other than 0"),
    ("range", [inf], {}, "stop: expected a finite number"),
    ("range", [GRID], {}, "stop: expected one value"),
    ("range", [0, 2, 0.5], {"dtype": "int32"}, "step: expected a whole number"),
    ("range", [200], {"dtype": "int8"}, "the last element: .* int8 holds"),
    ("range", [2], {"dtype": "bool"}, "dtype: expected a dtype of numbers"),
    ("lin_space", [0, 1, -1], {}, "number: expected"),
    ("lin_space", [0, 300, 2], {"dtype": "int8"}, "stop: .* int8 holds"),
]

FORMS = [
    ("fill", [i32(2)], {"iArgs": [7]}, Fill(2, 7, dtype="int32")),
    ("fill", [i32(2)], {"tArgs": [7.5]}, Fill(2, 7.5)),
    ("fill", [f32([2, 3]), i8(7)], {}, Fill((2, 3), 7, dtype="int8")),
    ("create", [i32(2)], {"iArgs": [102, 6]}, Create(2, order="f", dtype="float64")),
    ("fill_as", [GRID], {"iArgs": [7]}, FillAs(GRID, 7)),
    ("range", [], {"iArgs": [5]}, Range(0, 5, dtype="int32")),
    ("range", [], {"iArgs": [2**31, 2**32]}, Range(2**31, 2**32, dtype="int64")),
    ("range", [], {"iArgs": [1, 5, 2], "dArgs": [6]}, Range(1, 5, 2, dtype="float64")),
    ("range", [], {"tArgs": [5]}, Range(5.0, dtype="float32")),
    ("range", [], {"tArgs": [2**53 + 1], "dtype": "int64"}, Range(2**53 + 1)),
    ("range", [], {"from": 1, "to": 5}, Range(1, 5)),
    ("range", [i64(5)], {}, Range(0, 5, dtype="int64")),
]

GRADIENTS = [
    Fill((2, 3), 0.7, dtype="float64"),
    Sample(FillAs(signed(2), 0.7), order=1),
    Range(0.3, 2.0, 0.5, dtype="float64"),
    Linspace(0.3, -2.0, 4, dtype="float64"),
]

DIFFERENCES = {
    "DeclarableOpsTests10.range_test11": "an end is one number, where ND4J reads a tensor's first",
}
