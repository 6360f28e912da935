"""Hurwitz's zeta function, the sum of (q + k)^-s over k = 0, 1, 2..., at a fixed cost.

polygamma is Gamma(s) times this sum. SciPy's sum overflows or underflows long before that product.
"""

import math

from opwire_kernels.beta import STIRLING
from opwire_kernels.portable.piecewise import fill, flat_float64
from opwire_kernels.table import Array, Namespace

TERMS_SUMMED = 12
"""How many terms are added one by one. The Euler-Maclaurin formula gives the rest."""

LARGEST_GAMMA = 171
"""The last whole s for which float64 holds Gamma(s)."""
CANCELS_BELOW = 1e-3


def of_whole_order(xp: Namespace, s: Array, q: Array, sign: Array, *, times_gamma: bool) -> Array:
    """The sum for any real q, and at a pole its limit from the right. `sign` is (-1)^s."""

    def power(base: Array, factor: Array) -> Array:
        """factor base^-s, from two square roots so that only the result has to be in range."""
        root, gamma = base ** (-s / 2), xp.special.gamma(s) if times_gamma else 1
        if times_gamma and (is_huge := s > LARGEST_GAMMA).any():
            # ln Gamma(s) / s, though ln Gamma(s) itself may overflow.
            rate = xp.where(s < 1e300, xp.special.gammaln(s) / s, xp.log(s) - 1)
            root = xp.where(is_huge, xp.exp(s / 2 * (rate - xp.log(base))), root)
            gamma = xp.where(is_huge, 1, gamma)
        return xp.where((factor == 0) | (base == math.inf), 0.0, gamma * (root * factor) * root)

    is_negative = q < 0
    start = xp.abs(q) + is_negative  # Without abs, -0 would be taken for the pole's left side.
    from_start = power(start, _relative_sum(xp, s, start))
    if not is_negative.any():
        return from_start

    # From a negative q, the sum is that over every whole k, less the terms before q.
    offset = q - xp.rint(q)
    side = xp.where(offset < 0, sign, 1.0)
    both_ways = power(xp.abs(offset), side * _relative_sum_both_ways(xp, s, xp.abs(offset), sign))
    whole = xp.where(xp.isinf(both_ways), both_ways, both_ways - sign * from_start)
    return xp.where(is_negative, whole, from_start)


def _relative_sum(xp: Namespace, s: Array, q: Array) -> Array:
    """The sum divided by its first term, for q >= 0."""
    far = q + TERMS_SUMMED
    tail, rising = far / (s - 1) + 0.5, s / far
    for k, coefficient in enumerate(STIRLING):
        tail = tail + coefficient / math.factorial(2 * k) * rising
        rising = rising * ((s + (2 * k + 1)) / far) * ((s + (2 * k + 2)) / far)
    weight = _ratio(xp, s, q, TERMS_SUMMED)
    total = xp.where(weight == 0, 0.0, tail * weight)
    for k in range(1, TERMS_SUMMED):
        total += _ratio(xp, s, q, k)
    return 1 + total


def _relative_sum_both_ways(xp: Namespace, s: Array, q: Array, sign: Array) -> Array:
    """The sum over every whole k, negative too, divided by the term q^-s. q is at most 1/2."""
    gap = 1 - 2 * q
    weight = _ratio(xp, s, q, gap)
    total = _relative_sum(xp, s, q) + sign * weight * _relative_sum(xp, s, 1 - q)
    cancels = (sign < 0) & ((s + 4) * gap < CANCELS_BELOW) & (gap > 0)
    if not cancels.any():
        return total
    shape, (total, s, q) = flat_float64(xp, total, s, q)
    fill(xp, total, cancels.reshape(-1), _relative_difference, s, q)
    return total.reshape(shape)


def _relative_difference(xp: Namespace, s: Array, q: Array) -> Array:
    """(zeta(s, q) - zeta(s, 1 - q)) / q^-s near q = 1/2, by Gauss quadrature of the derivative."""
    gap = 1 - 2 * q
    steps = [gap * (0.5 + node / math.sqrt(12)) for node in (-1, 1)]
    slopes = sum(_ratio(xp, s + 1, q, step) * _relative_sum(xp, s + 1, q + step) for step in steps)
    return s / q * gap / 2 * slopes


def _ratio(xp: Namespace, s: Array, q: Array, step: Array) -> Array:
    """(q + step)^-s over q^-s."""
    return xp.exp(-s * xp.log1p(step / q))
