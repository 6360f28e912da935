import numpy as np

from opwire import Spec
from opwire.ops import (
    Diag,
    DiagPart,
    Eye,
    MatrixBandPart,
    MatrixDiag,
    MatrixDiagPart,
    MatrixSetDiag,
    Trace,
    Tri,
    Triu,
    TriuBp,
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
)

WIDE = i32([1, 2, 3], [4, 5, 6])
NONE_BUT_HUGE = np.zeros((0, 2**25, 2**25))

CASES = [
    Case(Diag(f32(nan, inf)), want=[[[nan, 0], [0, inf]]]),
    Case(Diag(WIDE), want=[np.diag(WIDE.ravel()).reshape(2, 3, 2, 3)]),
    *(Case(Diag(x), want=[[[1, 0], [0, 2]]]) for x in (bf16([1, 2]), i8([1], [2]))),
    Case(Diag(np.array(True)), want=[[[True]]]),
    Case(Diag(f32()), want=[np.zeros((0, 0))]),
    Case(DiagPart(np.arange(36).reshape(2, 3, 2, 3)), want=[[[0, 7, 14], [21, 28, 35]]]),
    Case(DiagPart(f16([1, 2], [3, 4]).T), want=[[1, 4]]),
    Case(DiagPart(np.zeros((0, 0))), want=[[]]),
    Case(MatrixDiag(f64([1, nan], [3, 4])), want=[[[[1, 0], [0, nan]], [[3, 0], [0, 4]]]]),
    Case(MatrixDiag(VAST), want=[VAST[..., None][..., :0]]),
    Case(MatrixDiagPart(np.stack([WIDE, -WIDE])), want=[[[1, 5], [-1, -5]]]),
    Case(MatrixDiagPart(WIDE.T), want=[[1, 5]]),
    Case(MatrixDiagPart(VAST), want=[[]]),
    Case(MatrixSetDiag(WIDE, i32(8, 9)), want=[[[8, 2, 3], [4, 9, 6]]]),
    Case(MatrixSetDiag(np.ones((4, 1), "bfloat16"), 0), want=[[[0], [1], [1], [1]]]),
    Case(MatrixSetDiag(WIDE.T, f32(0.5)), want=[[[0.5, 4], [2, 0.5], [3, 6]]], dtype="float32"),
    Case(MatrixSetDiag(VAST, 1), want=[VAST]),
    Case(Trace(np.stack([WIDE, -WIDE])), want=[[6, -6]]),
    Case(Trace(np.diag(f16(2048, 1, 1))), want=[2050]),
    Case(Trace(f32([1, nan], [inf, 2])), want=[3]),
    Case(Trace(VAST), want=[0]),
    Case(MatrixBandPart(WIDE, 0, 1), want=[[[1, 2, 0], [0, 5, 6]]], nd4j={"iArgs": [0, 1]}),
    Case(MatrixBandPart(WIDE.T, -1, 0), want=[[[1, 0], [2, 5], [3, 6]]]),
    Case(MatrixBandPart(WIDE.T, 1, 2**63 - 1), want=[[[1, 4], [2, 5], [0, 6]]]),
    Case(MatrixBandPart(bf16([[nan, nan], [inf, 1]]), 0, 0), want=[[[[nan, 0], [0, 1]]]]),
    Case(MatrixBandPart(NONE_BUT_HUGE, 0, 0), want=[NONE_BUT_HUGE]),
    Case(Triu(WIDE, diag=1), want=[[[0, 2, 3], [0, 0, 6]]], nd4j={"iArgs": [1]}),
    Case(Triu(WIDE, diag=-(2**63)), want=[WIDE]),
    Case(Triu(WIDE, diag=2**63 - 1), want=[0 * WIDE]),
    Case(Triu(f32(nan, 2)), want=[[[nan, 2], [0, 2]]]),
    Case(Triu(bools([1, 1], [1, 1])), want=[[[1, 1], [0, 1]]]),
    Case(Triu(VAST), want=[VAST]),
    Case(TriuBp(f32([0, 0], [0, 0]), f32([1, 2], [nan, 4])), want=[[[1, 2], [0, 4]]]),
    Case(TriuBp(f64(7, 7), f64([1, 2], [3, 4]), diag=-1), want=[[4, 6]]),
    Case(Tri(2), want=[[[1, 0], [1, 1]]], dtype="float32"),
    Case(
        Tri(2, column=3, diag=1, data_type="int8"),
        want=[[[1, 1, 0], [1, 1, 1]]],
        dtype="int8",
        nd4j={"iArgs": [2, 3, 1], "dArgs": [7]},
    ),
    Case(Tri(1, diag=-(2**63), data_type="bfloat16"), want=[[[0]]], dtype="bfloat16"),
    Case(Tri(2**40, column=0, data_type="float64"), want=[VAST], dtype="float64"),
    Case(Eye(2), want=[np.eye(2)], dtype="float32"),
    Case(
        Eye(4, num_cols=1, batch_dimension=(2, 1), data_type="int32"),
        want=[[[np.eye(4, 1)]] * 2],
        dtype="int32",
        nd4j={"iArgs": [4, 1, 2, 1], "tArgs": [9]},
    ),
    Case(Eye(2**40, num_cols=0, data_type="float64"), want=[VAST], dtype="float64"),
]

