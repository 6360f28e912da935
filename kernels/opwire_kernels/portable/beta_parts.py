"""The steps that betainc shares with its derivatives.

Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 when x is the distribution's mean.
"""

import math

from opwire_kernels import beta
from opwire_kernels.portable.piecewise import polynomial
from opwire_kernels.table import Array, Namespace


def in_domain(xp: Namespace, low: Array, high: Array, x: Array) -> Array:
    """Where betainc is defined. `low` and `high` are the lesser and the greater of a and b."""
    return (low >= 0) & (high > 0) & xp.isfinite(low) & (x >= 0) & (x <= 1)


def is_extreme(a: Array, b: Array) -> bool:
    """Whether `clamped` would change anything."""
    return any(v.min() < beta.SMALLEST or v.max() > beta.LARGEST for v in (a, b))


def clamped(xp: Namespace, a: Array, b: Array, x: Array) -> tuple[Array, Array, Array]:
    """Moves a and b into the continued fraction's range, without changing I_x(a, b) (a + b) / b.

    That is flat near a = 0 and b = 0, depends only on b x for a huge b, and is 0 for a huge a.
    """
    x = xp.where(b > beta.LARGEST, xp.minimum(x * (b / beta.LARGEST), 0.5), x)
    return xp.clip(a, beta.SMALLEST, beta.LARGEST), xp.clip(b, beta.SMALLEST, beta.LARGEST), x


def left_tail(xp: Namespace, a: Array, b: Array, x: Array) -> tuple[Array, tuple[Array, ...]]:
    """Applies I_x(a, b) = 1 - I_y(b, a) right of the mean, where the fraction converges slowly.

    Returns a mask of the swapped elements, and the new a, b, x, y and gap.
    """
    y = 1 - x
    gap = a * y - b * x
    swapped = gap <= x - y
    a, b = xp.where(swapped, b, a), xp.where(swapped, a, b)
    x, y = xp.where(swapped, y, x), xp.where(swapped, x, y)
    return swapped, (a, b, x, y, xp.where(swapped, -gap, gap))


def prefactor(
    xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array
) -> tuple[Array, Array]:
    """x^a y^b / B(a, b) = scale e^exponent, as (exponent, scale).

    Stirling's large terms are cancelled algebraically, since in floats they would lose digits.
    """
    c = a + b
    big_a, big_b, big_c = a + beta.SHIFT, b + beta.SHIFT, c + beta.SHIFT
    exponent = a * log_over_mean(xp, a, b, x, y, gap)
    exponent += b * log_over_mean(xp, b, a, y, x, -gap)
    exponent += beta.SHIFT + _stirling(big_c) - _stirling(big_a) - _stirling(big_b)
    scale = xp.sqrt(big_a * big_b / (2 * math.pi * big_c))
    for k in range(beta.SHIFT):
        scale *= (a + k) / big_a * (b + k) / big_b * big_c / (c + k)
    return exponent, scale


def log_over_mean(xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array) -> Array:
    """ln(x / mean), for the shifted mean (a + SHIFT) / (a + b + SHIFT)."""
    big_a, big_c = a + beta.SHIFT, a + b + beta.SHIFT
    excess = -gap - beta.SHIFT * y
    near_one = excess > -0.5 * big_a
    return xp.where(near_one, xp.log1p(excess / big_a), xp.log(x) + xp.log(big_c / big_a))


def fraction_terms(
    m: int, a: Array, b: Array, x: Array, y: Array, gap: Array
) -> tuple[Array, Array]:
    """The continued fraction's m-th numerator and denominator. a, b and gap may be duals."""
    span = a + (2 * m - 1)
    w = (b - m) * m * x / span
    numerator = (a + (m - 1)) / span * (a + b + (m - 1)) * x * w
    return numerator, w + m + (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y))


def _stirling(z: Array) -> Array:
    """The correction series in Stirling's formula for ln Gamma(z)."""
    return polynomial(1 / z / z, beta.STIRLING) / z
