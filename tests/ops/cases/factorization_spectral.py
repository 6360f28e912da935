import numpy as np
import scipy.linalg

from opwire import Spec
from opwire.ops import Eig, EigBp, Eigh, Sqrtm, SqrtmBp, Svd, SvdBp
from tests.support.case import VAST, Case, Sample, c64, f16, f32, f64, i32, inf, nan, signed

HALF, NANS, NO_SIDE = 0.5**0.5, np.full((2, 2), nan), np.zeros((2, 0, 0))
NOT_FINITE = np.stack([f64([1, nan], [0, 1]), f64([inf, 0], [0, 1])])
TALL, LARGE = f64([0, 2], [-3, 0], [0, 0]), signed(2, 40, 60)
ROOT, TURN = signed(2, 12, 12) + 4 * np.eye(12), f64([0, -1], [1, 0])
FLAT = signed(6, 2) @ signed(2, 6)
PROJECTION = FLAT @ np.linalg.pinv(FLAT @ FLAT, 1e-9) @ FLAT
SLOPE = signed(12, 12)
WIDE_ROOT, WIDE_SLOPE = signed(150, 150) + 30 * np.eye(150), signed(150, 150)
CLOSE = {"rtol": 1e-12, "atol": 1e-13}


def parts(z):
    return np.stack([np.real(z), np.imag(z)], -1)


CASES = [
    Case(Eigh(f32([1, 3], [1, 1])), want=[[-1, 3], [[HALF, HALF], [-HALF, HALF]]], rtol=1e-6),
    Case(Eigh(f64([[1e300, 0], [0, -2e300]]), compute_v=False), want=[[[-2e300, 1e300]]], **CLOSE),
    Case(
        Eigh(c64([1, -2j], [2j, 1])),
        want=[[-1, 3], [[HALF, HALF], [-1j * HALF, 1j * HALF]]],
        dtype=["float32", "complex64"],
        atol=1e-6,
    ),
    Case(Svd(c64([3j], [4])), want=[[5], [[0.6j], [0.8]], [[1]]], dtype=[*"fFF"], atol=1e-6),
    Case(Eigh(NOT_FINITE), want=[NANS, [NANS, NANS]]),
    Case(Eigh(NO_SIDE), want=[np.zeros((2, 0)), NO_SIDE]),
    Case(
        Svd(TALL),
        want=[[3, 2], [[0, 1], [1, 0], [0, 0]], [[-1, 0], [0, 1]]],
        nd4j={"iArgs": [0, 1]},
        **CLOSE,
    ),
    Case(Svd(TALL, full_uv=True), want=[[3, 2], np.eye(3)[[1, 0, 2]], [[-1, 0], [0, 1]]], **CLOSE),
    Case(
        Svd(TALL.T, full_uv=True),
        want=[[3, 2], np.eye(2), [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]],
        **CLOSE,
    ),
    Case(Svd(f32([2, 1], [1, 2])), want=[[3, 1], *[[[HALF, HALF], [HALF, -HALF]]] * 2], rtol=1e-6),
    Case(Svd(f16([3, 4]), full_uv=True, compute_uv=False), want=[[5]]),
    Case(Svd(1e300 * TALL, compute_uv=False), want=[[3e300, 2e300]], **CLOSE),
    Case(Svd(LARGE, compute_uv=False), want=[[scipy.linalg.svdvals(x) for x in LARGE]], **CLOSE),
    Case(Svd(np.eye(40, 60) * 1.7e308, compute_uv=False), want=[[1.7e308] * 40], **CLOSE),
    Case(Svd(np.zeros((60, 40)), compute_uv=False), want=[np.zeros(40)]),
    Case(Svd(NOT_FINITE), want=[NANS, [NANS] * 2, [NANS] * 2]),
    Case(Svd(np.zeros((2, 0)), full_uv=True), want=[[], np.eye(2), np.zeros((0, 0))]),
    Case(Svd(VAST), want=[[], VAST, np.zeros((0, 0))]),
    Case(
        SvdBp(f32(2), f32([1], [0]), f32([1]), f32(3), f32([0], [4]), f32([0])),
        want=[[[3], [2]], [[False]], [[False]]],
        dtype=["float32", "bool", "bool"],
    ),
    Case(
        SvdBp(f64(1, 1), np.eye(2), np.eye(2), f64(0, 0), TURN, -TURN),
        want=[TURN, ~np.eye(2, dtype=bool), np.zeros((2, 2))],
        dtype=["float64", "bool", "bool"],
    ),
    Case(Eig(f32([1, -4], [0, 4])), want=[parts([1, 4]), parts([[1, 0.8], [0, -0.6]])], rtol=1e-6),
    Case(Eig(TURN), want=[parts([1j, -1j]), HALF * parts([[1j, -1j], [1, 1]])], **CLOSE),
    Case(Eig(NOT_FINITE), want=[[NANS] * 2, [[NANS] * 2] * 2]),
    Case(Eig(NO_SIDE), want=[np.zeros((2, 0, 2)), np.zeros((2, 0, 0, 2))]),
    Case(EigBp(np.eye(2), f64([1, 0], [1, 0])), want=[np.eye(2)]),
    Case(
        EigBp(np.diag([1.0, 3]), np.zeros((2, 2)), parts([[0, 1], [0, 0]])),
        want=[[[0, 0.5], [0, 0]]],
    ),
    Case(EigBp(NOT_FINITE, np.ones((2, 2, 2))), want=[[NANS] * 2]),
    Case(Sqrtm(i32([4, 5], [0, 9])), want=[[[2, 1], [0, 3]]], dtype="float64", **CLOSE),
    Case(Sqrtm(f32([5, 4], [4, 5])), want=[[[2, 1], [1, 2]]]),
    Case(Sqrtm(2 * TURN), want=[[[1, -1], [1, 1]]], **CLOSE),
    Case(Sqrtm(ROOT @ ROOT), want=[ROOT], **CLOSE),
    Case(Sqrtm(WIDE_ROOT @ WIDE_ROOT), want=[WIDE_ROOT], atol=1e-11),
    Case(
        SqrtmBp(WIDE_ROOT, WIDE_ROOT.T @ WIDE_SLOPE + WIDE_SLOPE @ WIDE_ROOT.T),
        want=[WIDE_SLOPE],
        atol=1e-11,
    ),
    Case(Sqrtm(np.ones((4, 4))), want=[np.full((4, 4), 0.5)], atol=1e-7),
    Case(Sqrtm(PROJECTION), want=[PROJECTION], atol=1e-6),
    Case(
        Sqrtm(f64([[0, 1], [0, 0]], [[-1, 1], [0, 1]], [[0, 0], [0, 0]])),
        want=[[NANS, NANS, np.zeros((2, 2))]],
    ),
    Case(Sqrtm(np.stack([f64([1, 2], [2, 1]), *NOT_FINITE])), want=[[NANS] * 3]),
    Case(Sqrtm(NO_SIDE), want=[NO_SIDE]),
    Case(SqrtmBp(ROOT[0], ROOT[0].T @ SLOPE + SLOPE @ ROOT[0].T), want=[SLOPE], **CLOSE),
    Case(
        SqrtmBp(f32([[2]], [[0]], [[nan]]), f32([[1]], [[1]], [[1]])),
        want=[[[[0.25]], [[nan]], [[nan]]]],
    ),
]

