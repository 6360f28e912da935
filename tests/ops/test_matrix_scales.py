"""Linear algebra on matrices that are badly scaled, singular or near the ends of the range."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.linalg

from opwire import Graph, ops
from tests.support.backends import BACKENDS, OPENERS, client_on
from tests.support.case import as_tuple

SQUARE = np.array([[4.0, 1, -2], [-1, 3, 1], [2, 1, 5]])
TALL = np.array([[4.0, 1], [-2, 3], [1, 2]])
SIDES = np.array([[1, 4], [3.5, -4], [-2, 3.5]])
POSITIVE = np.array([[4.0, 3, 1], [3, 5, 2], [1, 2, 4]])


@pytest.fixture(scope="module", params=[p for p in BACKENDS if p.values[0] != "cpu"])
def engine(request):
    """None of these ops has a tuned kernel."""
    with client_on(OPENERS[request.param]()) as client:
        yield client


def exact(x):
    return np.vectorize(Fraction, [object])(x)


@np.errstate(over="ignore")
def rounded(x):
    """Fractions past the range become infinite."""
    return np.vectorize(lambda q: float(mpmath.mpf(q.numerator) / q.denominator))(exact(x))


def determinant(x):
    return (x[0] * [(-1) ** j * minor(x, 0, j) for j in range(len(x))]).sum() if len(x) else 1


def minor(x, i, j):
    return determinant(np.delete(np.delete(x, i, 0), j, 1))


def cofactors(x):
    places = range(len(x))
    return np.array([[(-1) ** (i + j) * minor(x, i, j) for j in places] for i in places], object)


def slopes(x, g):
    """Cofactors are linear in each row."""
    rows = np.arange(len(x))[:, None]
    return sum(cofactors(np.where(rows == k, g, x)) * (rows != k) for k in range(len(x)))


def scattered(rng, x, reach):
    """With rows and columns scaled by powers of two, which keeps a singular matrix singular."""
    rows, columns = (rng.integers(-reach, reach + 1, n) for n in x.shape)
    return np.ldexp(x, rows[:, None] + columns)


def sparse(rng, n):
    """Not singular, and with about a third of its entries 0."""
    x = rng.uniform(-1, 1, (n, n)) * (rng.random((n, n)) < 0.6) + n * np.eye(n)
    return rng.permutation(x)


def gradient(engine, build, x, seed=1):
    graph = Graph()
    variable = graph.placeholder("x", x.shape, x.dtype)
    loss = (build(variable) * np.asarray(seed, x.dtype)).sum()
    return engine.run(graph.gradients(loss, [variable]), {variable: x})[0]


def assert_each_close(got, want, rtol=1e-9):
    np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-320)


@pytest.mark.parametrize("reach", [40, 400])
@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_a_badly_scaled_system_is_solved_as_a_well_scaled_one(engine, n, reach):
    rng = np.random.default_rng([n, reach])
    xs = np.stack([scattered(rng, rng.uniform(-1, 1, (n, n)), reach) for _ in range(3)])
    minors, volumes = (np.array([f(exact(x)) for x in xs]) for f in (cofactors, determinant))
    inverses = minors.transpose(0, 2, 1) / volumes[:, None, None]
    b = rng.normal(size=(n, 2))
    assert_each_close(engine.execute(ops.MatrixDeterminant(xs)), rounded(volumes))
    logarithms = [math.log(abs(v.numerator)) - math.log(v.denominator) for v in volumes]
    assert_each_close(engine.execute(ops.LogMatrixDeterminant(xs)), logarithms)
    assert_each_close(engine.execute(ops.Cofactors(xs)), rounded(minors))
    assert_each_close(engine.execute(ops.MatrixInverse(xs)), rounded(inverses))
    assert_each_close(engine.execute(ops.LinearSolve(xs, b)), rounded(inverses @ exact(b)))


def test_zeros_do_not_mislead_the_scaling(engine):
    rng = np.random.default_rng(0)
    xs = np.stack([scattered(rng, sparse(rng, 5), 100) for _ in range(8)])
    want = rounded([determinant(exact(x)) for x in xs])
    assert_each_close(engine.execute(ops.MatrixDeterminant(xs)), want)
    inverses = rounded([cofactors(exact(x)).T / determinant(exact(x)) for x in xs[:3]])
    assert_each_close(engine.execute(ops.MatrixInverse(xs[:3])), inverses)
    x, g = scattered(rng, sparse(rng, 4), 100), rng.normal(size=(4, 4))
    assert_each_close(engine.execute(ops.CofactorsBp(x, g)), rounded(slopes(exact(x), exact(g))))
    # Partial pivoting takes the first row, whose other entries then swamp the rest.
    x = np.array([[2, 1e20, 1e20], [1, 1, 2], [1, 3, 1]])
    assert_each_close(engine.execute(ops.MatrixDeterminant(x)), 3e20)


def singular(rng, n, kind):
    x = rng.integers(1, 1000, (n, n)) * rng.choice([-1.0, 1], (n, n))
    if kind == "a sum of rows":
        x[-1] = x[:-1].sum(axis=0)
        x[:, -1] = x[:, :-1].sum(axis=1)
    if "row of zeros" in kind:
        x[1] = 0
    if "column" in kind:
        x[:, 0] = 0
    if kind == "two rows of zeros":
        x[:2] = 0
    return x


KINDS = ["regular", "a sum of rows", "a row of zeros", "a row of zeros and a column"]


@pytest.mark.parametrize("kind", [*KINDS, "two rows of zeros"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_a_determinant_has_two_derivatives_at_any_matrix(engine, n, kind):
    rng = np.random.default_rng(n)
    xs = np.stack([scattered(rng, singular(rng, n, kind), reach) for reach in (0, 60, 60)])
    g = rng.normal(size=(n, n))

    def first(x):
        return x.graph.gradients(ops.MatrixDeterminant(x).result.sum(), [x])[0]

    want = rounded([cofactors(exact(x)) for x in xs])
    assert_each_close(gradient(engine, lambda x: ops.MatrixDeterminant(x).result, xs), want)
    want = rounded([slopes(exact(x), exact(g)) for x in xs])
    assert_each_close(gradient(engine, first, xs, g), want)


def test_a_large_singular_matrix_has_cofactors_and_their_slopes(engine):
    """Turning both sides of a diagonal matrix turns its cofactors likewise."""
    rng, n = np.random.default_rng(0), 40
    u, v = (np.linalg.qr(rng.normal(size=(n, n))).Q for _ in range(2))
    sign, steps = np.linalg.det(u @ v), np.arange(n)
    x, last = u * (steps < n - 1) @ v.T, np.outer(u[:, -1], v[:, -1])
    np.testing.assert_allclose(engine.execute(ops.Cofactors(x)), sign * last, atol=1e-12)
    np.testing.assert_allclose(engine.execute(ops.CofactorsBp(x, last)), sign * x, atol=1e-12)


HOMOGENEOUS = [
    (ops.LinearSolve(SQUARE, SIDES), [0]),
    (ops.TriangularSolve(SQUARE, SIDES), [0]),
    (ops.Lstsq(TALL, SIDES), [0]),
    (ops.Lstsq(TALL.T, SIDES[:2]), [0]),
    (ops.Cholesky(POSITIVE), [0.5]),
    (ops.Sqrtm(POSITIVE), [0.5]),
    (ops.Sqrtm(SQUARE), [0.5]),
    (ops.SqrtmBp(SQUARE, POSITIVE), [0]),
    (ops.Qr(TALL), [0, 1]),
    (ops.Svd(TALL), [1, 0, 0]),
    (ops.Eig(SQUARE), [1, 0]),
]


def scales(dtype):
    """Even powers that take entries such as these to the top of the range, and far below it."""
    limits = np.finfo(dtype)
    return [limits.maxexp - 4, limits.minexp + 4, *[-1064] * (dtype == "float64")]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("op", "degrees"), HOMOGENEOUS, ids=lambda op: getattr(op, "op_name", ""))
def test_results_scale_with_the_inputs_to_the_ends_of_the_range(engine, op, degrees, dtype):
    inputs, rtol = [3 * x.astype(dtype) for x in op.inputs], 1e3 * np.finfo(dtype).eps
    plain = as_tuple(engine.execute(type(op)(*inputs)))
    for power in scales(dtype):
        got = as_tuple(engine.execute(type(op)(*[np.ldexp(x, power) for x in inputs])))
        for result, like, degree in zip(got, plain, degrees, strict=True):
            with np.errstate(over="ignore"):
                want = np.ldexp(like, int(degree * power))
            np.testing.assert_allclose(result, want, rtol, atol=1e-322)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("a", [TALL, TALL.T], ids=["tall", "wide"])
@pytest.mark.parametrize("ridge", [0, 0.5])
def test_the_gradient_of_lstsq_never_squares_the_matrix(engine, a, ridge, dtype):
    a, b = a.astype(dtype), SIDES[: len(a)].astype(dtype)

    def at(power):
        def solved(x):
            scaled_ridge = math.ldexp(ridge, 2 * power) if abs(power) < 400 else ridge
            return ops.Lstsq(x, np.ldexp(b, power), l2_regularizer=scaled_ridge).result

        return np.ldexp(gradient(engine, solved, np.ldexp(a, power)), power)

    for power in {"float32": [100, -100], "float64": [300] if ridge else [900, -900]}[dtype]:
        assert_each_close(at(power), at(0), 1e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "upper", [lambda x: ops.Qr(x).results[1], lambda x: ops.Triu(ops.Lu(x).results[0]).result]
)
def test_a_triangular_factor_has_a_gradient_at_the_top_of_the_range(engine, upper, dtype):
    x, g = SQUARE.astype(dtype), 3 * POSITIVE
    got = gradient(engine, upper, np.ldexp(x, np.finfo(dtype).maxexp - 3), g)
    assert_each_close(got, gradient(engine, upper, x, g), 1e3 * np.finfo(dtype).eps)


def test_a_ridge_may_be_far_larger_than_the_matrix(engine):
    op = ops.Lstsq(TALL * 1e-200, SIDES * 1e300, l2_regularizer=1e200)
    assert_each_close(engine.execute(op), TALL.T @ SIDES * 1e-100)


def test_a_step_of_elimination_may_be_out_of_range(engine):
    packed, order = engine.execute(ops.Lu(np.array([[1e-200, 3e-200], [1e200, 1e200]])))
    assert_each_close(packed, [[1e200, 1e200], [0, 2e-200]])
    assert list(order) == [1, 0]
    # The last pivot passes through 2e308.
    x = np.array([[1, 0, 1e308], [0, 1, 1.5e308], [-1, 1, 1e308]])
    assert_each_close(engine.execute(ops.Lu(x))[0][2, 2], 0.5e308)
    op = ops.TriangularSolve(np.array([[1e200, 0], [1e200, 1e-200]]), np.array([[1e-200], [0]]))
    assert_each_close(engine.execute(op), [[0], [-1]])


def test_a_cross_product_may_cancel_products_that_overflow(engine):
    a, b = np.float32([2**70, 2**70, 1]), np.float32([2**70, 2**70, 3])
    assert list(engine.execute(ops.Cross(a, b))) == [2**71, -(2**71), 0]


GRADES = list(itertools.permutations([1e-7, 1, 1e7]))[:4]


def precisely(function, x):
    with mpmath.workdps(100):
        return np.array(function(mpmath.matrix(x.tolist())).tolist(), complex).real


def principal_root(x):
    values, vectors = mpmath.eig(x)
    return vectors * mpmath.diag(list(map(mpmath.sqrt, values))) * vectors**-1


@pytest.mark.parametrize("grades", GRADES, ids=str)
def test_small_singular_values_and_eigenvalues_survive_large_ones(engine, grades):
    rows = np.array(grades)[:, None]
    for x in SQUARE * rows, SQUARE * rows.T, POSITIVE * rows * rows.T:
        want = precisely(lambda x: mpmath.svd_r(x, compute_uv=False), x)[:, 0]
        assert_each_close(engine.execute(ops.Svd(x, compute_uv=False)), want)
        s, u, v = engine.execute(ops.Svd(x))
        assert_each_close(u * s @ v.T, x, 1e-7)
    q, r = engine.execute(ops.Qr(SQUARE * rows))
    assert_each_close(q @ r, SQUARE * rows)
    values, vectors = (z[..., 0] for z in engine.execute(ops.Eig(x)))
    assert_each_close(np.sort(values)[::-1], want)
    assert_each_close(vectors * values @ vectors.T, x)


@pytest.mark.parametrize("grades", GRADES, ids=str)
def test_a_badly_scaled_matrix_has_an_accurate_root(engine, grades):
    rows = np.array(grades)[:, None]
    for x in POSITIVE * rows, POSITIVE * rows / rows.T, POSITIVE * rows * rows.T:
        assert_each_close(engine.execute(ops.Sqrtm(x)), precisely(principal_root, x))


def test_tiny_eigenvalues_that_are_exact_are_not_taken_for_zero(engine):
    root = np.array([[1e-20, 1, 3], [0, 1, 2], [0, 0, 2]])
    for x in (
        root,
        root.T,
        np.diag([1e-20, 1, 1e-30]),
        np.array([[1, 1e20, 1e20], [0, 2, 1], [0, 0, 3]]),
    ):
        assert_each_close(engine.execute(ops.Sqrtm(x @ x)), x)
    halves = np.diag([0.5e-20, 0.5])
    assert_each_close(engine.execute(ops.SqrtmBp(halves, np.ones((2, 2)))), [[1e20, 2], [2, 1]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("n", "rank"), [(3, 1), (4, 1), (5, 2), (8, 3)])
def test_a_root_of_low_rank_is_found(engine, n, rank, dtype):
    """B C has the root B (C B)^(-1/2) C."""
    rng = np.random.default_rng([n, rank])
    b = rng.integers(-4, 5, (20, n, rank)) + 9.0 * np.eye(n, rank)
    c = rng.integers(-1, 2, b.shape).mT + b.mT
    inner = [np.linalg.inv(scipy.linalg.sqrtm(x)).real for x in c @ b]
    got = engine.execute(ops.Sqrtm((b @ c).astype(dtype)))
    np.testing.assert_allclose(got, b @ inner @ c, rtol=0, atol=1e3 * np.finfo(dtype).eps)


def test_a_root_keeps_the_zeros_of_a_singular_matrix(engine):
    for u, v in ([1, 0, 2, 1], [2, 3, 0, 2]), ([1, 0, 1, 1, 1], [1, 0, 1, 1, 1]):
        x = np.outer(u, v).astype(float)
        assert_each_close(engine.execute(ops.Sqrtm(x)), x / 2)


def test_rounding_gives_no_root_to_a_matrix_that_has_none(engine):
    assert np.isnan(engine.execute(ops.Sqrtm(np.array([[1.0, -1], [1, -1]])))).all()
