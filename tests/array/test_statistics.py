"""Reductions and statistics against NumPy's."""

import warnings
from functools import partial

import numpy as np
import pytest

import opwire.array as xp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2, 3, 4))
HOLES = np.where(RNG.random(X.shape) < 0.3, np.nan, X)
HOLES[0, 1] = np.nan
SAMPLES = {
    "float64": X,
    "float32 with NaN": HOLES.astype("float32"),
    "uint8": RNG.integers(0, 256, X.shape, "uint8"),
    "bool": X > 0,
    "complex": X + 1j * X[::-1],
    "empty": np.zeros((2, 0, 3)),
}
SUMS = ["sum", "prod", "mean", "var", "std", "all", "any", "count_nonzero"]
SUMS += ["nansum", "nanprod", "nanmean", "nanvar", "nanstd"]
ORDERED, MEDIANS = ["max", "min", "nanmax", "nanmin"], ["median", "nanmedian"]
ALONG_ONE = ["cumsum", "cumprod", "nancumsum", "nancumprod"]
METHODS = ["linear", "lower", "higher", "nearest", "midpoint", "closest_observation", "hazen"]
METHODS += ["inverted_cdf", "averaged_inverted_cdf", "interpolated_inverted_cdf", "weibull"]
METHODS += ["median_unbiased", "normal_unbiased"]


def check(client, formulas, **arrays):
    """Each formula takes a namespace and the arrays. All are built before any is read."""
    own, results = {name: xp.asarray(x, device=client) for name, x in arrays.items()}, []
    for label, formula in formulas.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                want = np.asarray(formula(np, **arrays))
        except ValueError:
            with pytest.raises(ValueError):  # noqa: PT011
                np.asarray(formula(xp, **own))
        else:
            results.append((label, xp.asarray(formula(xp, **own)), want))
    for label, got, want in results:
        rtol = 8 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        np.testing.assert_allclose(np.asarray(got), want, rtol, rtol, err_msg=label, strict=True)


def call(name, args, named, namespace, x):
    return getattr(namespace, name)(x, *args, **named)


def calls(names, *args, **named):
    return {f"{name} {args} {named}": partial(call, name, args, named) for name in names}


@pytest.mark.parametrize("sample", SAMPLES)
def test_reductions(client, sample):
    x, formulas = SAMPLES[sample], {}
    # NumPy's medians fail on some empty arrays.
    names = SUMS + ORDERED * (sample != "complex") + MEDIANS * (sample not in ("complex", "empty"))
    for axis, keepdims in (None, False), (-2, False), ((2, 0), True):
        formulas |= calls(names, axis, keepdims=keepdims)
    formulas |= calls(["sum", "std", "all"], ()) | calls(ALONG_ONE) | calls(ALONG_ONE, 1)
    formulas |= calls(["var", "nanstd"], 0, ddof=1) | calls(["std", "nanvar"], 2, correction=1.5)
    formulas |= calls(["cumulative_sum", "cumulative_prod"], axis=1, include_initial=True)
    formulas |= calls(["cumulative_sum"]) | calls(["diff"], 2, 1) | calls(["diff"], prepend=True)
    if sample != "complex":
        places = ["argmax", "argmin", "nanargmax", "nanargmin"]
        formulas |= calls(places) | calls(places, 1, keepdims=True) | calls(places, 2)
    check(client, formulas, x=x)


@pytest.mark.parametrize("method", METHODS)
def test_quantiles(client, method):
    q = [[0, 0.1, 0.25, 0.375], [0.5, 0.625, 0.9, 1]]
    formulas = calls(["quantile", "nanquantile"], q, -1, method=method)
    formulas |= calls(["percentile", "nanpercentile"], 30, (0, 2), method=method, keepdims=True)
    check(client, formulas, x=HOLES)


FORMULAS = """
    xp.sum(n, dtype=xp.int8); xp.mean(n, 0, xp.float32); xp.sum(n[0, 0]); xp.cumsum(n[0, 0])
    xp.ptp(n, 1); xp.sum(n, 2); xp.sum(n, (0, -2)); xp.var(m, ddof=1, correction=1)
    xp.diff(n, 9); xp.diff(n, -1); xp.diff(n, axis=0, append=m); xp.diff(n[0, 0])
    xp.quantile(n, [0.2, 0.7], method="lower"); xp.quantile(n, 2); xp.quantile(n, [0.5, 2])
    xp.median(m * xp.inf, 0); xp.median(abs(m) * xp.inf); xp.nanvar(m + 1e3, ddof=12)
    xp.average(n); xp.average(n, 1, w, returned=True); xp.average(n, weights=abs(m), keepdims=True)
    xp.average(m, (1, 0), abs(m).T); xp.average(m, 0, w)
    xp.trapezoid(m, w); xp.trapezoid(m, dx=0.5, axis=0); xp.trapezoid(w, m); xp.gradient(w[:2])
    xp.gradient(m, 0.5); xp.gradient(n, [0, 1, 3], 2)[0]; xp.gradient(m[:1]); xp.gradient(w, m)
    xp.cov(m); xp.cov(w); xp.cov(m, n, rowvar=False, bias=True); xp.cov(m + 1j * n, ddof=2)
    xp.cov(m, fweights=[1, 2, 0, 3]); xp.cov(m, fweights=[1, 2, 0, 3], aweights=w)
    xp.cov(m, aweights=-w); xp.cov(m, dtype=xp.float32); xp.cov(m[:, :1])
    xp.corrcoef(m, n); xp.corrcoef(w, w * 3); xp.corrcoef(w); xp.corrcoef(m + 1j * n, rowvar=False)
"""


def test_other_arguments(client):
    texts = [text.strip() for line in FORMULAS.strip().splitlines() for text in line.split(";")]
    formulas = {text: eval(f"lambda xp, m, n, w: {text}") for text in texts}
    check(client, formulas, m=X[0], n=SAMPLES["uint8"][0], w=abs(X[1, 0]))


def test_a_variance_with_no_degrees_of_freedom_is_nan(client):
    x = xp.asarray([1.0, 2.0], device=client)
    assert np.isnan([float(xp.var(x, correction=2)), float(xp.std(x[:1], ddof=1))]).all()


def test_sums_of_half_floats_do_not_overflow_on_the_way(client):
    x = xp.full(4, 60_000, dtype=xp.float16, device=client)
    means = [xp.mean(x), xp.nanmean(x), xp.median(x), xp.average(x, weights=x)]
    assert [(float(mean), mean.dtype) for mean in means] == [(60_000, xp.float16)] * 4
