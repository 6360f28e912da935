"""The incomplete gamma functions, their density, and their derivative in a at a fixed cost."""

import math
from functools import cache

import numpy as np

from opwire_kernels.beta import SHIFT, STIRLING
from opwire_kernels.portable.piecewise import flat_float64, polynomial
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

LIBRARY_UP_TO = 1e5
"""For a larger a, SciPy and CuPy cut their series short, and the tails come out wrong."""
SERIES_BELOW = 3
SERIES_TERMS = 28
"""3^28 / 28! is under float64's precision."""
DEPTH = 38
"""The integral stops where its exponent has fallen by this much."""
_NODES = 30
NEWTON_STEPS = 2
TINY = 2e-3
"""Below this, e^v - 1 - v is taken from its series."""


@kernel("igamma", elementwise=True, scratch=176, cost=400)
def igamma(xp: Namespace, a: Array, x: Array, *, upper: bool) -> Array:
    library = xp.special.gammaincc if upper else xp.special.gammainc
    result = xp.minimum(library(a, x), 1)  # For a tiny a, the libraries round to just over 1.
    if not (a > LIBRARY_UP_TO).any():
        return result
    shape, (result, a, x) = flat_float64(xp, result, a, x)
    is_large = (a > LIBRARY_UP_TO) & _in_domain(xp, a, x)
    result = xp.where(is_large, (x < a) == upper, result)
    places = xp.flatnonzero(is_large & (x > a / 2) & (x / 2 < a))
    a, x = a[places], x[places]
    tail = xp.abs(_density(xp, a, x) * _tail_integral(xp, a, x, x, 0))
    result[places] = xp.where((x >= a) == upper, tail, 1 - tail)
    return result.reshape(shape)


@kernel("gamma_density", elementwise=True, scratch=112, cost=32)
def gamma_density(xp: Namespace, a: Array, x: Array) -> Array:
    shape, (a, x) = flat_float64(xp, a, x)
    density = xp.where(xp.isinf(a) | xp.isinf(x), 0.0, _density(xp, a, x))
    return xp.where(_in_domain(xp, a, x), density, math.nan).reshape(shape)


@kernel("igamma_derivative", elementwise=True, scratch=176, cost=400)
def igamma_derivative(xp: Namespace, a: Array, x: Array) -> Array:
    shape, (a, x) = flat_float64(xp, a, x)
    result = xp.where(_in_domain(xp, a, x), 0.0, math.nan)
    inside = (result == 0) & (x > 0) & xp.isfinite(a) & xp.isfinite(x)
    is_small = x < SERIES_BELOW
    for method, where in (_derivative_by_series, is_small), (_derivative_by_tail, ~is_small):
        if (places := xp.flatnonzero(inside & where)).size:
            part = a[places], x[places]
            prefactor = _prefactor(xp, *part)
            result[places] = xp.where(prefactor == 0, 0.0, prefactor * method(xp, *part))
    return result.reshape(shape)


def _in_domain(xp: Namespace, a: Array, x: Array) -> Array:
    low = xp.minimum(a, x)
    return (low >= 0) & xp.isfinite(low) & (xp.maximum(a, x) > 0)


def _density(xp: Namespace, a: Array, x: Array) -> Array:
    exponent = xp.special.xlogy(a - 1, x) - x - xp.special.gammaln(a)
    if (is_large := a >= SHIFT).any():
        # Stirling's large terms are cancelled algebraically, since floats would lose digits.
        v = _log_ratio(xp, x, a)
        fall = xp.where(xp.abs(v) < TINY, a * _tiny_excess(v) + v, (x - a) - (a - 1) * v)
        rest = polynomial(1 / a / a, STIRLING) / a + (xp.log(a) + math.log(2 * math.pi)) / 2
        exponent = xp.where(is_large, -fall - rest, exponent)
    return xp.exp(exponent)


def _prefactor(xp: Namespace, a: Array, x: Array) -> Array:
    """x^a e^-x / Gamma(a + 1). For a large a, rounding a + 1 would move the peak."""
    is_small = a < SHIFT
    return _density(xp, a + is_small, x) * xp.where(is_small, 1.0, x / a)


def _derivative_by_series(xp: Namespace, a: Array, x: Array) -> Array:
    """dP/da over the prefactor, term by term from P = sum of x^(a+k) e^-x / Gamma(a + k + 1)."""
    slope = _log_slope(xp, a + 1, x)
    term, total = xp.ones_like(x), slope.copy()
    for k in range(1, SERIES_TERMS):
        step = 1 / (a + k)
        term *= x * step
        slope -= step
        total += term * slope
    return total


def _derivative_by_tail(xp: Namespace, a: Array, x: Array) -> Array:
    """dP/da over the prefactor, from the integral of the density times ln t - digamma(a)."""
    is_small = a < SHIFT  # There digamma(a) is digamma(a + 1) - 1 / a, which has a pole.
    return -_tail_integral(xp, a, x, is_small + a * _log_slope(xp, a + is_small, x), a)


def _tail_integral(xp: Namespace, a: Array, x: Array, constant: Array, slope: Array) -> Array:
    """The integral of (constant + slope v) (t / x)^a e^(x - t) over v, where t = x e^v.

    It uses Gauss-Legendre quadrature from v = 0 away from the peak, so that nothing cancels.
    """
    gap = x - a
    # The first guess at the end is exact if e^v - 1 - v is taken for v^2 / 2.
    root = xp.hypot(gap, math.sqrt(2 * DEPTH) * xp.sqrt(x))
    end = xp.copysign(2 * DEPTH / (xp.abs(gap) + root), gap)
    for _ in range(NEWTON_STEPS):
        end -= (gap * end + x * _excess(xp, end) - DEPTH) / (gap + x * xp.expm1(end))

    total = xp.zeros_like(x)
    for node, weight in legendre_rule():
        v = node * end
        total += weight * (constant + slope * v) * xp.exp(-gap * v - x * _excess(xp, v))
    return end * total


@cache
def legendre_rule() -> list[tuple[float, float]]:
    """The Gauss-Legendre nodes and weights for the interval from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return [(float(n + 1) / 2, float(w) / 2) for n, w in zip(nodes, weights, strict=True)]


def _log_slope(xp: Namespace, a: Array, x: Array) -> Array:
    """ln x - digamma(a), which keeps its digits where x is close to a large a."""
    coefficients = tuple((2 * k + 1) * c for k, c in enumerate(STIRLING))
    far = _log_ratio(xp, x, a) + (0.5 + polynomial(1 / a / a, coefficients) / a) / a
    return xp.where(a >= SHIFT, far, xp.log(x) - xp.special.digamma(a))


def _log_ratio(xp: Namespace, x: Array, a: Array) -> Array:
    return xp.where(x > a / 2, xp.log1p((x - a) / a), xp.log(x) - xp.log(a))


def _excess(xp: Namespace, v: Array) -> Array:
    """e^v - 1 - v."""
    excess = xp.expm1(v) - v
    is_tiny = xp.abs(v) < TINY
    return xp.where(is_tiny, _tiny_excess(v), excess) if is_tiny.any() else excess


def _tiny_excess(v: Array) -> Array:
    return v * v * polynomial(v, (1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720))
