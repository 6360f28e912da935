import numpy as np
import scipy.linalg

from opwire import Spec
from opwire.ops import (
    Cofactors,
    CofactorsBp,
    LinearSolve,
    LogMatrixDeterminant,
    Lstsq,
    MatrixDeterminant,
    MatrixInverse,
    Slogdet,
    SolveLs,
    TriangularSolve,
)
from tests.support.case import VAST, Case, Sample, c64, f16, f32, f64, i32, inf, nan, signed

A, SINGULAR = f64([1, 2], [3, 4]), f64([1, 2], [2, 4])
BAD = np.stack([SINGULAR, f64([1, nan], [0, 1]), f64([inf, 0], [0, 1])])
MIXED, NANS = np.concatenate([[A], BAD]), np.full((2, 2), nan)
NO_SIDE, NO_MATRICES = np.zeros((2, 0, 0)), np.zeros((0, 2**25, 2**25))
LINE = f64([1, 0], [1, 1], [1, 2])

# Large enough to go to LAPACK one at a time.
LARGE, SIDES = signed(2, 48, 48) + 9 * np.eye(48)[[1, 0, *range(2, 48)]], signed(48, 2)
LARGE_SINGULAR, STRONG = LARGE[0] * (np.arange(48) != 5), LARGE + 9 * np.eye(48)
CLOSE = {"rtol": 1e-12, "atol": 1e-13}


def triangular(a, b, lower, adjoint):
    op = TriangularSolve(a, b, lower=lower, adjoint=adjoint)
    want = [scipy.linalg.solve_triangular(x, b, int(adjoint), lower) for x in a]
    return Case(op, want=[want], nd4j={"bArgs": [lower, adjoint]}, **CLOSE)


CASES = [
    *(
        triangular(signed(1, 165, 165) + 20 * np.eye(165), signed(165, 320), lower, False)
        for lower in (False, True)
    ),
    Case(LinearSolve(A, f64([[5], [11]], [[1], [3]])), want=[[[[1], [2]], [[1], [0]]]], **CLOSE),
    Case(
        LinearSolve(A, f64([7], [10]), adjoint=True),
        want=[[[1], [2]]],
        nd4j={"bArgs": [True]},
        **CLOSE,
    ),
    Case(LinearSolve(MIXED, f64([0, 5], [0, 11])), want=[[[[0, 1], [0, 2]], *[NANS] * 3]], **CLOSE),
    Case(LinearSolve(np.eye(2), f64([inf, 1], [1, 2])), want=[[[nan, 1], [nan, 2]]]),
    Case(LinearSolve(i32([2]), f16([1])), want=[[[0.5]]], dtype="float16"),
    Case(LinearSolve(A, np.zeros((2**40, 2, 0))), want=[np.zeros((2**40, 2, 0))]),
    *(
        triangular(a, b, lower, adjoint)
        for a, b in [(STRONG, SIDES), (STRONG[:, :3, :3], SIDES[:3])]
        for lower in (False, True)
        for adjoint in (False, True)
    ),
    Case(TriangularSolve(f32([2, nan], [1, 4]), f32([2], [9])), want=[[[1], [2]]]),
    Case(TriangularSolve(f32([2, 0], [inf, 4]), f32([2], [9])), want=[[[nan], [nan]]]),
    Case(TriangularSolve(f32([2, 0], [1, 0]), f32([0], [0])), want=[[[nan], [nan]]]),
    Case(TriangularSolve(LARGE_SINGULAR, SIDES), want=[nan * SIDES]),
    Case(TriangularSolve(2 * np.eye(48, dtype="float32"), f32(*SIDES)), want=[SIDES / 2]),
    Case(TriangularSolve(NO_SIDE, np.zeros((0, 3))), want=[np.zeros((2, 0, 3))]),
    Case(Lstsq(LINE, f64([6], [0], [0])), want=[[[5], [-3]]], **CLOSE),
    Case(Lstsq(f64([3, 4]), f64([25])), want=[[[3], [4]]], **CLOSE),
    Case(Lstsq(f32([0.1, 0.3], [0.3, 0.9]), f32([1], [3])), want=[[[1], [3]]], rtol=1e-6),
    Case(Lstsq(np.diag([1, 1e-12]), f64([1], [1])), want=[[[1], [1e12]]], **CLOSE),
    Case(Lstsq(f64([1e200], [1e200]), f64([1], [3])), want=[[[2e-200]]], rtol=1e-12),
    Case(
        Lstsq(f64([1], [1]), f64([1], [3]), l2_regularizer=2),
        want=[[[1]]],
        nd4j={"tArgs": [2], "bArgs": [True]},
        **CLOSE,
    ),
    Case(
        SolveLs(f64([1], [1]), f64([1], [3]), l2_regularizer=2, fast=False), want=[[[2]]], **CLOSE
    ),
    Case(Lstsq(BAD, f64([5], [10])), want=[[[[1], [2]], *[NANS[:, :1]] * 2]], **CLOSE),
    Case(Lstsq(0 * LINE, f64([1, nan], [1, 1], [1, 1])), want=[[[0, nan], [0, nan]]]),
    Case(Lstsq(np.zeros((0, 2)), np.zeros((0, 1))), want=[[[0], [0]]]),
    Case(MatrixInverse(MIXED), want=[[[[-2, 1], [1.5, -0.5]], *[NANS] * 3]], **CLOSE),
    Case(MatrixInverse(f32([2**-60, 0], [0, 2**60])), want=[[[2**60, 0], [0, 2**-60]]]),
    *(Case(op(x), want=[x]) for op in (MatrixInverse, Cofactors) for x in (NO_SIDE, NO_MATRICES)),
    Case(MatrixDeterminant(MIXED), want=[[-2, 0, nan, nan]], **CLOSE),
    Case(MatrixDeterminant(i32([0, 2], [3, 0])), want=[-6], dtype="float64", **CLOSE),
    Case(MatrixDeterminant(np.diag([1e200, 1e200, -1e-200])), want=[-1e200], **CLOSE),
    Case(MatrixDeterminant(LARGE), want=[scipy.linalg.det(LARGE)], **CLOSE),
    Case(MatrixDeterminant(LARGE_SINGULAR), want=[0]),
    Case(MatrixDeterminant(NO_SIDE), want=[[1, 1]]),
    Case(LogMatrixDeterminant(MIXED), want=[[np.log(2), -inf, nan, nan]], **CLOSE),
    Case(LogMatrixDeterminant(f32([0, 1e30], [1e30, 0])), want=[60 * np.log(10)], rtol=2e-7),
    Case(LogMatrixDeterminant(NO_SIDE), want=[[0, 0]]),
    Case(Slogdet(c64([0, 2j], [1, 0])), want=[-1j, np.log(2)], dtype=[*"Ff"], atol=1e-6),
    Case(LinearSolve(c64([1j, 1], [0, 2]), c64([1], [0]), adjoint=True), want=[[[1j], [-0.5j]]]),
    Case(Slogdet(f64([0, 1e-300], [1e-300, 0])), want=[-1, -600 * np.log(10)], **CLOSE),
    Case(Slogdet(f32([[1, 2], [2, 4]], [[1, nan], [0, 1]])), want=[[0, nan], [-inf, nan]]),
    Case(Cofactors(MIXED), want=[[[[4, -3], [-2, 1]], [[4, -2], [-2, 1]], NANS, NANS]], **CLOSE),
    Case(
        Cofactors(np.arange(1.0, 10).reshape(3, 3)),
        want=[-3 * np.outer([1, -2, 1], [1, -2, 1])],
        **CLOSE,
    ),
    Case(Cofactors(np.ones((3, 3))), want=[np.zeros((3, 3))], **CLOSE),
    Case(Cofactors(f64([[0]], [[-5]])), want=[[[[1]], [[1]]]], **CLOSE),
    Case(Cofactors(1e-200 * A), want=[1e-200 * f64([4, -3], [-2, 1])], rtol=1e-12),
    Case(CofactorsBp(MIXED, np.stack([A] * 4)), want=[[*[[[4, -3], [-2, 1]]] * 2, NANS, NANS]]),
    Case(CofactorsBp(f32([0]), f32([5])), want=[[[0]]]),
    Case(CofactorsBp(np.diag([2.0, 3, 0, 0]), np.eye(4)), want=[np.diag([0, 0, 6, 6])], **CLOSE),
    Case(CofactorsBp(NO_SIDE, NO_SIDE), want=[NO_SIDE]),
    Case(Lstsq(VAST, VAST), want=[np.zeros((0, 0))]),
]

