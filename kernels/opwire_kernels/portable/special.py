import math

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("lgamma", elementwise=True, cost=4)
def lgamma(xp: Namespace, x: Array) -> Array:
    return xp.special.gammaln(x)


@kernel("digamma", elementwise=True, scratch=32, cost=8)
def digamma(xp: Namespace, x: Array) -> Array:
    is_pole = (x <= 0) & (x == xp.floor(x)) & xp.isfinite(x)
    return xp.where(is_pole, math.inf, xp.special.digamma(x.astype(xp.float64, copy=False)))


@kernel("polygamma", elementwise=True, scratch=128, cost=64)
def polygamma(xp: Namespace, n: Array, x: Array) -> Array:
    n, x = n.astype(xp.float64, copy=False), x.astype(xp.float64, copy=False)
    is_order = (n >= 0) & (n == xp.floor(n))
    s = xp.where(is_order & (n > 0), n + 1, math.nan)
    zeta, sign = xp.special.zeta, 1 - 2 * (s % 2)
    # Hurwitz's zeta would step from a negative x up to 0, so those terms are summed on paper.
    is_negative, part = x < 0, x - xp.floor(x)
    series = zeta(s, xp.where(is_negative, part, x))
    if is_negative.any():
        below = zeta(s, 1 - part) - zeta(s, 1 + xp.abs(x))
        series = xp.where(is_negative, series + sign * below, series)
    return xp.where(n == 0, digamma(xp, x), sign * xp.special.gamma(s) * series)
