"""Gradients where differences cannot tell: at zeros, ends and ties, and across dtypes."""

import numpy as np
import pytest

from opwire import Graph, InvalidArgumentError, ops
from tests.support.case import assert_close, bf16, f16, f32, f64, i32, inf


def derivative(client, build, point, by):
    """Of the op's summed result, by the variables at these places in turn."""
    graph = Graph()
    variables = [graph.constant(f"v{k}", value) for k, value in enumerate(point)]
    result = build(*variables).result
    for place in by:
        (result,) = graph.gradients(result, [variables[place]], seed=1)
    return client.run(result)


def product(data):
    return ops.UnsortedSegmentProd(data, [0] * data.size, 1)


def mirrored(a, b, y):
    return ops.Negative(ops.BetaInc(b, a, 1 - y).result)


POWERS = f64(0, 1, 2, 3)
AT_ZERO, AT_MINUS_TWO = [np.zeros(4), POWERS], [np.full(4, -2.0), POWERS]
# Near x = 0 the density is x^(a-1) (1-x)^2 / B(a, 3), and 1 / B(a, 3) = a (a + 1) (a + 2) / 2.
END = [f64(0.5, 1, 1.5, 2, 3, 4), np.full(6, 3.0), np.zeros(6)]
AT_THE_END = {
    (0,): [0] * 6,
    (1,): [0] * 6,
    (2,): [inf, 3, 0, 0, 0, 0],
    (0, 0): [0] * 6,
    (0, 1): [0] * 6,
    (1, 1): [0] * 6,
    (0, 2): [-inf, -inf, 0, 0, 0, 0],
    (2, 0): [-inf, -inf, 0, 0, 0, 0],
    (1, 2): [inf, 1, 0, 0, 0, 0],
    (2, 1): [inf, 1, 0, 0, 0, 0],
    (2, 2): [-inf, -6, inf, 12, 0, 0],
}

EXACT = [
    (product, [f64(2, 0, 5)], (0,), [0, 10, 0]),
    (product, [f64(0, 0, 5)], (0,), [0, 0, 0]),
    (product, [f64(2, 0, 5)], (0, 0), [5, 7, 2]),
    (product, [f64(0, 0, 5)], (0, 0), [5, 5, 0]),
    (product, [f64(0, 0, 0)], (0, 0), [0, 0, 0]),
    (ops.Pow, AT_ZERO, (0,), [0, 1, 0, 0]),
    (ops.Pow, AT_ZERO, (0, 0), [0, 0, 2, 0]),
    (ops.Pow, AT_ZERO, (0, 0, 0), [0, 0, 0, 6]),
    (ops.Pow, [f64(0, 0), f64(0.5, 1.5)], (0, 0), [-inf, inf]),
    (ops.Pow, [f64(1e-200, 5e-324), f64(0, 1)], (0, 0), [0, 0]),
    (ops.Pow, AT_MINUS_TWO, (0,), [0, 1, -4, 12]),
    (ops.Pow, AT_MINUS_TWO, (0, 0), [0, 0, 2, -12]),
    *(
        (ops.Pow, point, by, [0] * 4)
        for point in (AT_ZERO, AT_MINUS_TWO)
        for by in [(1,), (0, 1), (1, 0), (1, 1)]
    ),
    *(
        (build, END, by, want)
        for build in (ops.BetaInc, mirrored)
        for by, want in AT_THE_END.items()
    ),
    (
        ops.BetaInc,
        [f64(1, 1, 0.5, 0.5), f64(1, 0.5, 1, 0.5), np.zeros(4)],
        (2, 2),
        [0, 0.25, -inf, -inf],
    ),
    (ops.BetaInc, [f64(1, 2, 3, 4), 3, np.zeros(4)], (2, 2, 2), [6, -48, 60, 0]),
    # The density itself underflows.
    (ops.BetaInc, [3, 1, f64(1e-200)], (2, 2), [6e-200]),
    (ops.StopGradient, [f64(1, 2)], (0,), [0, 0]),
    (ops.Abs, [f64(0)], (0,), [0]),
    (ops.RectifiedLinear, [f64(0)], (0,), [0]),
    (ops.Maximum, [f64(1), f64(1)], (0,), [1]),
    (ops.Maximum, [f64(1), f64(1)], (1,), [0]),
    (ops.Minimum, [f64(1), f64(1)], (0,), [1]),
    (ops.ReduceMax, [f64(1, 2, 2)], (0,), [0, 1, 0]),
    (ops.LogSoftMax, [f64(0, -inf)], (0,), [-1, 1]),
    (ops.Sigmoid, [f64(100, -inf)], (0, 0), [-np.exp(-100), 0]),
    (ops.Tanh, [f64(100, -inf)], (0, 0), [-8 * np.exp(-200), 0]),
]


@pytest.mark.parametrize(("build", "point", "by", "want"), EXACT)
def test_at_an_awkward_point(portable, build, point, by, want):
    assert_close(derivative(portable, build, point, by), f64(*want), 1e-12)


@pytest.mark.parametrize(
    "other", [f16, bf16, f32, f64, i32], ids=lambda vector: str(vector().dtype)
)
@pytest.mark.parametrize("own", [f16, bf16, f32, f64], ids=lambda vector: str(vector().dtype))
def test_a_gradient_has_the_dtype_of_its_variable(portable, own, other):
    for build, by, want in [
        (ops.MulOp, (0,), [3, 4]),
        (ops.Mmul, (0,), [3, 4]),
        (ops.Maximum, (0,), [0, 0]),
        (ops.Pow, (0, 0), [6, 48]),
        (lambda x, y: ops.DivOp(y, x), (0,), [-3, -1]),
        (lambda x, y: ops.Cast(x, y.dtype), (0,), [0, 0] if other is i32 else [1, 1]),
    ]:

        def widened(x, y, build=build):
            return ops.Cast(build(x, y).result, "float64")

        got = derivative(portable, widened, [own(1, 2), other(3, 4)], by)
        assert_close(got, own(*want), 0)


@pytest.mark.parametrize(
    ("build", "point", "by", "missing"),
    [
        (ops.Polygamma, [1, 2], (0,), "polygamma has no gradient rule for n"),
        (ops.Gather, [f64(1), 0], (1,), "gather has no gradient rule for indices"),
        (ops.BetaInc, [2, 3, 0.5], (0, 0, 1), "betainc_derivative has no gradient rule for b"),
        (
            product,
            [f64(1, 2)],
            (0, 0, 0),
            "unsorted_segment_prod_hvp has no gradient rule for data",
        ),
    ],
)
def test_a_missing_rule_is_an_error_that_names_the_op(portable, build, point, by, missing):
    with pytest.raises(InvalidArgumentError, match=missing):
        derivative(portable, build, point, by)
