"""A branch that is not chosen adds 0 to every gradient, whatever its slope is."""

import math

import numpy as np
import pytest

from opwire import Graph, ops
from tests.support.case import inf, nan

X = np.array([4.0, 0, -1])
LN4 = math.log(4)


def select(cond, x, y):
    return ops.Select(cond, x, y).result


def sqrt(x):
    return ops.Sqrt(x).result


def log(x):
    return ops.Log(x).result


def derivatives(client, build, *point, order=1, is_sized=True):
    """Of the sum of the result, in each input. The next order sums the first input's gradient."""
    graph = Graph()
    point = [np.asarray(value, float) for value in point]
    feeds = {
        graph.placeholder(
            f"v{k}", value.shape if is_sized else [None] * value.ndim, "float64"
        ): value
        for k, value in enumerate(point)
    }
    found = [build(*feeds)]
    for _ in range(order):
        found = graph.gradients(found[0].sum(), [*feeds])
    return client.run(found, feeds)


@pytest.mark.parametrize("is_sized", [True, False])
@pytest.mark.parametrize(
    ("branch", "slope", "curvature"),
    [
        (sqrt, 1 / 4, -1 / 32),
        (log, 1 / 4, -1 / 16),
        (lambda x: 1 / x, -1 / 16, 1 / 32),
        (lambda x: ops.Pow(x, -0.5).result, -1 / 16, 3 / 128),
        (lambda x: x**x, 256 * (LN4 + 1), 256 * ((LN4 + 1) ** 2 + 1 / 4)),
        (lambda x: x * log(x), LN4 + 1, 1 / 4),
        (lambda x: (root := sqrt(x)) * root + root, 5 / 4, -1 / 32),
        (lambda x: ops.ScalarReverseSubtraction(sqrt(x), 1).result, -1 / 4, 1 / 32),
        (lambda x: sqrt(x).astype("float32").astype("float64"), 1 / 4, -1 / 32),
        (lambda x: select(x < 9, sqrt(x), log(-x)), 1 / 4, -1 / 32),
        (lambda x: sqrt(x)[None].T.reshape(-1), 1 / 4, -1 / 32),
        (lambda x: ops.Stack([sqrt(x), log(x)]).result.mean(0), 1 / 4, -3 / 64),
        (lambda x: ops.Gather(sqrt(x)[::-1], [2, 1, 0]).result, 1 / 4, -1 / 32),
    ],
)
def test_the_first_two_derivatives_are_0_outside(engine, branch, slope, curvature, is_sized):
    for order, want in (1, slope), (2, curvature):
        (got,) = derivatives(
            engine, lambda x: select(x > 0, branch(x), 0), X, order=order, is_sized=is_sized
        )
        np.testing.assert_allclose(got, [want, 0, 0], rtol=1e-12)


@pytest.mark.parametrize(
    "choose",
    [
        lambda x, y: select(x <= 0, 0, y),
        lambda x, y: select(ops.Maximum(x, 0).result, y, 0),
        lambda x, y: ops.Where(x > 0, y, 0 * x).result,
        lambda x, y: ops.Where(x <= 0, np.zeros((3, 2)), y[:, None] / 2).result,
        lambda x, y: ops.WhereNumpy(x <= 0, y, 0.0).result,
        lambda x, y: ops.WhereNumpy(x > 0, 0 * x, y).result,
        lambda x, y: ops.ReplaceNans(y + 0 / x, 0).result,
        lambda x, y: select(x > 1, y, 0) / 2 + select(x > 2, y, 0) / 2,
    ],
)
def test_every_op_that_chooses_by_a_mask_does_so(engine, choose):
    (got,) = derivatives(engine, lambda x: choose(x, sqrt(x)), X)
    assert got.tolist() == [0.25, 0, 0]


@pytest.mark.parametrize(
    "bound",
    [
        lambda y: ops.Maximum(y, 1),
        lambda y: ops.Maximum(1, y),
        lambda y: ops.Minimum(y, 9 * (y > 1) - 1),
        lambda y: ops.AMaxPairwise(y, 1),
        lambda y: ops.ClipByValue(y, 1, 9),
    ],
)
def test_a_bound_hides_an_infinite_slope_but_not_a_nan_that_it_passes_on(engine, bound):
    (got,) = derivatives(engine, lambda x: bound(sqrt(x)).result, X)
    np.testing.assert_array_equal(got, [0.25, 0, nan])


@pytest.mark.parametrize("is_sized", [True, False])
@pytest.mark.parametrize(
    ("branch", "by_x", "by_w"),
    [
        (lambda x, w: w * log(x), 3 / 4, LN4),
        (lambda x, w: w / x, -3 / 16, 1 / 4),
        (lambda x, w: sqrt(x) ** w, 3, 4 * LN4),
        (lambda x, w: w ** sqrt(x), 9 / 4 * math.log(3), 6),
        (lambda x, w: ops.AffineMap(sqrt(x), 0, 1, w, 0).result, 1 / 12, -2 / 9),
    ],
)
def test_a_shared_parameter_sums_only_the_chosen_terms(engine, branch, by_x, by_w, is_sized):
    dx, dw = derivatives(
        engine, lambda x, w: select(x > 0, branch(x, w), 0), [4, 0, -1, 4], [3], is_sized=is_sized
    )
    np.testing.assert_allclose(dx, [by_x, 0, 0, by_x], rtol=1e-12)
    np.testing.assert_allclose(dw, [2 * by_w], rtol=1e-12)


@pytest.mark.parametrize("is_sized", [True, False])
def test_a_row_of_zeros_can_be_left_out_of_a_normalization(engine, is_sized):
    def normalized(x):
        return select(x != 0, x / sqrt((x * x).sum(1, keep_dims=True)), 0)

    (got,) = derivatives(engine, normalized, [[3, 4], [0, 0]], is_sized=is_sized)
    np.testing.assert_allclose(got, [[4 / 125, -3 / 125], [0, 0]], rtol=1e-12)


def test_an_infinite_slope_shows_where_it_is_chosen_or_used_elsewhere(engine):
    (chosen,) = derivatives(engine, lambda x: select(x >= 0, sqrt(x), 0), X)
    (shared,) = derivatives(engine, lambda x: select(x > 0, root := sqrt(x), 0) + root, X)
    np.testing.assert_array_equal(chosen, [0.25, inf, 0])
    np.testing.assert_array_equal(shared, [0.5, inf, nan])
