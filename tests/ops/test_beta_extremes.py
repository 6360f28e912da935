"""betainc and its derivatives at large and lopsided parameters, against quadrature in mpmath."""

import itertools
from functools import cache

import mpmath
import numpy as np
import pytest

from opwire import ops
from tests.ops.test_beta_derivatives import FIRST, SECOND, derivative

mp = mpmath.mp.clone()

# a, b, and about how many standard deviations x lies right of the mean.
PLACES = [
    (1e5, 1e5, 0.1),
    (100_001, 100_001, -36),
    (100_001, 1e9, -33),
    (3e9, 100_001, 30),
    (7e10, 2.1e10, 0),
    (1.3e17, 3.7e13, -2),
    (1.1e25, 4.3e26, 5),
    (3e20, 1e60, -1),
    (2e6, 1e140, 0.5),
    (300, 1e120, -3),
    (1e15, 50, 1),
]


def x_at(a, b, deviations):
    p, q = a / (a + b), b / (a + b)
    return p * np.exp(deviations * q / np.sqrt(a * q))


POINTS = np.array([(a, b, x_at(a, b, deviations)) for a, b, deviations in PLACES])


@cache
def exact(*point):
    """The value, the density, and by its orders each derivative.

    Each is an integral over ln(t / (1 - t)), from x away from the mean.
    """
    mp.dps = 30 + int(np.log10(max(point)))
    a, b, x = map(mp.mpf, point)
    log_beta, gap = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b), a - (a + b) * x
    step = (-1 if gap > 0 else 1) / (abs(gap) + mp.sqrt((a + b) * x * (1 - x)))
    shift_a, shift_b = (mp.psi(0, a + b) - mp.psi(0, own) for own in (a, b))
    bend, bend_a, bend_b = (mp.psi(1, z) for z in (a + b, a, b))
    sums = np.zeros(6, object)
    for start, stop in itertools.pairwise([0, 2, 5, 10, 20, 45]):
        for node, weight in zip(*np.polynomial.legendre.leggauss(16), strict=True):
            odds = x / (1 - x) * mp.exp(step * (start + (stop - start) * (node + 1) / 2))
            log_t, log_rest = -mp.log1p(1 / odds), -mp.log1p(odds)
            in_a, in_b = log_t + shift_a, log_rest + shift_b
            second = in_a**2 + bend - bend_a, in_a * in_b + bend, in_b**2 + bend - bend_b
            mass = mp.exp(a * log_t + b * log_rest - log_beta) * weight * (stop - start) / 2
            sums -= np.array([1, in_a, in_b, *second]) * mass * step
    density = mp.exp((a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta)
    return [float(v) for v in (sums[0] + (step > 0), density, *sums[1:])]


def test_large_parameters(engine):
    a, b, x = POINTS.T
    work = [ops.BetaInc(a, b, x), ops.BetaDensity(a, b, x)]
    work += [derivative(a, b, x, orders) for orders in FIRST + SECOND]
    want = [exact(*point) for point in POINTS]
    np.testing.assert_allclose(np.transpose([*map(engine.execute, work)]), want, 1e-10, 1e-305)


@cache
def anywhere():
    """a and b from end to end of float64's range, with x at the mean, and in both tails."""
    sizes = [5e-324, 1e-200, 1e-30, 1e-4, 0.05, 1, 700, 1e5, 2e5, 1e18, 1e99, 1e200, 1.7e308]
    a, b = (v.ravel() for v in np.meshgrid(sizes, sizes))
    mean = (a / 2 + 0.5) / (a / 2 + b / 2 + 1)
    return np.broadcast_arrays(a, b, [mean, mean * 0.999, 1e-300 + 0 * a, 1 - 1e-16 + 0 * a])


def test_backends_agree_on_a_probability_for_any_parameters(engine, portable):
    got = engine.execute(ops.BetaInc(*anywhere()))
    assert ((got >= 0) & (got <= 1)).all()
    np.testing.assert_allclose(got, portable.execute(ops.BetaInc(*anywhere())), 1e-10, 1e-305)


@pytest.mark.parametrize("orders", FIRST + SECOND, ids=str)
def test_no_parameters_give_a_derivative_of_nan(portable, orders):
    assert not np.isnan(portable.execute(derivative(*anywhere(), orders))).any()
