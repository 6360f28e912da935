"""Gradients at repeated values, where a loss may be smooth though the factors are not."""

import numpy as np
import pytest

from opwire import Graph, ops
from opwire.ir.node import constant
from opwire.primitives.spectral import svd
from opwire.primitives.ties import path_from

STEP = 1e-4


def with_values(values, rows, columns, is_turned):
    """Turning the matrix leaves gaps of rounding errors in place of exact ties."""
    x = np.eye(rows, columns) * np.resize(values, columns)
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.normal(size=(n, n))).Q for n in x.shape)
    return u @ x @ v.T if is_turned else x


def polar(s, u, v):
    return u @ v.mT


def rebuilt(s, u, v):
    return u * s @ v.mT


def cubed(s, u, v):
    return u * (s**3 - 2 * s) @ v.mT


def polar_and_norm(s, u, v):
    return u @ v.mT + s.sum()


def of_rank_one(s, u, v):
    return u[:, :1] * s[:1] @ v[:, :1].mT


def top_projection(s, u, v):
    return u[:, :1] @ u[:, :1].mT


def gram_root(s, u, v):
    return v * (1 + s * s) ** 0.5 @ v.mT


def at_length(build):
    """The same loss, through more ops than l'Hôpital's rule is applied over."""

    def long(s, u, v):
        y = build(s, u, v)
        for _ in range(40):
            y = (y * y + 1) ** 0.5 - 0.9
        return y

    return long


def derivatives(engine, loss_of, x, order=1):
    """The last gradient at x, and its central difference along some directions."""
    graph, rng = Graph(), np.random.default_rng(1)
    variable = graph.placeholder("x", x.shape, x.dtype)
    y = loss_of(variable)
    for _ in range(order):
        loss = (y * rng.normal(size=y.shape).astype(x.dtype)).sum()
        (y,) = graph.gradients(loss, [variable])
    directions = rng.normal(size=(3, *x.shape))
    at = [[x + step * d for d in directions] for step in (STEP, -STEP)]
    above, below = np.array(
        [[engine.run(loss, {variable: p.astype(x.dtype)}) for p in ps] for ps in at]
    )
    return (engine.run(y, {variable: x}) * directions).sum((1, 2)), (above - below) / (2 * STEP)


def through_svd(build):
    return lambda x: build(*ops.Svd(x).results)


SMOOTH = [
    *((build, [1, 1, 1]) for build in (polar, rebuilt, cubed, polar_and_norm, gram_root)),
    *((build, [3, 0, 0]) for build in (rebuilt, cubed, of_rank_one, top_projection)),
    *((build, [3, 1, 1]) for build in (polar, of_rank_one, top_projection)),
    (rebuilt, [0, 0, 0]),
    (cubed, [2, 2, 0]),
    (at_length(of_rank_one), [3, 0, 0]),
]


@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 5)], ids=str)
@pytest.mark.parametrize(("build", "values"), SMOOTH, ids=lambda x: getattr(x, "__name__", str(x)))
def test_svd_has_a_gradient_wherever_the_loss_is_smooth(portable, build, values, shape):
    for is_turned in (False, True):
        x = with_values(values, *shape, is_turned)
        got, want = derivatives(portable, through_svd(build), x)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def from_square_factors(x):
    return rebuilt(*ops.Svd(x, full_uv=True).results)


def with_values_from_another_op(x):
    return rebuilt(ops.Svd(x, compute_uv=False).result, *ops.Svd(x).results[1:])


def with_values_from_the_matrix(x):
    _, u, v = ops.Svd(x).results
    return rebuilt((u * (x @ v)).sum(axis=0), u, v)


def with_eigenvalues_from_the_matrix(x):
    vectors = ops.Eig(x).results[1][..., 0]
    inverse = ops.MatrixInverse(vectors).result
    return vectors * ops.MatrixDiagPart(inverse @ x @ vectors).result @ inverse


