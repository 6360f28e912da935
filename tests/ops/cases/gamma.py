from math import e, exp

import mpmath
import numpy as np

from opwire.ops import GammaDensity, Igamma, Igammac, IgammaDerivative
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i32, inf, nan, positive

# Both sides of each change of method, and far into both tails.
A = f64(1e-10, 1e-10, 0.5, 0.5, 3, 3.1, 7, 8, 40, 40, 1000, 1000)
X = f64(1e-20, 5, 2.99, 600, 3, 3, 1e-30, 8, 3, 41, 999.9, 1500)
VAST_A, FAR_X = 1e8, f64(1e8 - 6e4, 1e8, 1e8 + 6e4)
EDGES = f64(-1, 1, 0, nan, 1, inf, 2, 2, inf), f64(1, -1, 0, 1, nan, inf, 0, inf, 1)
UNDEFINED = [nan] * 6


def density(a, x):
    return mpmath.exp((a - 1) * mpmath.log(x) - x - mpmath.loggamma(a))


def lower(a, x):
    return mpmath.gammainc(a, 0, x, regularized=True)


def upper(a, x):
    return mpmath.gammainc(a, x, inf, regularized=True)


def slope(a, x):
    tail, sign = (lower, 1) if x < a else (upper, -1)
    return sign * (tail(a + 1e-20 * a, x) - tail(a - 1e-20 * a, x)) / (2e-20 * a)


def integrated(a, x):
    """mpmath's own series gives up on so large an a."""
    return mpmath.quad(lambda t: density(a, t), mpmath.linspace(a - 12 * a**0.5, x, 4))


@mpmath.workdps(45)
def exact(function, a=A, x=X):
    return np.array([float(function(*map(mpmath.mpf, point))) for point in np.broadcast(a, x)])


SHARP = exact(integrated, VAST_A, FAR_X)

CASES = [
    Case(Igamma(A, X), want=[exact(lower)], rtol=1e-12),
    Case(
        Igamma(i32([1], [2]), f16(0, 1)), want=[[[0, 1 - 1 / e], [0, 1 - 2 / e]]], dtype="float16"
    ),
    Case(Igamma(*EDGES), want=[[*UNDEFINED, 0, 1, 0]]),
    Case(Igamma(VAST_A, FAR_X), want=[SHARP], rtol=1e-10),
    Case(Igamma(np.float32(1e30), f32(1, 1e30, 1.5e30, nan)), want=[[0, 0.5, 1, nan]]),
    Case(
        Igamma(f64(1e307, 1e307, 1e-123), f64(1e100, 1e308, 1e-323)), want=[[0, 1, 1]], rtol=1e-13
    ),
    Case(Igamma(1, VAST), want=[VAST]),
    Case(Igammac(A, X), want=[exact(upper)], rtol=1e-12),
    Case(Igammac(1e307, f64(1e100, 1e308)), want=[[1, 0]]),
    Case(Igammac(1, 700), want=[exp(-700)], rtol=1e-13),
    Case(Igammac(*EDGES), want=[[*UNDEFINED, 1, 0, 1]]),
    Case(Igammac(VAST_A, FAR_X), want=[1 - SHARP], rtol=1e-10, atol=1e-15),
    Case(IgammaDerivative(A, X), want=[exact(slope)], rtol=1e-12),
    Case(IgammaDerivative(*EDGES), want=[[*UNDEFINED, 0, 0, 0]]),
    Case(IgammaDerivative(0, 4), want=[float(-mpmath.e1(4))], rtol=1e-13),
    # So wide a distribution is normal, and moves with a.
    *(
        Case(IgammaDerivative(a, a), want=[-((2 * a * np.pi) ** -0.5)], rtol=1e-13)
        for a in (1e16, 1e100)
    ),
    Case(IgammaDerivative(1, VAST), want=[VAST]),
    Case(GammaDensity(A, X), want=[exact(density)], rtol=1e-12),
    Case(GammaDensity(VAST_A, FAR_X), want=[exact(density, VAST_A, FAR_X)], rtol=1e-12),
    Case(GammaDensity(*EDGES), want=[[*UNDEFINED, 0, 0, 0]]),
    Case(GammaDensity(f32(0.5, 1, 20), 0), want=[[inf, 1, 0]]),
]

POINT = 6 * positive(2, 1), 6 * positive(4)

GRADIENTS = [
    *(Sample(op(*POINT), order=1) for op in (Igamma, Igammac)),
    *(Sample(op(*POINT), fixed=("a",)) for op in (Igamma, IgammaDerivative)),
    GammaDensity(*POINT),
]
