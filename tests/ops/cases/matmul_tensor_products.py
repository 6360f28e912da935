import numpy as np

from opwire import Spec
from opwire.ops import Axpy, BatchMmul, Cross, TensorMmul, TensorMmulBp
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i8, i32, nan, signed

A, B = f64([1, 2], [3, 4]), f64([1, 0, 2], [0, 1, 3])
X, Y = np.arange(24.0).reshape(2, 3, 4), np.arange(40.0).reshape(4, 5, 2) - 9
G = np.arange(15.0).reshape(3, 5)

CASES = [
    Case(
        TensorMmulBp(f64([1, 2], [3, 4]), f64([10], [1]), f64(1, 2), 1, 0),
        want=[[[10, 1], [20, 2]], [[7], [10]]],
    ),
    Case(
        TensorMmul(X, Y, (0, -1), (2, 0)),
        want=[np.einsum("ijk,kli", X, Y)],
        nd4j={"iArgs": [2, 0, -1, 2, 2, 0]},
    ),
    Case(TensorMmul(i32(1, 2), i32(3, 4), (), ()), want=[[[3, 4], [6, 8]]], nd4j={"iArgs": [0, 0]}),
    Case(TensorMmul(f16(2048, 1, 1), f16(1, 1, 1), 0, 0), want=[2050]),
    Case(TensorMmul(np.array(2.0), np.array(3.0), (), ()), want=[6]),
    Case(TensorMmul(np.zeros((2, 0)), np.zeros((0, 3)), 1, 0), want=[np.zeros((2, 3))]),
    Case(TensorMmul(VAST, VAST, 0, 0), want=[np.zeros((0, 0))]),
    Case(
        TensorMmulBp(X, Y, G, (0, 2), (2, 0)),
        want=[np.einsum("jl,kli->ijk", G, Y), np.einsum("jl,ijk->kli", G, X)],
    ),
    Case(TensorMmulBp(f64(1, 2), f64(3, 4), f64([10]), 0, 0), want=[[30, 40], [10, 20]]),
    Case(
        BatchMmul(f64(1, -2), f64(0, 0), [A, B.T], [B, A]),
        want=[[[1, 2, 8], [3, 4, 18]], [[-2, -4], [-6, -8], [-22, -32]]],
    ),
    Case(
        BatchMmul(f64(2), f64(nan), [B], [A], transpose_a=True, transpose_b=True),
        want=[[[2, 6], [4, 8], [16, 36]]],
        nd4j={"iArgs": [1, 1]},
    ),
    Case(Cross(f32(1, 2, 3), f32([4, 5, 7], [1, 2, 3])), want=[[[-1, 5, -3], [0, 0, 0]]]),
    Case(Cross(i8(100, 0, 0), i8(0, 2, 0)), want=[[0, 0, -56]]),
    Case(Cross(np.zeros((0, 3)), f64(1, 2, 3)), want=[np.zeros((0, 3))]),
    Case(Axpy(f32(1, 2), f32([10], [20]), p=3), want=[[[13, 16], [23, 26]]], nd4j={"tArgs": [3]}),
    Case(Axpy(f16(60000), f16(-60000), p=2), want=[[60000]]),
    Case(Axpy(i32(1), i32(2), p=0.5), want=[[2.5]], dtype="float64"),
]

ROW, GRID = Spec((3,), "float32"), Spec((2, 3), "float32")

MISTAKES = [
    ("tensormmul", [GRID, GRID], {"axis_x": 0, "axis_y": 1}, r"same sizes, got \[2\] and \[3\]"),
    ("tensormmul", [GRID, GRID], {"axis_x": [0, 1], "axis_y": 0}, "same sizes"),
    ("tensormmul", [GRID, GRID], {"axis_x": 0, "axis_y": 2}, "axis_y: .* from -2 to 1"),
    ("tensormmul", [GRID, GRID], {"iArgs": [1, 0, 2, 0]}, "axis_y: expected a count"),
    ("tensormmul", [GRID, GRID], {"iArgs": [[1], 0]}, "axis_x: expected a count"),
    ("tensormmul_bp", [GRID, ROW, ROW], {"iArgs": [1, 1, 1, 0]}, "grad_at_output: expected"),
    ("batched_gemm", [1, 0, GRID, GRID], {}, r"matrices_b\[0\]: .* as many columns"),
    ("batched_gemm", [1, 0, GRID, ROW], {}, r"matrices_b\[0\]: expected a rank of 2"),
    ("batched_gemm", [ROW, 0, GRID, GRID], {"transpose_a": True}, "alpha: expected one number"),
    ("cross", [ROW, [1, 2]], {}, "b: expected a last axis of size 3"),
    ("cross", [1, ROW], {}, "a: expected a last axis of size 3"),
    ("axpy", [GRID, [1, 2]], {}, r"broadcast together, got x \[2, 3\], y \[2\]"),
]

FORMS = [
    ("tensordot", [A, B], {"dimensionsX": [1], "dimensionsY": [0]}, TensorMmul(A, B, 1, 0)),
    (
        "batched_gemm",
        [f64(1), f64(0), A, B],
        {"iArgs": [112, 111, 2, 3, 2, 2, 2, 2, 1]},
        BatchMmul(f64(1), f64(0), [A], [B], transpose_a=True),
    ),
    ("axpy", [A, A, 2.5], {}, Axpy(A, A, p=2.5)),
]

GRADIENTS = [
    TensorMmul(signed(2, 3, 4, 2), signed(4, 5, 2, 3), (2, 0, 1), (0, -2, 3)),
    TensorMmul(signed(2), signed(3), (), ()),
    TensorMmul(signed(2, 3), signed(3, 2), (0, 1), (1, 0)),
    Sample(TensorMmulBp(signed(2, 3), signed(4, 2), signed(3, 4), 0, 1), order=1),
    BatchMmul(signed(2), 0, [signed(3, 2), signed(3, 1)], [signed(3, 4)] * 2, transpose_a=True),
    Cross(signed(2, 1, 3), signed(4, 3)),
    Axpy(signed(2, 1), signed(3), p=0.7),
]
