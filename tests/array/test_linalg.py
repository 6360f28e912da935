"""Products, norms and factorizations against NumPy, through a server."""

from operator import attrgetter

import numpy as np
import pytest

import opwire.array as xp
from opwire.functions.einsum import einsum
from opwire.ir import Spec
from opwire.ir.node import needed_for, parameter

inf, nan = np.inf, np.nan


@pytest.fixture(autouse=True)
def _on_the_server(client):
    with xp.default_device(client):
        yield


def drawn(dtype, *shape):
    parts = np.random.default_rng([len(shape), *shape]).normal(size=(2, *shape))
    kind = np.dtype(dtype).kind
    values = {
        "c": parts[0] + 1j * parts[1],
        "i": 9 * parts[0] + np.sign(parts[0]),
        "b": parts[0] > 0.5,
    }
    return np.asarray(values.get(kind, parts[0])).astype(dtype)


def adjoint(x):
    return x.conj().mT


def check(got, want, tolerance=None):
    if isinstance(want, tuple):
        assert len(got) == len(want)
        return [check(*pair, tolerance) for pair in zip(got, want, strict=True)]
    want = np.asarray(want)
    tolerance = tolerance or (2e-4 if want.dtype.char in "fF" else 1e-11)
    return np.testing.assert_allclose(np.asarray(got), want, tolerance, tolerance, strict=True)


def check_rows(rows, dtype):
    """A row is a name and arguments, among which a list is the shape of an array."""
    pairs = []
    for name, *given in rows:
        named = given.pop() if isinstance(given[-1], dict) else {}
        args = [drawn(dtype, *x) if isinstance(x, list) else x for x in given]
        pairs.append([attrgetter(name)(library)(*args, **named) for library in (xp, np)])
    for row, pair in zip(rows, pairs, strict=True):
        try:
            check(*pair)
        except AssertionError as error:
            raise AssertionError(row) from error


PRODUCTS = [
    ("matmul", [2, 1, 3, 4], [5, 4, 2]),
    ("matmul", [3, 0], [0]),
    ("matrix_transpose", [2, 3, 4]),
    ("tensordot", [2, 3, 4], [3, 4, 5]),
    ("tensordot", [2, 3], [4], {"axes": 0}),
    ("tensordot", [2, 3, 4], [4, 2], {"axes": ((0, -1), (1, 0))}),
    ("vecdot", [2, 3, 4], [3, 1], {"axis": -2}),
    ("vecdot", [2, 0], [0]),
    ("vdot", [2, 3], [6]),
    *[(name, a, b) for name in ("dot", "inner") for a, b in [([], [3]), ([2, 3], [4, 3, 3])]],
    ("dot", [2, 4, 3], [3]),
    ("outer", [2, 2], [3]),
    ("linalg.outer", [2], [0]),
    ("kron", [2, 3], [2, 1, 2]),
    ("diagonal", [4, 2, 3], -1, 2, 0),
    ("trace", [3, 4, 2], 1),
    ("linalg.trace", [2, 3, 4], {"offset": 9}),
    ("linalg.matrix_power", [2, 3, 3], 0),
    ("linalg.matrix_power", [3, 3], 5),
    ("einsum", "ij,jk", [2, 3], [3, 4]),
    ("einsum", "iji->j", [3, 2, 3]),
    ("einsum", "iii,j->ji", [3, 3, 3], [2]),
    ("einsum", "...j,...j", [2, 1, 3], [4, 3]),
    ("einsum", "bij,bjk->kbi", [2, 3, 1], [1, 4, 5]),
    ("einsum", "ij,jk,kl,l,->i", [2, 3], [3, 4], [4, 5], [5], []),
    ("einsum", "ab,bc,cd,de,ef,fa", *[[2, 2]] * 6),
    ("einsum", "ij,jk,k->i", [2, 0], [0, 3], [3]),
]
OF_MATRICES = [
    *[(name, shape) for name in ("det", "slogdet", "inv") for shape in ([2, 3, 3], [2, 0, 0])],
    ("det", [2, 2]),
    ("slogdet", [50, 50]),
    ("solve", [2, 3, 3], [3]),
    ("solve", [3, 3], [2, 3, 4]),
    ("matrix_power", [3, 3], -3),
    *[(name, shape) for name in ("svdvals", "pinv") for shape in ([2, 4, 3], [40, 60])],
    ("pinv", [3, 4], {"rtol": 0.5}),
    ("matrix_rank", [2, 4, 3], {"rtol": np.array([0.1, 0.9])}),
    ("eigvalsh", [2, 4, 4]),
    ("cross", [3, 2], [4, 3, 1], {"axis": -2}),
    *[("cond", [2, 3, 3], p) for p in (None, -2, 1, "fro")],
    *[("vector_norm", [2, 3, 4], {"ord": p, "axis": (0, 2)}) for p in (0, 1, 2, 2.5, -1, -inf)],
    ("vector_norm", [2, 3], {"ord": inf, "keepdims": True}),
    ("vector_norm", [2, 3], {"axis": ()}),
    *[("matrix_norm", [2, 3, 4], {"ord": p}) for p in ("fro", "nuc", 1, -1, 2, -2, inf, -inf)],
    ("norm", [2, 3, 4]),
    ("norm", [2, 3, 4], 1, (2, 0), True),
    ("norm", [3, 4], None, 1),
]


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16", "bool"])
def test_products(dtype):
    check_rows(PRODUCTS, dtype)


