"""Log gamma, its derivatives and the zeta function. Mends SciPy's and CuPy's where they fail."""

import math

from opwire_kernels.beta import STIRLING
from opwire_kernels.checks import all_finite, any_true
from opwire_kernels.portable import hurwitz
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("special_function", elementwise=True, scratch=24, cost=32)
def special_function(xp: Namespace, *arrays: Array, function: str) -> Array:
    return getattr(xp.special, function)(*[x.astype(xp.float64, copy=False) for x in arrays])


@kernel("lgamma", elementwise=True, scratch=32, cost=4)
def lgamma(xp: Namespace, x: Array) -> Array:
    value = xp.special.gammaln(x)
    if all_finite(xp, value):
        return value
    # Near 0 the libraries take the logarithm of 1 / x, which may overflow.
    value = xp.where(xp.abs(x) < 1e-30, -xp.log(xp.abs(x)), value)
    return xp.where(xp.isinf(x), math.inf, value)


@kernel("digamma", elementwise=True, scratch=56, cost=8)
def digamma(xp: Namespace, x: Array) -> Array:
    x = x.astype(xp.float64, copy=False)
    if not any_true(is_negative := x <= 0):
        return xp.special.digamma(x)
    # The libraries use the reflection formula too, but lose digits just to the right of a pole.
    offset = x - xp.rint(x)
    pole = xp.where(offset == 0, math.inf, -math.pi / xp.tan(math.pi * offset))
    return xp.special.digamma(xp.where(is_negative, 1 - x, x)) + xp.where(is_negative, pole, 0.0)


@kernel("polygamma", elementwise=True, scratch=240, cost=64)
def polygamma(xp: Namespace, n: Array, x: Array) -> Array:
    n, x = n.astype(xp.float64, copy=False), x.astype(xp.float64, copy=False)
    s = xp.where((n > 0) & (n == xp.floor(n)), n + 1, math.nan)
    sign = xp.where(xp.isnan(s), math.nan, 2 * (n % 2) - 1)
    value = sign * hurwitz.of_whole_order(xp, s, x, sign, times_gamma=True)
    return xp.where(n == 0, digamma(xp, x), value) if (n == 0).any() else value


@kernel("zeta", elementwise=True, scratch=280, cost=32)
def zeta(xp: Namespace, x: Array, q: Array) -> Array:
    # From a negative q the libraries step up to 0 one term at a time, which can take hours.
    is_negative = q < 0
    value = xp.special.zeta(x, xp.where(is_negative | xp.isnan(x), math.nan, q))
    # For a huge x they multiply terms that have underflowed by factors that have overflowed.
    value = xp.where(xp.isnan(value) & (x > 1) & (q > 1), 0, value)
    if not is_negative.any():
        return value
    s = xp.where((x > 1) & (x == xp.floor(x)), x.astype(xp.float64), math.nan)
    continued = hurwitz.of_whole_order(
        xp, s, q.astype(xp.float64), 1 - 2 * (s % 2), times_gamma=False
    )
    return xp.where(is_negative, xp.where(x == 1, math.inf, continued), value)


@kernel("zeta_derivative", elementwise=True, scratch=120, cost=64)
def zeta_derivative(xp: Namespace, x: Array, q: Array) -> Array:
    """The Euler-Maclaurin formula, differentiated term by term."""
    x = xp.where(x < 1, math.nan, x.astype(xp.float64, copy=False))
    q = xp.where(q < 0, math.nan, q.astype(xp.float64, copy=False))

    def weighted(power: Array, weight: Array) -> Array:
        return xp.where(power == 0, 0.0, power * weight)

    far = q + hurwitz.TERMS_SUMMED
    log = xp.log(far)
    weight = (log + 1 / (x - 1)) / (x - 1) + 0.5 * log / far
    rising, harmonic = x / far / far, 1 / x
    for k, coefficient in enumerate(STIRLING):
        weight = weight + coefficient / math.factorial(2 * k) * rising * (log - harmonic)
        odd, even = x + (2 * k + 1), x + (2 * k + 2)
        rising, harmonic = rising * (odd / far) * (even / far), harmonic + 1 / odd + 1 / even
    total = weighted(far ** (1 - x), weight)
    for k in reversed(range(hurwitz.TERMS_SUMMED)):
        total = total + weighted((q + k) ** -x, xp.log(q + k))
    return xp.where((x == 1) & (q >= 0), -math.inf, -total)
