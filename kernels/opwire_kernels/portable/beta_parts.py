"""What betainc shares with its derivatives.

Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 at the mean.
"""

import math
from collections.abc import Callable

from opwire_kernels import beta
from opwire_kernels.table import Array, Namespace


def flat_float64(xp: Namespace, *arrays: Array) -> tuple[tuple[int, ...], list[Array]]:
    """The shape to which the arrays broadcast, and a flat copy of each at that size."""
    stretched = xp.broadcast_arrays(*arrays)
    return stretched[0].shape, [v.astype(xp.float64).reshape(-1) for v in stretched]


def in_domain(xp: Namespace, low: Array, high: Array, x: Array) -> Array:
    """Where betainc is defined. `low` and `high` are the lesser and the greater of a and b."""
    return (low >= 0) & (high > 0) & xp.isfinite(low) & (x >= 0) & (x <= 1)


def fill(
    xp: Namespace, result: Array, chosen: Array, method: Callable[..., Array], *arrays: Array
) -> None:
    """Where `chosen` is true, set the result to `method(xp, *arrays)`. Nothing else is computed."""
    if not chosen.any():
        return
    if chosen.all():
        result[...] = method(xp, *arrays)
    else:
        result[chosen] = method(xp, *(array[chosen] for array in arrays))


def is_extreme(a: Array, b: Array) -> bool:
    """Whether `clamped` would change anything."""
    return any(v.min() < beta.SMALLEST or v.max() > beta.LARGEST for v in (a, b))


def clamped(xp: Namespace, a: Array, b: Array, x: Array) -> tuple[Array, Array, Array]:
    """A point in the fraction's range at which I_x(a, b) (a + b) / b is the same.

    That is flat near a = 0 and b = 0. For a huge b it depends only on b x. For a huge a it is 0.
    """
    x = xp.where(b > beta.LARGEST, xp.minimum(x * (b / beta.LARGEST), 0.5), x)
    return xp.clip(a, beta.SMALLEST, beta.LARGEST), xp.clip(b, beta.SMALLEST, beta.LARGEST), x


def left_tail(xp: Namespace, a: Array, b: Array, x: Array) -> tuple[Array, tuple[Array, ...]]:
    """Where to use I_x(a, b) = 1 - I_y(b, a), and a, b, x, y and gap once that is done.

    The fraction converges quickly only left of the mean.
    """
    y = 1 - x
    gap = a * y - b * x
    flip = gap <= x - y
    a, b = xp.where(flip, b, a), xp.where(flip, a, b)
    x, y = xp.where(flip, y, x), xp.where(flip, x, y)
    return flip, (a, b, x, y, xp.where(flip, -gap, gap))


def prefactor(
    xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array
) -> tuple[Array, Array]:
    """x^a y^b / B(a, b) = scale e^exponent, as (exponent, scale).

    Stirling's large terms are cancelled on paper rather than in floats.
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
    """Round m's numerator and denominator in the fraction. a, b and gap may be duals."""
    span = a + (2 * m - 1)
    w = (b - m) * m * x / span
    numerator = (a + (m - 1)) / span * (a + b + (m - 1)) * x * w
    return numerator, w + m + (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y))


def _stirling(z: Array) -> Array:
    return polynomial(1 / z / z, beta.STIRLING) / z


def polynomial(z: Array, coefficients: tuple[float, ...]) -> Array:
    """By Horner's rule, from coefficients that start with the lowest power."""
    value = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        value = z * value + coefficient
    return value
