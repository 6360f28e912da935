"""betainc. Throughout, y is 1 - x, and `gap` is a y - b x, which is 0 at the mean."""

import math

from opwire_kernels import beta
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("betainc", scratch=320)
def betainc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    a, b, x = xp.broadcast_arrays(a, b, x)
    shape = x.shape
    a, b, x = (v.astype(xp.float64).reshape(-1) for v in (a, b, x))
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    gap = a * (1 - x) - b * x
    variance = low / (1 + low / high)
    far_out = xp.abs(gap) > 1e-15 * variance + 40 * xp.sqrt(variance)
    in_range = (low >= beta.SMALLEST) & (high <= beta.LARGEST)

    # Later rules override earlier ones.
    result = xp.full(x.shape, math.nan)
    inside = in_range & (low <= beta.SHARPEST) & (x > 0) & (x < 1)
    result[inside] = _interior(xp, a[inside], b[inside], x[inside])
    result = xp.where(in_range & (low > beta.SHARPEST) & far_out, gap < 0, result)
    result = xp.where(xp.isinf(high), xp.isinf(b), result)
    result = xp.where((x == 0) | (x == 1), xp.abs(x), result)
    result = xp.where(low == 0, a == 0, result)
    defined = (low >= 0) & (high > 0) & xp.isfinite(low) & (x >= 0) & (x <= 1)
    return xp.where(defined, result, math.nan).reshape(shape)


def _interior(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    y = 1 - x
    gap = a * y - b * x
    # The fraction converges quickly only left of the mean, and I_x(a, b) = 1 - I_y(b, a).
    flip = gap <= x - y
    a, b = xp.where(flip, b, a), xp.where(flip, a, b)
    x, y = xp.where(flip, y, x), xp.where(flip, x, y)
    gap = xp.where(flip, -gap, gap)

    tail = _prefactor(xp, a, b, x, y, gap) * _fraction(xp, a, b, x, y, gap)
    result = xp.where(flip, 1 - tail, tail)
    cancels = flip & (a < beta.SERIES_BELOW)
    if cancels.any():
        result[cancels] = _complement(xp, a[cancels], b[cancels], x[cancels])
    return xp.clip(result, 0.0, 1.0)


def _prefactor(xp: Namespace, a: Array, b: Array, x: Array, y: Array, gap: Array) -> Array:
    """x^a y^b / B(a, b), with Stirling's large terms cancelled on paper rather than in floats."""
    c = a + b
    big_a, big_b, big_c = a + beta.SHIFT, b + beta.SHIFT, c + beta.SHIFT

    def log_ratio(z: Array, big: Array, excess: Array) -> Array:
        """ln(z big_c / big), given that z big_c = big + excess."""
        near_one = excess > -0.5 * big
        return xp.where(near_one, xp.log1p(excess / big), xp.log(z) + xp.log(big_c / big))

    exponent = a * log_ratio(x, big_a, -gap - beta.SHIFT * y)
    exponent += b * log_ratio(y, big_b, gap - beta.SHIFT * x)
    exponent += beta.SHIFT + _stirling(big_c) - _stirling(big_a) - _stirling(big_b)
    scale = xp.sqrt(big_a * big_b / (2 * math.pi * big_c))
    for k in range(beta.SHIFT):
        scale *= (a + k) / big_a * (b + k) / big_b * big_c / (c + k)
    return xp.exp(exponent) * scale


def _stirling(z: Array) -> Array:
    return sum(coefficient * z ** -(2.0 * k + 1) for k, coefficient in enumerate(beta.STIRLING))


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
        w = m * (b - m) * x / (a + (2 * m - 1))
        numerator = (a + (m - 1)) / (a + (2 * m - 1)) * (a + b + (m - 1)) * x * w
        denominator = m + w + (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y))
        q = denominator + numerator * q_old
        p_new = (denominator * p + numerator * p_old) / q
        done = xp.abs(p_new - p) <= beta.TOLERANCE * p_new
        p_old, p, q_old = p / q, p_new, 1 / q
        if done.any():
            result[places[done]] = p[done]
            going = xp.flatnonzero(~done)
            state = places, a, b, x, y, gap, p_old, p, q_old
            places, a, b, x, y, gap, p_old, p, q_old = (v[going] for v in state)
    return result


def _complement(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """1 - I_x(a, b) for small a, from a power series for ln I in which each term carries a."""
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