SCALAR, ROW, GRID = (Spec(shape, "float32") for shape in [(), (3,), (2, 3)])

MISTAKES = [
    ("diag", [Spec((None, 3), "float32")], {}, "x: expected known sizes"),
    *(("diag_part", [x], {}, "x: .* two halves are the same") for x in (SCALAR, ROW, GRID)),
    ("matrix_diag", [SCALAR], {}, "diagonal: expected a rank of at least 1"),
    *(
        (name, [ROW], {}, "x: expected a rank of at least 2")
        for name in ("matrix_diag_part", "trace")
    ),
    ("matrix_set_diag", [GRID, ROW], {}, r"diagonal: .* broadcasts to \[2\]"),
    ("matrix_band_part", [ROW, 0, 0], {}, "x: expected a rank of at least 2"),
    ("matrix_band_part", [GRID], {"iArgs": [0]}, "max_upper: expected this arg"),
    ("triu", [SCALAR], {}, "x: expected a rank of at least 1"),
    ("tri", [], {"iArgs": [-1]}, "row: expected"),
    ("eye", [i32(2, 3), i32(4), i32(5)], {}, "batch_dimension: expected it once"),
    ("eye", [], {"iArgs": [-99]}, "num_rows: expected this arg"),
    ("eye", [], {"iArgs": [2, 2, -1]}, "batch_dimension: .* not negative"),
    ("eye", [], {"iArgs": [2], "tArgs": [5.5]}, "data_type: expected a dtype"),
]

STACK = Eye(2, num_cols=3, batch_dimension=4)

FORMS = [
    ("band_part", [WIDE, 1, -1], {}, MatrixBandPart(WIDE, 1, -1)),
    ("eye", [], {"iArgs": [-102, 2, 3, 4], "tArgs": [5.0]}, STACK),
    ("eye", [i64(2), i64(3), i64(4)], {}, STACK),
    ("eye", [i32(2, 3, 4)], {}, STACK),
    ("eye", [i32(2, 3), i32(4)], {}, STACK),
    ("eye", [i32(-99, 2), i32(3, 4)], {}, STACK),
    ("eye", [2], {"dArgs": [6]}, Eye(2, data_type="float64")),
]

GRADIENTS = [
    *(Diag(signed(*shape)) for shape in [(), (3,), (2, 1, 2)]),
    Sample(Diag(signed(3, 1)), needs_sizes=True),
    Sample(DiagPart(signed(1, 3, 1, 3))),
    MatrixDiag(signed(2, 3)),
    MatrixDiagPart(signed(2, 3, 4)),
    MatrixSetDiag(signed(2, 4, 3), signed(3)),
    Trace(signed(2, 3, 2)),
    MatrixBandPart(signed(2, 4, 3), 1, 0),
    Triu(signed(2, 3, 4), diag=1),
    Triu(signed(3)),
    Sample(TriuBp(signed(3, 2), signed(3, 2), diag=-1), order=1),
]

DIFFERENCES = {
    "DeclarableOpsTests4.triu_bp_test3": "the gradient of a vector is a vector, not a matrix",
}
