"""xp.special against scipy.special, far into the tails."""

import inspect
import math

import mpmath
import numpy as np
import pytest
from scipy import special

import opwire.array as xp

inf, nan = math.inf, math.nan
SIZES = [
    0,
    1e-200,
    1e-17,
    1e-3,
    0.04,
    0.3,
    0.5,
    0.5 + 1e-9,
    1 - 1e-12,
    1,
    2.5,
    7,
    30,
    712,
    1e6,
    inf,
]
LINE = np.array([*SIZES, *[-size for size in SIZES], nan])
ALONG_AXES = ["logsumexp", "softmax", "log_softmax"]


SCIPY_IS_OFF = {
    # It takes a tiny power for 0.
    **dict.fromkeys(["boxcox", "boxcox1p", "inv_boxcox1p"], lambda x, power: abs(power) == 1e-200),
    **dict.fromkeys(["digamma", "psi"], lambda x: x == 1e-12 - 1),
    **dict.fromkeys(["fdtr", "fdtrc"], lambda m, n, x: (m + n > 1e6) | (x == 1e-17)),
    "betainc": lambda a, b, x: (a == 0.5) & (b == 0.5),
    **dict.fromkeys(["pdtr", "pdtrc"], lambda k, mean: np.isnan(k)),
    "exprel": lambda x: x == 712,
    "gammaln": lambda x: x == -inf,
    "kl_div": lambda x, y: abs(x - y) < 1e-8,
    "sinc": lambda x: (abs(x) > 0.5) & (abs(x - x.round()) < 1e-8),
}


@pytest.mark.parametrize("name", sorted({*xp.special.__all__} - {*ALONG_AXES}))
def test_agrees_with_scipy(client, name):
    function = getattr(xp.special, name)
    count = len(inspect.signature(function).parameters)
    line = LINE if count < 3 else np.array([*SIZES, -1, nan])
    grids = [grid.ravel() for grid in np.meshgrid(*[line] * count)]
    with np.errstate(all="ignore"):
        if name in SCIPY_IS_OFF:
            grids = [grid[~SCIPY_IS_OFF[name](*grids)] for grid in grids]
        want = getattr(special, name)(*grids)
    got = function(*[xp.asarray(grid, device=client) for grid in grids])
    np.testing.assert_allclose(np.asarray(got), want, 1e-11, 1e-300)


@mpmath.workdps(40)
def test_is_right_where_scipy_is_off(client):
    near = mpmath.mpf(1 - 1e-12)
    rest = mpmath.mpf(30) / 500_030
    f_tail = (1 - rest) ** 500_000 * sum(
        mpmath.binomial(499_999 + k, k) * rest**k for k in range(15)
    )
    with xp.default_device(client):
        for got, want in [
            (xp.special.digamma(1e-12 - 1), mpmath.digamma(-near)),
            (xp.special.exprel(712), mpmath.expm1(712) / 712),
            (xp.special.sinc(1 - 1e-12), mpmath.sincpi(near)),
            (xp.special.betainc(0.5, 0.5, 1 - 1e-12), mpmath.asin(near**0.5) * 2 / mpmath.pi),
            (xp.special.fdtrc(1, 1, 1e-17), 1 - math.atan(1e-17**0.5) * 2 / math.pi),
            (xp.special.fdtr(1e6, 30, 0.5), f_tail),
            (xp.special.fdtrc(30, 1e6, 2), f_tail),
            (xp.special.boxcox(0, 1e-200), -1e200),
            (xp.special.inv_boxcox1p(0.5, 1e-200), math.expm1(0.5)),
        ]:
            assert float(got) == pytest.approx(float(want), rel=1e-13, abs=0)


def test_float32_stays_float32(client):
    x = np.float32([-13, -0.5, 0, 3])
    for name, *first in ["ndtr"], ["erfcx"], ["stdtr", 5], ["huber", 1]:
        got = getattr(xp.special, name)(*first, xp.asarray(x, device=client))
        with np.errstate(over="ignore"):
            want = getattr(special, name)(*first, x.astype(float)).astype("float32")
        np.testing.assert_allclose(np.asarray(got), want, 2.0**-23, strict=True)


@pytest.mark.parametrize("name", ALONG_AXES)
def test_along_axes(client, name):
    x = np.random.default_rng(0).normal(700, 9, (2, 3, 4))
    for axis in None, 1, (2, 0), ():
        got = getattr(xp.special, name)(xp.asarray(x, device=client), axis)
        want = getattr(special, name)(x, axis)
        np.testing.assert_allclose(np.asarray(got), want, 1e-12, 1e-13, strict=True)
