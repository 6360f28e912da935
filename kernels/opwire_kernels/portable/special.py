import math

from opwire_kernels.beta import STIRLING
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_HIGHEST_ORDER = 170
"""The last whose factorial float64 holds."""
_TERMS_SUMMED = 12


@kernel("erf", elementwise=True, cost=4)
def erf(xp: Namespace, x: Array) -> Array:
    return xp.special.erf(x)


@kernel("erfc", elementwise=True, cost=4)
def erfc(xp: Namespace, x: Array) -> Array:
    return xp.special.erfc(x)


@kernel("lgamma", elementwise=True, scratch=16, cost=4)
def lgamma(xp: Namespace, x: Array) -> Array:
    return xp.where(xp.isinf(x), math.inf, xp.special.gammaln(x))


@kernel("digamma", elementwise=True, scratch=56, cost=8)
def digamma(xp: Namespace, x: Array) -> Array:
    x = x.astype(xp.float64, copy=False)
    if not (is_negative := x <= 0).any():
        return xp.special.digamma(x)
    # The libraries reflect too, but lose digits just to the right of a pole.
    offset = x - xp.rint(x)
    pole = xp.where(offset == 0, math.inf, -math.pi / xp.tan(math.pi * offset))
    return xp.special.digamma(xp.where(is_negative, 1 - x, x)) + xp.where(is_negative, pole, 0.0)


@kernel("polygamma", elementwise=True, scratch=160, cost=64)
def polygamma(xp: Namespace, n: Array, x: Array) -> Array:
    n, x = n.astype(xp.float64, copy=False), x.astype(xp.float64, copy=False)
    s = xp.where((n > 0) & (n <= _HIGHEST_ORDER) & (n == xp.floor(n)), n + 1, math.nan)
    sign = 1 - 2 * (s % 2)
    # The terms from a negative x up to 0 may be many, so they are summed on paper.
    is_negative, past_pole = x < 0, x - xp.floor(x)
    series = _series(xp, s, xp.where(is_negative, past_pole, x))
    if is_negative.any():
        to_pole = xp.where(past_pole == 0, 1.0, xp.ceil(x) - x)
        # In this order, since the first two terms can cancel exactly.
        whole = series + sign * _series(xp, s, to_pole) - sign * _series(xp, s, 1 + xp.abs(x))
        series = xp.where(is_negative, whole, series)
    return xp.where(n == 0, digamma(xp, x), sign * series)


def _series(xp: Namespace, s: Array, q: Array) -> Array:
    """Gamma(s) times the sum of (q + k)^-s over all k, by Euler and Maclaurin's formula.

    That sum is the libraries' zeta, which underflows long before the product does.
    """
    q = xp.abs(q)  # Or -0 would be taken for the other side of the pole.
    far = q + _TERMS_SUMMED
    tail, rising = far / (s - 1) + 0.5, s / far
    for k, coefficient in enumerate(STIRLING):
        tail = tail + coefficient / math.factorial(2 * k) * rising
        rising = rising * ((s + (2 * k + 1)) / far) * ((s + (2 * k + 2)) / far)
    relative = tail * (1 + _TERMS_SUMMED / q) ** -s
    for k in range(1, _TERMS_SUMMED):
        relative += (1 + k / q) ** -s
    root = q ** (-s / 2)
    return xp.special.gamma(s) * xp.where(xp.isinf(q), 0.0, root * (1 + relative)) * root


@kernel("zeta", elementwise=True, scratch=40, cost=32)
def zeta(xp: Namespace, x: Array, q: Array) -> Array:
    # From a negative q the libraries step up to 0 one term at a time, which can take hours.
    value = xp.special.zeta(x, xp.where(q < 0, math.nan, q))
    # For a vast x they multiply terms that have underflowed by factors that have overflowed.
    return xp.where(xp.isnan(value) & (x > 1) & (q > 1), 0, value)


@kernel("zeta_derivative", elementwise=True, scratch=120, cost=64)
def zeta_derivative(xp: Namespace, x: Array, q: Array) -> Array:
    """Euler and Maclaurin's formula, differentiated term by term."""
    x = xp.where(x < 1, math.nan, x.astype(xp.float64, copy=False))
    q = xp.where(q < 0, math.nan, q.astype(xp.float64, copy=False))

    def weighted(power: Array, weight: Array) -> Array:
        return xp.where(power == 0, 0.0, power * weight)

    far = q + _TERMS_SUMMED
    log = xp.log(far)
    weight = (log + 1 / (x - 1)) / (x - 1) + 0.5 * log / far
    rising, harmonic = x / far / far, 1 / x
    for k, coefficient in enumerate(STIRLING):
        weight = weight + coefficient / math.factorial(2 * k) * rising * (log - harmonic)
        odd, even = x + (2 * k + 1), x + (2 * k + 2)
        rising, harmonic = rising * (odd / far) * (even / far), harmonic + 1 / odd + 1 / even
    total = weighted(far ** (1 - x), weight)
    for k in reversed(range(_TERMS_SUMMED)):
        total = total + weighted((q + k) ** -x, xp.log(q + k))
    return -total
