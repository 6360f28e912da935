"""The edge cases of betainc that the vector code skips, computed one at a time."""

import math

from opwire_kernels import beta
from opwire_kernels.cpu.compiler import helper, inlined


@helper
def edge_value(a: float, b: float, x: float) -> float:
    low, high = min(a, b), max(a, b)
    if not (a >= 0 and b >= 0 and 0 <= x <= 1) or high == 0 or math.isinf(low):
        return math.nan
    if low == 0:
        return 1.0 if a == 0 else 0.0
    if x == 0 or x == 1:
        return abs(x)
    if math.isinf(high):
        return 1.0 if math.isinf(b) else 0.0
    return _complement(b, a, 1 - x)


@inlined
def _complement(a: float, b: float, x: float) -> float:
    """1 - I_x(a, b) for small a."""
    term, series = 1.0, 0.0
    for n in range(1, beta.SERIES_TERMS):
        term *= (n - b) * x / n
        series += term / (a + n)
        if abs(term) < 1e-17:
            break
    log_gammas = _log_gamma_step(b, a) - _log_gamma_step(1.0, a)
    return -math.expm1(a * math.log(x) + log_gammas + math.log1p(a * series))


@inlined
def _log_gamma_step(z: float, h: float) -> float:
    """ln Gamma(z + h) - ln Gamma(z), accurate however small h is."""
    big = z + beta.SHIFT
    step = (big - 0.5) * math.log1p(h / big) + h * (math.log(big + h) - 1)
    # Stirling's remainder changes by sums of v^n - u^n, each built from the last so none cancels.
    u, v = 1 / big, 1 / (big + h)
    power, difference = u, -h * u * v
    squares_differ = difference * (u + v)
    for coefficient in beta.STIRLING:
        step += coefficient * difference
        power, difference = power * u * u, difference * v * v + power * squares_differ
    excess = 0.0  # The product of the (1 + h / (z + k)), less 1.
    for k in range(beta.SHIFT):
        excess += h / (z + k) * (1 + excess)
    return step - math.log1p(excess)
