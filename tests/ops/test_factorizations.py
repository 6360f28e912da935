"""What rows cannot pin: factors that are not unique, and how the work is admitted."""

import numpy as np
import pytest

from opwire import Graph, InvalidArgumentError, Spec, ops
from tests.support.case import label
from tests.support.plans import calls_of

SHAPES = [(2, 5, 3), (3, 5), (70, 40), (2, 40, 70)]


def extent_of(op):
    (call,) = calls_of(op)
    return call.extent


def of_rank_two(shape):
    rng = np.random.default_rng(shape)
    return rng.normal(size=(*shape[:-1], 2)) @ rng.normal(size=(2, shape[-1]))


def assert_near(got, want):
    np.testing.assert_allclose(got, np.broadcast_to(want, got.shape), rtol=0, atol=1e-12)


def assert_orthonormal(columns):
    assert_near(columns.mT @ columns, np.eye(columns.shape[-1]))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_full_qr_gives_the_matrix_back(engine, shape):
    x = of_rank_two(shape)
    q, r = engine.execute(ops.Qr(x, full_matrices=True))
    assert_orthonormal(q)
    assert_near(q @ r, x)
    assert (r == np.triu(r)).all()
    assert (np.linalg.diagonal(r) >= 0).all()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_full_svd_gives_the_matrix_back(engine, shape):
    x, least = of_rank_two(shape), min(shape[-2:])
    s, u, v = engine.execute(ops.Svd(x, full_uv=True))
    assert_orthonormal(u)
    assert_orthonormal(v)
    assert_near(u[..., :least] * s[..., None, :] @ v[..., :least].mT, x)


@pytest.mark.parametrize(
    "op",
    [ops.Qr(np.ones((3, 2)), full_matrices=True), ops.Svd(np.ones((3, 2)), full_uv=True)],
    ids=label,
)
def test_arbitrary_columns_have_no_gradient(op):
    graph = Graph()
    x = graph.placeholder("x", op.x.shape, op.x.dtype)
    loss = sum(result.sum() for result in type(op)(x, **op.args).results)
    with pytest.raises(InvalidArgumentError, match="no gradient rule for x"):
        graph.gradients(loss, [x])


@pytest.mark.parametrize("op_class", [ops.Lu, ops.Qr, ops.Sqrtm], ids=label)
def test_a_loop_over_tiny_matrices_is_admitted_as_such(op_class):
    assert extent_of(op_class(Spec((1000, 1, 1), "float32"))) >= 100_000


def test_a_shared_matrix_counts_once_for_each_system():
    op = ops.LinearSolve(Spec((100, 100), "float32"), Spec((1000, 100, 1), "float32"))
    assert extent_of(op) == 1000 * 100 * 100


def test_a_broadcast_product_counts_what_it_reads_again():
    rows, columns = Spec((2**14, 1, 1, 2**14), "float32"), Spec((2**14, 2**14, 1), "float32")
    assert extent_of(ops.Mmul(rows, columns)) > 2**36
    assert extent_of(ops.Mmul(rows, Spec((2**14, 2**14), "float32"))) == 2**28