ROW, GRID, SQUARE = (Spec(shape, "float32") for shape in [(3,), (2, 3), (3, 3)])
OF_ONE = ["matrix_inverse", "matrix_determinant", "log_matrix_determinant", "cofactors"]

MISTAKES = [
    *((name, [GRID], {}, "x: expected square matrices") for name in OF_ONE),
    *((name, [GRID, GRID], {}, "a: expected square") for name in ("solve", "triangular_solve")),
    ("solve", [SQUARE, ROW], {}, "b: expected a rank of at least 2"),
    ("solve", [Spec((2, 3, 3), "float32"), Spec((4, 3, 1), "float32")], {}, "leading axes"),
    ("cofactors_bp", [SQUARE, GRID], {}, "gradient: expected the shape of x"),
    ("lstsq", [GRID, SQUARE], {}, "b: expected as many rows as a has, 2"),
    *(("lstsq", [GRID, GRID], {"tArgs": [x]}, "l2_regularizer: expected") for x in (-1, nan, inf)),
]


def regular(*shape):
    return signed(*shape) + 3 * np.eye(*shape[-2:])


GRADIENTS = [
    LinearSolve(regular(2, 1, 3, 3), signed(2, 3, 2)),
    LinearSolve(regular(3, 3), signed(3, 2), adjoint=True),
    TriangularSolve(regular(2, 3, 3), signed(3, 2)),
    TriangularSolve(regular(3, 3), signed(2, 3, 2), lower=False, adjoint=True),
    *(
        Lstsq(regular(2, rows, 3), signed(rows, 2), l2_regularizer=ridge)
        for rows in (2, 4)
        for ridge in (0, 0.3)
    ),
    Sample(SolveLs(regular(3, 2), signed(3, 1), l2_regularizer=1, fast=False), order=1),
    *(op(regular(2, 3, 3)) for op in (MatrixInverse, LogMatrixDeterminant, Slogdet, Cofactors)),
    MatrixDeterminant(signed(3, 3)),
    MatrixDeterminant(SINGULAR),
    *(CofactorsBp(regular(2, n, n), signed(2, n, n)) for n in (3, 4)),
]

DIFFERENCES = {
    "DeclarableOpsTests12.SolveLs_Test_4": "of many solutions we give the shortest, as NumPy does",
}
