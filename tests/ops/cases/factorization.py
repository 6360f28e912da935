import numpy as np
import scipy.linalg

from opwire import Spec
from opwire.ops import Cholesky, Logdet, Lu, Qr
from tests.support.case import VAST, Case, Sample, c64, f16, f32, f64, i32, inf, nan, signed

DEFINITE, NANS = f64([4, 2], [2, 10]), np.full((2, 2), nan)
NOT_FINITE = [f64([1, nan], [0, 1]), f64([inf, 0], [0, 1])]
MIXED = np.stack([DEFINITE, f64([1, 2], [2, 1]), f64([1, 1], [1, 1]), 0 * DEFINITE, *NOT_FINITE])
NO_SIDE = np.zeros((2, 0, 0))
CLOSE = {"rtol": 1e-12, "atol": 1e-13}


def by_cholesky(x):
    """R is also the Cholesky factor of x.T @ x, or of a wide matrix's leading columns."""
    leading = x[..., : x.shape[-2]]
    q = leading @ np.linalg.inv(np.linalg.cholesky(leading.mT @ leading).mT)
    return Case(Qr(x), want=[q, q.mT @ x], **CLOSE)


def regular(*shape):
    return signed(*shape) + shape[-1] * np.eye(*shape[-2:])[::-1]


def definite(*shape):
    return signed(*shape) + shape[-1] * np.eye(shape[-1])


def by_scipy(x):
    order, lower, upper = scipy.linalg.lu(x, p_indices=True)
    want = [np.tril(lower, -1) + upper, np.argsort(order)]
    return Case(Lu(x), want=want, dtype=["float64", "int32"], **CLOSE)


CASES = [
    Case(Cholesky(c64([4, -2j], [2j, 2])), want=[[[2, 0], [1j, 1]]]),
    Case(Qr(c64([3j], [4])), want=[[[0.6j], [0.8]], [[5]]], atol=1e-6),
    Case(Cholesky(MIXED), want=[[[[2, 0], [1, 3]], *[NANS] * 5]]),
    Case(Cholesky(i32([4, 4], [0, 10])), want=[[[2, 0], [1, 3]]], dtype="float64"),
    Case(Cholesky(f32([2.0**126, 0], [0, 2**-100])), want=[[[2.0**63, 0], [0, 2**-50]]]),
    Case(Cholesky(f16([4, 2], [2, 10])), want=[[[2, 0], [1, 3]]]),
    Case(Cholesky(NO_SIDE), want=[NO_SIDE]),
    Case(Logdet(MIXED), want=[[np.log(36), *[nan] * 5]], **CLOSE),
    Case(Logdet(1e300 * np.eye(3)), want=[900 * np.log(10)], **CLOSE),
    Case(Logdet(NO_SIDE), want=[[0, 0]]),
    Case(
        Lu(f32([1, 2], [4, 4]), index_type="int64"),
        want=[[[4, 4], [0.25, 1]], [1, 0]],
        dtype=["float32", "int64"],
        nd4j={"iArgs": [10]},
    ),
    Case(
        Lu(np.stack([f64([0, 1], [0, 2]), *NOT_FINITE])),
        want=[[[[0, 1], [0, 2]], NANS, NANS], [[0, 1]] * 3],
        dtype=["float64", "int32"],
    ),
    by_scipy(signed(2, 6, 6)),
    Case(Lu(NO_SIDE), want=[NO_SIDE, np.zeros((2, 0))], dtype=["float64", "int32"]),
    Case(Qr(f32([3, 1], [4, 3])), want=[[[0.6, -0.8], [0.8, 0.6]], [[5, 3], [0, 1]]], rtol=1e-6),
    Case(
        Qr(f64([0, 2], [-3, 0]), full_matrices=True),
        want=[[[0, 1], [-1, 0]], [[3, 0], [0, 2]]],
        nd4j={"bArgs": [True]},
        **CLOSE,
    ),
    *(by_cholesky(regular(*shape)) for shape in [(2, 4, 3), (2, 3), (2, 60, 40), (40, 60)]),
    Case(Qr(np.stack(NOT_FINITE)), want=[[NANS] * 2] * 2),
    Case(Qr(np.zeros((2, 0)), full_matrices=True), want=[np.eye(2), np.zeros((2, 0))]),
    Case(Qr(VAST), want=[VAST, np.zeros((0, 0))]),
]

ROW, GRID, SQUARE = (Spec(shape, "float32") for shape in [(3,), (2, 3), (3, 3)])

MISTAKES = [
    *((name, [GRID], {}, "x: expected square matrices") for name in ("cholesky", "logdet", "lu")),
    ("lu", [SQUARE], {"iArgs": [5]}, "index_type: expected int32 or int64"),
    ("qr", [ROW], {}, "x: expected a rank of at least 2"),
]

GRADIENTS = [
    Cholesky(definite(2, 3, 3)),
    Logdet(definite(2, 3, 3)),
    Lu(np.stack([np.roll(definite(3, 3), k, 0) for k in (1, 2)])),
    *(Qr(regular(*shape)) for shape in [(2, 4, 3), (2, 4)]),
    *(Sample(Qr(regular(3, 3)), order=1, unused=(k,)) for k in (0, 1)),
    Sample(Qr(regular(3, 2), full_matrices=True), unused=(0,)),
    Sample(Qr(regular(2, 3), full_matrices=True), needs_sizes=True),
]

DIFFERENCES = {
    "DeclarableOpsTests11.Cholesky_Test_2x2x2": "it expects 0.232529 for sqrt(2 / 37), 0.232495",
}
