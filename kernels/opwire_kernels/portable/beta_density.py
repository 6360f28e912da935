"""The derivative of betainc in x."""

import math

from opwire_kernels import beta
from opwire_kernels.portable.beta_parts import flat_float64, in_domain, prefactor
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("beta_density", scratch=176, cost=64, elementwise=True)
def beta_density(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, (a, b, x) = flat_float64(xp, a, b, x)
    low, high, y = xp.minimum(a, b), xp.maximum(a, b), 1 - x
    exponent, scale = prefactor(xp, a, b, x, y, a * y - b * x)
    # The prefactor itself underflows long before its quotient by a tiny x does.
    result = xp.exp(exponent + xp.log(scale) - xp.log(x * y))

    # Later rules override earlier ones.
    in_range = (low >= beta.SMALLEST) & (low <= beta.SHARPEST) & (high <= beta.LARGEST)
    result = xp.where(in_range, result, math.nan)
    result = xp.where((low == 0) | xp.isinf(high), 0.0, result)
    result = xp.where(x == 0, _at_zero(xp, a, b), result)
    result = xp.where(x == 1, _at_zero(xp, b, a), result)
    return xp.where(in_domain(xp, low, high, x), result, math.nan).reshape(shape)


def _at_zero(xp: Namespace, a: Array, b: Array) -> Array:
    return xp.where(a < 1, math.inf, xp.where(a == 1, b, 0.0))