ROW, GRID, SQUARE = (Spec(shape, "float32") for shape in [(3,), (2, 3), (3, 3)])

MISTAKES = [
    ("svd", [ROW], {}, "x: expected a rank of at least 2"),
    *((name, [GRID], {}, "x: expected square matrices") for name in ("eig", "eigh", "sqrtm")),
    ("eig_bp", [SQUARE, ROW], {}, "grad_values: expected the shape of the eigenvalues"),
    ("svd_bp", [ROW, SQUARE, SQUARE, ROW, GRID, SQUARE], {}, "grad_u: expected the shape of"),
    ("svd_bp", [ROW, GRID, SQUARE] * 2, {}, "u: expected as many columns"),
    ("svd_bp", [*[ROW, SQUARE, SQUARE] * 2, SQUARE], {}, "both of rates_u and rates_v"),
    ("sqrtm_bp", [SQUARE, GRID], {}, "gradient: expected the shape of x"),
]

FORMS = [("svd", [TALL], {"iArgs": [1, 0, 16]}, Svd(TALL, full_uv=True, compute_uv=False))]


def spread(*shape):
    """Its singular values and eigenvalues are well apart."""
    return 0.3 * signed(*shape) + np.eye(*shape[-2:]) * np.arange(1, shape[-1] + 1)


SPIRAL = spread(2, 3, 3) + f64([0, -3, 0], [2, 0, 0], [0, 0, 0])

GRADIENTS = [
    *(Svd(spread(*shape)) for shape in [(2, 4, 3), (2, 3)]),
    Svd(spread(2, 3, 2), compute_uv=False),
    Sample(Svd(spread(3, 2), full_uv=True), unused=(1,), needs_sizes=True),
    Sample(Svd(spread(3, 3)), order=1, unused=(0, 2)),
    *(Sample(Eig(SPIRAL), order=1, unused=unused) for unused in [(), (0,), (1,)]),
    Sample(
        SvdBp(f64(2, 1), signed(3, 2), TURN, signed(2), signed(3, 2), signed(2, 2)),
        order=1,
        fixed=("v",),
    ),
    Eigh(spread(2, 3, 3) - 2 * np.eye(3)),
    Eigh(spread(3, 3), compute_v=False),
    Sqrtm(SPIRAL),
    Sample(SqrtmBp(spread(3, 3), signed(3, 3)), order=1),
]

NO_GRADIENT = {EigBp: "its rule would need complex tensors"}