@pytest.mark.parametrize("dtype", ["float64", "complex64", "int64"])
def test_functions_of_matrices(dtype):
    check_rows([(f"linalg.{name}", *args) for name, *args in OF_MATRICES], dtype)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(2, 4, 3), (45, 50), (0, 2)], ids=str)
def test_factors_multiply_back(dtype, shape):
    x = drawn(dtype, *shape)
    square = x[..., : min(shape[-2:]), : min(shape[-2:])]
    eye = np.broadcast_to(np.eye(square.shape[-1], dtype=dtype), square.shape)
    gram = square @ adjoint(square) / 8 + eye
    # Only one triangle is read.
    lower, upper = np.tril(gram) + np.triu(square, 1), np.triu(gram)
    results = [
        *xp.linalg.qr(x),
        *xp.linalg.svd(x, full_matrices=False),
        *xp.linalg.eigh(lower),
        *xp.linalg.eig(square),
        xp.linalg.cholesky(lower),
        xp.linalg.cholesky(upper, upper=True),
    ]
    q, r, u, s, vh, w, v, values, vectors, left, right = map(np.asarray, results)
    check(q @ r, x)
    check(r, np.triu(r))
    check(u * s[..., None, :] @ vh, x)
    check(v * w[..., None, :] @ adjoint(v), gram)
    check(w, np.linalg.eigvalsh(gram))
    check(vectors * values[..., None, :], square @ vectors)
    check(np.linalg.norm(vectors, axis=-2), np.ones_like(s))
    check((left, adjoint(right)), (np.linalg.cholesky(gram),) * 2)
    for basis in q, u, adjoint(vh), v:
        check(adjoint(basis) @ basis, eye)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(("a", "b"), [((5, 3), (5,)), ((5, 3), (5, 2)), ((2, 4), (2,))], ids=str)
def test_least_squares(dtype, a, b):
    a, b = drawn(dtype, *a), drawn(dtype, *b)
    x, residuals, rank, s = np.linalg.lstsq(a, b)
    check(xp.linalg.lstsq(a, b), (x, residuals, np.int64(rank), s))


def test_extreme_and_degenerate_values():
    la, flat, big = xp.linalg, np.ones((2, 2)), np.float32(2e38)
    graded = np.array([[1e300j, 1e300], [1e-300, 2e-300]])
    for got, want in [
        (la.vector_norm([3e200, 4e200], ord=3) / 1e200, 91 ** (1 / 3)),
        (la.vector_norm([3e-200j, 4e-200]) * 1e200, 5.0),
        (la.vector_norm([[0, 1.0], [inf, 1], [nan, 1]], axis=1, ord=-3), [0, 1, nan]),
        (la.vector_norm(np.zeros(0), ord=3), 0.0),
        (la.matrix_norm(np.zeros((0, 2)), ord=2), 0.0),
        (la.matrix_rank(flat.astype("f") * big), 1),
        (la.matrix_rank(xp.eye(200, dtype="bfloat16")), 200),
        (la.pinv(flat), flat / 4),
        (la.pinv(np.zeros((3, 0), int)), np.zeros((0, 3))),
        (la.svdvals(np.zeros((3, 0), complex)), np.zeros(0)),
        (la.cond([[1.0, 0], [0, 0]]), inf),
        (la.cond(flat, 1), inf),
        (la.det(graded), -1 + 2j),
        (la.solve(graded, graded[:, 0]), [1 + 0j, 0]),
        (la.slogdet(flat), (0.0, -inf)),
        (la.inv([[nan, 0], [0, 1]]), flat * nan),
        (la.solve(np.eye(2), [[nan, 1], [1, 1]]), [[nan, 1], [nan, 1]]),
        (la.pinv(np.eye(2, dtype="float16") * 4), np.eye(2, dtype="float16") / 4),
    ]:
        check(got, want)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda la: la.inv([np.eye(2), np.ones((2, 2))]), "singular one at flat index 1"),
        (lambda la: la.solve([[1j, 1], [1j, 1]], [1, 2]), "invertible"),
        (lambda la: la.cholesky([[1, 2], [2, 1]]), "positive definite.*test_linalg.py"),
        (lambda la: la.matrix_rank([[nan]]), "finite"),
        (lambda la: la.det(np.ones((2, 3))), "square"),
    ],
)
def test_a_bad_matrix_gives_numpy_s_error(call, words):
    with pytest.raises(np.linalg.LinAlgError, match=words) as caught:
        np.asarray(call(xp.linalg))
    assert type(caught.value) is xp.linalg.LinAlgError


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("ij,jk,", "3 operands"),
        ("i,jk", "a label for each axis"),
        ("ij,jk", "label 'j'"),
        ("ii,jk", "one size for 'i'"),
        ("ij,kl->im", "only the operands' labels"),
        ("i1,jk", "an equation"),
    ],
)
def test_einsum_names_a_mistake(equation, words):
    with pytest.raises(ValueError, match=words):
        xp.einsum(equation, np.ones((2, 3)), np.ones((2, 3)))


def test_einsum_multiplies_by_the_vector_first():
    matrix, vector = (parameter(Spec(shape, "float32")) for shape in [(99, 99), (99,)])
    nodes = needed_for([einsum("ij,jk,kl,l->i", matrix, matrix, matrix, vector)])
    assert [node.outputs[0].size for node in nodes if node.op.name == "matmul"] == [99] * 3
