"""The derivatives of betainc in a and b. The notation is that of beta_parts.py.

Left of the mean, I_x(a, b) = front * b / (a + b) / fraction, where
front = x^a y^b Gamma(a + b + 1) / (Gamma(a + 1) Gamma(b + 1)).
Split that way, no two factors have poles at a = 0 or b = 0 that would have to cancel.
"""

import math

from opwire_kernels import beta
from opwire_kernels.portable import beta_parts
from opwire_kernels.portable.dual import Dual
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SMALLEST = 1e-6
"""For small a, the derivative in b is about a times the terms that sum to it. Likewise for b."""
_ROUNDS_PER_CHECK = 4
"""Setting finished elements aside costs about as much as a round."""


@kernel("betainc_derivative", scratch=850, cost=10_000, elementwise=True)
def betainc_derivative(
    xp: Namespace, a: Array, b: Array, x: Array, *, a_order: int, b_order: int
) -> Array:
    shape, (a, b, x) = beta_parts.flat_float64(xp, a, b, x)
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    in_range = (low >= _SMALLEST) & (low <= beta.SHARPEST)
    inside = in_range & (high <= beta.LARGEST) & (x > 0) & (x < 1)

    result = xp.where((x == 0) | (x == 1) | xp.isinf(high), 0.0, math.nan)
    result[inside] = _interior(xp, a[inside], b[inside], x[inside], a_order, b_order)
    return xp.where(beta_parts.in_domain(xp, low, high, x), result, math.nan).reshape(shape)


def _interior(xp: Namespace, a: Array, b: Array, x: Array, a_order: int, b_order: int) -> Array:
    flip, (a, b, x, y, gap) = beta_parts.left_tail(xp, a, b, x)
    # For each differentiation, where it is in what is now a. Elsewhere it is in b.
    in_a = [~flip] * a_order + [flip] * b_order
    dual_a, dual_b = _variable(xp, a, in_a), _variable(xp, b, [~mask for mask in in_a])
    rest = dual_b / (dual_a + dual_b) / _fraction(xp, dual_a, dual_b, x, y)
    over_front = (_relative_front(xp, a, b, x, y, gap, in_a) * rest).parts()[-1]

    exponent, scale = beta_parts.prefactor(xp, a, b, x, y, gap)
    # In halves, since the front can underflow where the derivative does not.
    root = xp.exp(exponent / 2)
    derivative = scale * (1 / a + 1 / b) * over_front * root * root
    return xp.where(flip, -derivative, derivative)


def _variable(xp: Namespace, value: Array, varies: list[Array]) -> Dual:
    """The value, with a slope of 1 in each differentiation where it varies."""
    slopes = [mask.astype(xp.float64) for mask in varies]
    if len(slopes) == 1:
        return Dual(value, slopes[0])
    return Dual(Dual(value, slopes[0]), Dual(slopes[1], xp.zeros_like(value)))


def _relative_front(
    xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array, in_a: list[Array]
) -> Dual:
    """The front and its derivatives, each divided by the front."""
    c = a + b
    log_slope_a = beta_parts.log_over_mean(xp, a, b, x, y, gap) + (_digamma(c) - _digamma(a))
    log_slope_b = beta_parts.log_over_mean(xp, b, a, y, x, -gap) + (_digamma(c) - _digamma(b))
    slopes = [xp.where(mask, log_slope_a, log_slope_b) for mask in in_a]
    if len(slopes) == 1:
        return Dual(1.0, slopes[0])

    own, other = xp.where(in_a[0], a, b), xp.where(in_a[0], b, a)
    big_c, at_c = c + beta.SHIFT, _trigamma(c)
    unmixed = at_c - _trigamma(own) - other / big_c / (own + beta.SHIFT)
    log_curvature = xp.where(in_a[0] == in_a[1], unmixed, at_c + 1 / big_c)
    return Dual(Dual(1.0, slopes[0]), Dual(slopes[1], log_curvature + slopes[0] * slopes[1]))


def _digamma(z: Array) -> Array:
    """digamma(z + 1), less its leading term ln(z + SHIFT)."""
    big = z + beta.SHIFT
    series = sum((2 * k + 1) * c * big ** -(2.0 * k + 2) for k, c in enumerate(beta.STIRLING))
    return -series - 0.5 / big - sum(1 / (z + k) for k in range(1, beta.SHIFT))


def _trigamma(z: Array) -> Array:
    """trigamma(z + 1), less its leading term 1 / (z + SHIFT)."""
    big = z + beta.SHIFT
    series = sum(
        (2 * k + 1) * (2 * k + 2) * c * big ** -(2.0 * k + 3) for k, c in enumerate(beta.STIRLING)
    )
    return series + 0.5 / big**2 + sum(1 / (z + k) ** 2 for k in range(1, beta.SHIFT))


def _fraction(xp: Namespace, a: Dual, b: Dual, x: Array, y: Array) -> Dual:
    """The continued fraction, as a sum of the steps between its convergents (Steed's method).

    Each step is a product, so its derivatives shrink to 0 rather than to rounding noise.
    """
    gap = a * y - b * x
    # The first round is written out, to cancel a factor of a on paper.
    _, q = beta_parts.fraction_terms(1, a, b, x, y, gap)
    step = (a + b) * x / (a + 1) * (b - 1) * x / (a + 1) / q
    total = (gap + 1) / (a + 1)
    result: Dual = total * math.nan
    places = xp.arange(x.size)
    for m in range(2, beta.MAX_ROUNDS, 2):
        if not places.size:
            break
        numerator, denominator = beta_parts.fraction_terms(m, a, b, x, y, gap)
        ratio = numerator / q
        q = denominator + ratio
        share = step / q
        # Steps alternate in sign and nearly cancel, so each pair is added on paper.
        total = total + share * denominator

        share = share * ratio
        numerator, denominator = beta_parts.fraction_terms(m + 1, a, b, x, y, gap)
        ratio = numerator / q
        q = denominator + ratio
        step = share * ratio / q
        if m % _ROUNDS_PER_CHECK == 0 and (done := _is_negligible(xp, step, total)).any():
            result[places[done]] = total[done]
            going = xp.flatnonzero(~done)
            state = places, a, b, x, y, gap, q, step, total
            places, a, b, x, y, gap, q, step, total = (v[going] for v in state)
            del state  # Or it would keep the longer arrays alive.
    return result


def _is_negligible(xp: Namespace, step: Dual, total: Dual) -> Array:
    """Every part counts: at a whole b the value's steps end, and the derivatives' go on."""
    steps, totals = xp.stack(step.parts()), xp.stack(total.parts())
    return (xp.abs(steps) <= beta.TOLERANCE * xp.abs(totals)).all(axis=0)