@pytest.mark.parametrize(
    "identity",
    [
        from_square_factors,
        with_values_from_another_op,
        with_values_from_the_matrix,
        with_eigenvalues_from_the_matrix,
    ],
)
def test_the_limit_holds_wherever_the_loss_gets_the_values(portable, identity):
    graph, x, g = Graph(), np.diag([3.0, 1, 1]), np.arange(1.0, 10).reshape(3, 3)
    variable = graph.placeholder("x", x.shape, x.dtype)
    (got,) = portable.run(
        graph.gradients((identity(variable) * g).sum(), [variable]), {variable: x}
    )
    np.testing.assert_allclose(got, g, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("gap", [0, 1e-13, 1e-9, 1e-6, 1e-4, 1e-2])
def test_a_near_tie_is_as_accurate_as_an_exact_one(portable, gap, dtype):
    x, g = with_values([2, 2 + gap, 1], 3, 3, True).astype(dtype), np.arange(9.0).reshape(3, 3)
    graph = Graph()
    variable = graph.placeholder("x", x.shape, dtype)
    loss = (through_svd(rebuilt)(variable) * g.astype(dtype)).sum()
    (got,) = portable.run(graph.gradients(loss, [variable]), {variable: x})
    np.testing.assert_allclose(got, g, rtol=0, atol=50 * np.finfo(dtype).eps ** (2 / 3))


@pytest.mark.parametrize(
    ("build", "values"), [(polar, [1, 1, 1]), (polar, [2, 1, 1]), (top_projection, [3, 1, 1])]
)
def test_a_loss_of_the_vectors_alone_has_a_second_derivative_too(portable, build, values):
    for is_turned in (False, True):
        x = with_values(values, 3, 3, is_turned)
        got, want = derivatives(portable, through_svd(build), x, order=2)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "order"), [(top_projection, 1), (at_length(rebuilt), 1), (cubed, 2)]
)
def test_a_derivative_that_is_missing_or_unknown_is_not_finite(portable, build, order):
    got, _ = derivatives(portable, through_svd(build), np.eye(3), order)
    assert not np.isfinite(got).any()


def test_nodes_that_the_loss_does_not_need_leave_the_limit_known(portable):
    def among_other_nodes(s, u, v):
        for _ in range(10_001):
            -s  # noqa: B018
        return rebuilt(s, u, v)

    got, want = derivatives(portable, through_svd(among_other_nodes), np.eye(3))
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_the_search_for_a_path_from_the_values_is_bounded():
    s = target = svd.outputs(constant(np.eye(3)))[0]
    for _ in range(10_000):
        target = -target
    assert len(path_from(s.node, [s], [target])) == 10_000
    assert path_from(s.node, [s], [-target]) is None


def test_every_backend_takes_the_limits(engine):
    x = with_values([2, 2, 0], 4, 3, is_turned=False)
    got, want = derivatives(engine, through_svd(cubed), x)
    np.testing.assert_allclose(got, want, rtol=1e-5)


def top_eigenvector(values, vectors):
    return vectors[:, :1] @ vectors[:, :1].mT


def eig_cubed(values, vectors):
    return vectors * values**3 @ ops.MatrixInverse(vectors).result


@pytest.mark.parametrize("build", [top_eigenvector, eig_cubed])
def test_eig_has_a_gradient_wherever_the_loss_is_smooth(portable, build):
    graph, x, g = Graph(), np.diag([3.0, 1, 1]), np.arange(1.0, 10).reshape(3, 3)
    variable = graph.placeholder("x", x.shape, x.dtype)
    loss = (build(*[z[..., 0] for z in ops.Eig(variable).results]) * g).sum()
    (got,) = portable.run(graph.gradients(loss, [variable]), {variable: x})
    by_hand = {
        top_eigenvector: [[0, 0, 0], [3, 0, 0], [5, 0, 0]],
        eig_cubed: x @ x @ g + x @ g @ x + g @ x @ x,
    }
    np.testing.assert_allclose(got, by_hand[build], atol=1e-12)


def test_a_missing_eigenvector_gives_the_right_gradient_or_nan(portable):
    graph, x = Graph(), np.array([[3.0, 1, 1], [0, 1, 1], [0, 0, 1]])
    variable = graph.placeholder("x", x.shape, x.dtype)
    values = ops.Eig(variable).results[0][:, 0]
    losses = values.sum(), values[0] ** 2, (values**2).sum()
    gradients = [graph.gradients(loss, [variable])[0] for loss in losses]
    of_trace, of_first, of_squares = portable.run(gradients, {variable: x})
    np.testing.assert_allclose(of_trace, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(of_first, np.outer([6, 3, 4.5], [1, 0, 0]), atol=1e-12)
    assert np.isnan(of_squares).all()
    jordan = ops.EigBp(x[1:, 1:], np.array([[2.0, 0], [2, 0]]))
    np.testing.assert_array_equal(portable.execute(jordan), 2 * np.eye(2))


def test_lu_has_a_gradient_where_only_its_last_pivot_is_zero(engine):
    x = np.array([[4.0, 2], [2, 1]])
    got, want = derivatives(engine, lambda x: ops.Lu(x).results[0], x)
    np.testing.assert_allclose(got, want, rtol=1e-6)
