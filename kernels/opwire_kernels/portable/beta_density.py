"""The derivative of betainc in x."""

import math

from opwire_kernels import beta
from opwire_kernels.portable import beta_asymptotic, beta_parts
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("beta_density", scratch=256, cost=64, elementwise=True)
def beta_density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, (a, b, x) = beta_parts.flat_float64(xp, a, b, x)
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    in_domain, is_large = beta_parts.in_domain(xp, low, high, x), low > beta.ASYMPTOTIC_ABOVE
    inside = (low > 0) & (high < math.inf) & (x > 0) & (x < 1)

    result = xp.where(in_domain, 0.0, math.nan)
    beta_parts.fill(xp, result, inside & ~is_large, _by_prefactor, a, b, x)
    beta_parts.fill(xp, result, inside & is_large, beta_asymptotic.density, a, b, x)
    beta_parts.fill(xp, result, in_domain & (x == 0), _at_zero, a, b)
    beta_parts.fill(xp, result, in_domain & (x == 1), _at_zero, b, a)
    return result.reshape(shape)


def _by_prefactor(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    if not beta_parts.is_extreme(a, b):
        return xp.exp(_log_density(xp, a, b, x))
    near_a, near_b, x = beta_parts.clamped(xp, a, b, x)
    # The density is in proportion to a b / (a + b) where either is tiny, and to a huge b.
    low_a, low_b = xp.minimum(a, near_a), xp.minimum(b, near_b)
    log_factor = xp.log(low_a / near_a * ((near_a + near_b) / (low_a + low_b))) + xp.log(b / near_b)
    return xp.exp(_log_density(xp, near_a, near_b, x) + log_factor)


def _log_density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """The prefactor itself underflows long before its quotient by a tiny x does."""
    y = 1 - x
    exponent, scale = beta_parts.prefactor(xp, a, b, x, y, a * y - b * x)
    return exponent + xp.log(scale) - xp.log(x * y)


def _at_zero(xp: Namespace, a: Array, b: Array) -> Array:
    return xp.where(a < 1, math.inf, xp.where(a == 1, b, 0.0))
