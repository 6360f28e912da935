"""betainc, its density and its derivatives where a and b are both large.

docs/numerics.md derives the expansion. p is the mean a / (a + b), and q is 1 - p. `width` is
1 / sqrt(a q), and `offset` is about how many standard deviations x lies right of the mean.
"""

import math

from opwire_kernels import beta
from opwire_kernels.portable.dual import chain, variable
from opwire_kernels.portable.piecewise import polynomial
from opwire_kernels.table import Array, Namespace

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_HEADROOM = 2.0**-30
"""a and b are scaled by this, so that neither their sum nor `_halves` of it overflows."""


def value(xp: Namespace, a: Array, b: Array, x: Array, upper: bool) -> Array:
    z, correction, _ = _expansion(*_standardized(xp, a, b, x))
    z, correction = (-z, -correction) if upper else (z, correction)
    return xp.maximum(xp.special.ndtr(z) - xp.exp(-0.5 * z * z) / _ROOT_TWO_PI * correction, 0.0)


def density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    p, q, width, offset = _standardized(xp, a, b, x)
    z, _, area = _expansion(p, q, width, offset)
    logarithm = -0.5 * z * z - xp.log(_ROOT_TWO_PI * area * width) - xp.log(x * (1 - x))
    return xp.where(xp.abs(offset) < beta.REACH, xp.exp(logarithm), 0.0)


def derivative(xp: Namespace, a: Array, b: Array, x: Array, a_order: int, b_order: int) -> Array:
    p, q, width, offset = _standardized(xp, a, b, x)
    # a and b vary in steps of a * width and b * width, so that no slope leaves float64's range.
    zero, one = xp.zeros_like(x), xp.ones_like(x)
    over_a = variable(one, [width] * a_order + [zero] * b_order) ** -1 * q
    over_b = variable(one, [zero] * a_order + [width] * b_order) ** -1 * p
    moved = variable(offset, [(x - 1) / q] * a_order + [x / p] * b_order)
    total = over_a + over_b
    growth = total**0.5
    z, correction, _ = _expansion(over_b / total, over_a / total, growth * width, growth * moved)

    # The normal distribution and its density, each divided by that density.
    at = z.parts()[0]
    normal, bell = chain(z, [zero, one, -at]), chain(z, [one, -at, at * at - 1])
    result = (normal - bell * correction).parts()[-1] / _ROOT_TWO_PI * xp.exp(-0.5 * at * at)
    for step in [a * width] * a_order + [b * width] * b_order:
        result /= step
    return xp.where(xp.abs(offset) < beta.REACH, result, 0.0)


def _standardized(xp: Namespace, a: Array, b: Array, x: Array) -> tuple[Array, ...]:
    """p, q, width, and an offset that is cut off at REACH."""
    p, q = 1 / (1 + b / a), 1 / (1 + a / b)
    width = 1 / xp.sqrt(a * q)
    return p, q, width, xp.clip(-_exact_gap(xp, a, b, x) * width, -beta.REACH, beta.REACH)


def _expansion(p: Array, q: Array, width: Array, offset: Array) -> tuple[Array, Array, Array]:
    """z, a correction, and the area under the integrand. The arguments may be duals.

    I_x(a, b) is the normal distribution at z, less the normal density there times the correction.
    """
    u = offset * width
    z = offset * ((q * _log_remainder(q * u) + p * _log_remainder(p * u * -1)) * 2) ** 0.5
    d = q - p
    d_squared, width_squared, v = d * d, width * width, z * width
    total = term = previous = width * 0
    for n in reversed(range(beta.ASYMPTOTIC_TERMS)):
        row = beta.ASYMPTOTIC[n * beta.ASYMPTOTIC_TERMS // 2 :][: n // 2 + 1]
        coefficient = polynomial(d_squared, row)
        # Integrating v^(n + 2) by parts leaves a multiple of v^n.
        carried = width_squared * previous * (n + 1)
        term, previous = carried + (d * coefficient if n % 2 else coefficient), term
        if n:
            total = total * v + term
    return z, width * total / term, term


def _log_remainder(w: Array) -> Array:
    """(w - ln(1 + w)) / w^2, by way of ln(1 + w) = 2 atanh(w / (2 + w))."""
    t = (w + 2) ** -1
    s = w * t
    return t - s * t * t * polynomial(s * s, beta.ATANH)


def _exact_gap(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """a - (a + b) x, accurate to the last digits even where the two terms nearly cancel."""
    low, high = xp.minimum(a, b) * _HEADROOM, xp.maximum(a, b) * _HEADROOM
    total = high + low
    gap = a * _HEADROOM
    for part in total, low - (total - high):
        product, error = _exact_product(part, x)
        gap = (gap - product) - error
    return gap / _HEADROOM


def _exact_product(x: Array, y: Array) -> tuple[Array, Array]:
    """x y, and what rounding left out of it (Dekker's method)."""
    (x_high, x_low), (y_high, y_low) = _halves(x), _halves(y)
    product = x * y
    return product, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low


def _halves(x: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits whose sum is x."""
    lifted = x * (2.0**27 + 1)
    high = lifted - (lifted - x)
    return high, x - high
