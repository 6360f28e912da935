"""The incomplete beta function and its derivative in x. beta_parts.py gives the notation."""

import math
from functools import partial

from opwire_kernels import beta
from opwire_kernels.portable import beta_asymptotic, beta_parts
from opwire_kernels.portable.piecewise import fill, flat_float64
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("betainc", cost=10_000, elementwise=True, scratch=320)
def betainc(xp: Namespace, a: Array, b: Array, x: Array, upper: bool = False) -> Array:
    shape, (a, b, x) = flat_float64(xp, a, b, x)
    low, high = xp.minimum(a, b), xp.maximum(a, b)

    # Later rules override earlier ones.
    result = xp.full(x.shape, math.nan)
    inside = (low > 0) & (high < math.inf) & (x > 0) & (x < 1)
    is_large = low > beta.ASYMPTOTIC_ABOVE
    fill(xp, result, inside & ~is_large, partial(_by_fraction, upper=upper), a, b, x)
    fill(xp, result, inside & is_large, partial(beta_asymptotic.value, upper=upper), a, b, x)
    result = xp.where(xp.isinf(high), xp.isinf(b) != upper, result)
    result = xp.where((x == 0) | (x == 1), (x == 1) != upper, result)
    result = xp.where(low == 0, (a == 0) != upper, result)
    return xp.where(beta_parts.in_domain(xp, low, high, x), result, math.nan).reshape(shape)


@kernel("betaincc", cost=10_000, elementwise=True, scratch=320)
def betaincc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    return betainc(xp, a, b, x, upper=True)


def _by_fraction(xp: Namespace, a: Array, b: Array, x: Array, upper: bool) -> Array:
    if not beta_parts.is_extreme(a, b):
        return _in_range(xp, a, b, x, upper)
    near_a, near_b, x = beta_parts.clamped(xp, a, b, x)
    a, b = xp.minimum(a, near_a), xp.minimum(b, near_b)
    factor = (a / near_a if upper else b / near_b) * ((near_a + near_b) / (a + b))
    return xp.minimum(_in_range(xp, near_a, near_b, x, upper) * factor, 1.0)


def _in_range(xp: Namespace, a: Array, b: Array, x: Array, upper: bool) -> Array:
    swapped, (a, b, x, y, gap) = beta_parts.left_tail(xp, a, b, x)
    exponent, scale = beta_parts.prefactor(xp, a, b, x, y, gap)
    tail = xp.exp(exponent) * scale
    del exponent, scale  # Memory peaks in the continued fraction.
    tail *= _fraction(xp, a, b, x, y, gap)
    is_other_tail = swapped != upper
    result = xp.where(is_other_tail, 1 - tail, tail)
    cancels = is_other_tail & (a < beta.SERIES_BELOW)
    if cancels.any():
        result[cancels] = _complement(xp, a[cancels], b[cancels], x[cancels])
    return xp.clip(result, 0.0, 1.0)


def _fraction(xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array) -> Array:
    """I_x(a, b) over its prefactor, by DiDonato and Morris's continued fraction."""
    result = xp.full(a.shape, math.nan)
    places = xp.arange(a.size)
    # The last two convergents are p_old / q_old and p / 1.
    p = q_old = (a + 1) / (a * (gap + 1))
    p_old = xp.zeros_like(p)
    for m in range(1, beta.MAX_ROUNDS):
        if not places.size:
            break
        numerator, denominator = beta_parts.fraction_terms(m, a, b, x, y, gap)
        q = denominator + numerator * q_old
        p_new = (denominator * p + numerator * p_old) / q
        done = xp.abs(p_new - p) <= beta.TOLERANCE * p_new
        p_old, p, q_old = p / q, p_new, 1 / q
        if done.any():
            result[places[done]] = p[done]
            unfinished = xp.flatnonzero(~done)
            state = places, a, b, x, y, gap, p_old, p, q_old
            places, a, b, x, y, gap, p_old, p, q_old = (v[unfinished] for v in state)
            del state  # Frees the longer arrays.
    return result


def _complement(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """1 - I_x(a, b) for small a, from a power series for ln I whose terms are multiples of a."""
    term, series = xp.ones_like(x), xp.zeros_like(x)
    for n in range(1, beta.SERIES_TERMS):
        term *= (n - b) * x / n
        series += term / (a + n)
    log_gammas = _log_gamma_step(xp, b, a) - _log_gamma_step(xp, xp.ones_like(a), a)
    return -xp.expm1(a * xp.log(x) + log_gammas + xp.log1p(a * series))


def _log_gamma_step(xp: Namespace, z: Array, h: Array) -> Array:
    """ln Gamma(z + h) - ln Gamma(z), accurate however small h is."""
    big = z + beta.SHIFT
    growth = xp.log1p(h / big)
    step = (big - 0.5) * growth + h * (xp.log(big + h) - 1)
    for k, coefficient in enumerate(beta.STIRLING):
        step += coefficient * big ** -(2.0 * k + 1) * xp.expm1(-(2 * k + 1) * growth)
    for k in range(beta.SHIFT):
        step -= xp.log1p(h / (z + k))
    return step


@kernel("beta_density", scratch=256, cost=64, elementwise=True)
def beta_density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, (a, b, x) = flat_float64(xp, a, b, x)
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    in_domain, is_large = beta_parts.in_domain(xp, low, high, x), low > beta.ASYMPTOTIC_ABOVE
    inside = (low > 0) & (high < math.inf) & (x > 0) & (x < 1)

    result = xp.where(in_domain, 0.0, math.nan)
    fill(xp, result, inside & ~is_large, _density, a, b, x)
    fill(xp, result, inside & is_large, beta_asymptotic.density, a, b, x)
    fill(xp, result, in_domain & (x == 0), _density_at_zero, a, b)
    fill(xp, result, in_domain & (x == 1), _density_at_zero, b, a)
    return result.reshape(shape)


def _density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    if not beta_parts.is_extreme(a, b):
        return xp.exp(_log_density(xp, a, b, x))
    near_a, near_b, x = beta_parts.clamped(xp, a, b, x)
    # The density is proportional to a b / (a + b) if either is tiny, and to b if b is huge.
    low_a, low_b = xp.minimum(a, near_a), xp.minimum(b, near_b)
    log_factor = xp.log(low_a / near_a * ((near_a + near_b) / (low_a + low_b))) + xp.log(b / near_b)
    return xp.exp(_log_density(xp, near_a, near_b, x) + log_factor)


def _log_density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """Works in logarithms, since the prefactor can underflow where the density does not."""
    y = 1 - x
    exponent, scale = beta_parts.prefactor(xp, a, b, x, y, a * y - b * x)
    return exponent + xp.log(scale) - xp.log(x * y)


def _density_at_zero(xp: Namespace, a: Array, b: Array) -> Array:
    return xp.where(a < 1, math.inf, xp.where(a == 1, b, 0.0))
