"""Gradients of the elementwise, statistical and special functions, against differences."""

import inspect

import numpy as np
import pytest

from opwire import Graph, InvalidArgumentError
from opwire.functions import (
    covariance,
    elementwise,
    missing,
    numpy_elementwise,
    quantiles,
    special,
    statistics,
)

STEP = 1e-6
RNG = np.random.default_rng(0)
NAMES = {
    name: getattr(family, name)
    for family in (
        covariance,
        elementwise,
        missing,
        numpy_elementwise,
        quantiles,
        statistics,
        special,
    )
    for name in family.__all__
}
NO_GRADIENT = ["binom", "i0e", "i1", "i1e", "j1", "k0e", "k1", "k1e", "y1"]
IN_LAST_ONLY = ["pdtr", "pdtrc", "stdtr"]


def check(client, function, *points):
    """Each output's slope along a random direction, from a gradient and from a difference."""
    graph = Graph()
    inputs = [graph.placeholder(f"x{k}", np.shape(x), "float64") for k, x in enumerate(points)]
    y = graph.lift(function(*[x.ir for x in inputs]))
    loss = (y * RNG.uniform(1, 2, y.shape)).sum()
    directions = [RNG.uniform(1, 2, np.shape(x)) for x in points]
    targets = [loss, *graph.gradients(loss, inputs)]

    def run(step):
        moved = [x + step * d for x, d in zip(points, directions, strict=True)]
        return client.run(targets, dict(zip(inputs, map(np.asarray, moved), strict=True)))

    slope = sum(np.sum(g * d) for g, d in zip(run(0)[1:], directions, strict=True))
    assert slope == pytest.approx((run(STEP)[0] - run(-STEP)[0]) / (2 * STEP), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", sorted({*special.__all__} - {*NO_GRADIENT}))
def test_a_special_function(portable, name):
    function = NAMES[name]
    count = sum(p.default is p.empty for p in inspect.signature(function).parameters.values())
    points = [RNG.uniform(0.05, 0.95, 6) for _ in range(count)]
    if name in IN_LAST_ONLY:
        check(portable, lambda x: function(3, x), points[-1])
    else:
        check(portable, function, *points)


@pytest.mark.parametrize(
    ("formula", "point"),
    [
        # Where a formula changes its branch.
        ("sinc(x)", [0, 0.03, 1, -2.5]),
        ("exprel(x)", [0, 0.04, -30]),
        ("boxcox(2.5, x) + inv_boxcox(0.5, x) + boxcox(1 + x, 0.5)", [0, 0.04]),
        ("logit(x) + rel_entr(x, 0.5) + kl_div(0.5, x) + xlogy(0, x)", [0.1, 0.25, 0.5]),
        ("xlogy(x, 3) + logaddexp(x, 0) + stdtr(4, x) + huber(1, x)", [0, 1]),
        ("log_ndtr(x)", [-40, 0, 6]),
        ("erfcx(x) * x * x", [11, 13, 1e3]),
        ("remainder(x, 0.7) + fmod(3, x) + modf(x)[0] + floor_divide(x, 2)", [-1.3, 0.4]),
        ("clip(x, 0, 1) + fmax(x, nan) + nan_to_num(x) + round(x, 1)", [-1, 0.52, 2]),
        (
            "var(x, 0, ddof=0.5) + std(x, ddof=1) + prod(x, 0) + ptp(x)",
            X := RNG.normal(size=(4, 3)),
        ),
        ("diff(cumulative_prod(x, 0, include_initial=True), 2, append=1)", X),
        ("median(x, 0) + quantile(x, 0.3) + quantile(x, sigmoid(x[0]), method='hazen')", X),
        ("cov(x, aweights=exp(x[0])) + corrcoef(x) + average(x, weights=exp(x))", X),
        (
            "nanmean(x, 0) + nanstd(x, 0) + nanmax(x) + nanmedian(x, 0) + nanprod(x, 0)",
            np.where(X > 1, np.nan, X),
        ),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_formula(portable, formula, point):
    function = eval(f"lambda x: {formula}", NAMES | {"nan": np.nan, "sigmoid": special.expit})
    check(portable, function, np.array(point, float))


@pytest.mark.parametrize("name", [*NO_GRADIENT, *IN_LAST_ONLY[2:]])
def test_a_missing_gradient_is_refused(portable, name):
    count = len(inspect.signature(NAMES[name]).parameters)
    with pytest.raises(InvalidArgumentError, match="has no gradient rule"):
        check(portable, NAMES[name], *[0.5] * count)
