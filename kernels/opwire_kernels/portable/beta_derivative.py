"""The derivatives of betainc in a and b. The notation is that of beta_parts.py.

Left of the mean, I_x(a, b) = front * b / (a + b) / fraction, where
front = x^a y^b Gamma(a + b + 1) / (Gamma(a + 1) Gamma(b + 1)).
Split that way, no two factors have poles at a = 0 or b = 0 that would have to cancel.
"""

import math
from collections.abc import Sequence
from functools import partial

from opwire_kernels import beta
from opwire_kernels.portable import beta_asymptotic, beta_parts
from opwire_kernels.portable.dual import Dual, chain, variable
from opwire_kernels.portable.piecewise import fill, flat_float64
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("betainc_derivative", scratch=880, cost=10_000, elementwise=True)
def betainc_derivative(
    xp: Namespace, a: Array, b: Array, x: Array, *, a_order: int, b_order: int
) -> Array:
    shape, (a, b, x) = flat_float64(xp, a, b, x)
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    in_domain, is_large = beta_parts.in_domain(xp, low, high, x), low > beta.ASYMPTOTIC_ABOVE
    inside = in_domain & (high < math.inf) & (x > 0) & (x < 1)

    result = xp.where(in_domain, 0.0, math.nan)
    for mask, method in (~is_large, _by_tail), (is_large, beta_asymptotic.derivative):
        with_orders = partial(method, a_order=a_order, b_order=b_order)
        fill(xp, result, inside & mask, with_orders, a, b, x)
    return result.reshape(shape)


def _by_tail(xp: Namespace, a: Array, b: Array, x: Array, a_order: int, b_order: int) -> Array:
    factor = 1.0
    if beta_parts.is_extreme(a, b):
        near_a, near_b, x = beta_parts.clamped(xp, a, b, x)
        factor = xp.minimum(near_b / b, 1.0) ** b_order
        a, b = xp.minimum(a, near_a), xp.minimum(b, near_b)
    swapped, (a, b, x, y, gap) = beta_parts.left_tail(xp, a, b, x)
    # A mask for each differentiation: true where it is in the new a, and false where in the new b.
    in_a = [~swapped] * a_order + [swapped] * b_order
    result, is_small = xp.empty_like(x), a < beta.DERIVATIVE_SERIES_BELOW
    fill(xp, result, is_small, _by_series, a, b, x, *in_a)
    fill(xp, result, ~is_small, _by_fraction, a, b, x, y, gap, *in_a)
    return xp.where(swapped, -result, result) * factor


def _variables(xp: Namespace, a: Array, b: Array, in_a: Sequence[Array]) -> tuple[Dual, Dual]:
    slopes = [mask.astype(xp.float64) for mask in in_a]
    return variable(a, slopes), variable(b, [1 - slope for slope in slopes])


def _by_series(xp: Namespace, a: Array, b: Array, x: Array, *in_a: Array) -> Array:
    """For small a, from a series for ln(I_x(a, b) (a + b) / b) whose terms are multiples of a."""
    dual_a, dual_b = _variables(xp, a, b, in_a)
    term = (dual_b - 1) * -x
    series = term / (dual_a + 1)
    for n in range(2, beta.SERIES_TERMS):
        term = term * (dual_b - n) * (x / -n)
        series = series + term / (dual_a + n)

    # Taylor's series in a of ln Gamma(1 + b + a) - ln Gamma(1 + b) - ln Gamma(1 + a).
    at_b, at_zero = _digamma_derivatives(xp, 1 + b), _digamma_derivatives(xp, xp.ones(1))
    gammas = dual_a * 0
    for n in reversed(range(beta.TAYLOR_TERMS)):
        gammas = (gammas + chain(dual_b, at_b[n:]) - at_zero[n]) * dual_a * (1 / (n + 1))
    logarithm = dual_a * xp.log(x) + gammas
    rest = chain(logarithm, [xp.exp(logarithm.parts()[0])] * 3) * (dual_a * series + 1)

    # The derivatives of b / (a + b) are written out, so that nothing cancels or overflows early.
    c, parts = a + b, rest.parts()
    slopes = [xp.where(mask, -b, a) / c for mask in in_a]
    if len(in_a) == 1:
        return b / c * parts[1] + slopes[0] * parts[0] / c
    steep = slopes[0] * parts[2] + slopes[1] * parts[1] - (slopes[0] + slopes[1]) * parts[0] / c
    return b / c * parts[3] + steep / c


def _digamma_derivatives(xp: Namespace, z: Array) -> list[Array]:
    """digamma and as many of its derivatives as it takes to differentiate Taylor's series twice."""
    orders = range(1, beta.TAYLOR_TERMS + 2)
    higher = [-((-1) ** n) * math.factorial(n) * xp.special.zeta(n + 1.0, z) for n in orders]
    return [xp.special.digamma(z), *higher]


def _by_fraction(
    xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array, *in_a: Array
) -> Array:
    # For a tiny b, I_x(a, b) and its derivatives in a are in proportion to b.
    factor = xp.where(in_a[0] & in_a[-1] & (b < beta.SMALLEST), b / beta.SMALLEST, 1.0)
    b = xp.maximum(b, beta.SMALLEST)
    dual_a, dual_b = _variables(xp, a, b, in_a)
    rest = dual_b / (dual_a + dual_b) / _fraction(xp, dual_a, dual_b, x, y)
    over_front = (_relative_front(xp, a, b, x, y, gap, in_a) * rest).parts()[-1]

    exponent, scale = beta_parts.prefactor(xp, a, b, x, y, gap)
    # Multiplied in as two square roots, since the front can underflow where the result does not.
    root = xp.exp(exponent / 2)
    return scale * (1 / a + 1 / b) * over_front * root * root * factor


def _relative_front(
    xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array, in_a: Sequence[Array]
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
    # The first round is written out, so that a factor of a cancels algebraically.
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
        # Steps alternate in sign and nearly cancel, so each pair is added algebraically.
        total = total + share * denominator

        share = share * ratio
        numerator, denominator = beta_parts.fraction_terms(m + 1, a, b, x, y, gap)
        ratio = numerator / q
        q = denominator + ratio
        step = share * ratio / q
        if m % beta.ROUNDS_PER_CHECK == 0 and (done := _is_negligible(xp, step, total)).any():
            result[places[done]] = total[done]
            unfinished = xp.flatnonzero(~done)
            state = places, a, b, x, y, gap, q, step, total
            places, a, b, x, y, gap, q, step, total = (v[unfinished] for v in state)
            del state  # Frees the longer arrays.
    return result


def _is_negligible(xp: Namespace, step: Dual, total: Dual) -> Array:
    """Checks the derivatives too: at a whole b the value's steps reach 0, but theirs do not."""
    steps, totals = xp.stack(step.parts()), xp.stack(total.parts())
    return (xp.abs(steps) <= beta.TOLERANCE * xp.abs(totals)).all(axis=0)
