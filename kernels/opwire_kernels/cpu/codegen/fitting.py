"""The polynomials that approximate elementary functions, fitted in 50-digit arithmetic."""

import math
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import cache
from itertools import count
from typing import TypeAlias

import numpy as np

from opwire_kernels.codegen.program import DType

Real: TypeAlias = Callable[[Decimal], Decimal]
_CONTEXT = Context(prec=50)

EXP_INTERVAL = -math.log(2) / 2, math.log(2) / 2
LOG_INTERVAL = 0, (3 - math.sqrt(8)) ** 2
"""The arguments of `exp_tail` and `log_tail`, once a power of two has been split off."""


@cache
def fit(function: Real, low: float, high: float, terms: int) -> tuple[float, ...]:
    """Coefficients, the lowest first. Interpolation at Chebyshev's nodes is close to minimax."""
    angles = [math.pi * (k + 0.5) / terms for k in range(terms)]
    with localcontext(_CONTEXT):
        # The offset keeps the middle node off 0, where several of the functions are 0 / 0.
        nodes = [Decimal((low + high + (high - low) * (math.cos(a) + 1e-6)) / 2) for a in angles]
        differences = list(map(function, nodes))
        for order in range(1, terms):
            for k in reversed(range(order, terms)):
                step = nodes[k] - nodes[k - order]
                differences[k] = (differences[k] - differences[k - 1]) / step
        # Newton's form, multiplied out from the inside.
        powers: list[Decimal] = []
        for node, difference in zip(reversed(nodes), reversed(differences), strict=True):
            pairs = zip([difference, *powers], [*powers, Decimal(0)], strict=True)
            powers = [shifted - node * own for shifted, own in pairs]
    return tuple(map(float, powers))


def parts(number: Decimal, dtype: DType, how_many: int) -> list[float]:
    """Floats of the dtype that add up to the number, each the nearest to what is left."""
    found: list[float] = []
    for _ in range(how_many):
        found.append(float(dtype.type(float(number))))
        number = _CONTEXT.subtract(number, Decimal(found[-1]))
    return found


def _series(ratio: Callable[[int], Decimal]) -> Decimal:
    """1 + t1 + t2 + ..., where term k is `ratio(k)` times the one before."""
    total = term = Decimal(1)
    for k in count(1):
        term *= ratio(k)
        if total + term == total:
            break
        total += term
    return total


with localcontext(_CONTEXT):
    LN2 = Decimal(2).ln()
    HALF_PI = _series(lambda k: Decimal(k) / (2 * k + 1))
    TWO_THIRDS = Decimal(2) / 3
    _ROOT_PI = (2 * HALF_PI).sqrt()


def exp_tail(r: Decimal) -> Decimal:
    """e^r = 1 + r + r^2 f(r)."""
    return _series(lambda k: r / (k + 2)) / 2


def log_tail(z: Decimal) -> Decimal:
    """ln((1 + s) / (1 - s)) = 2s + s^3 f(s^2)."""
    return _series(lambda k: z * (2 * k + 1) / (2 * k + 3)) * 2 / 3


def log_far_tail(z: Decimal) -> Decimal:
    """ln((1 + s) / (1 - s)) = 2s + 2s^3 / 3 + s^5 f(s^2)."""
    return (log_tail(z) - TWO_THIRDS) / z


def sin_tail(z: Decimal) -> Decimal:
    """sin x = x + x^3 f(x^2)."""
    return _series(lambda k: -z / ((2 * k + 2) * (2 * k + 3))) / -6


def cos_tail(z: Decimal) -> Decimal:
    """cos x = 1 - x^2 / 2 + x^4 f(x^2)."""
    return _series(lambda k: -z / ((2 * k + 3) * (2 * k + 4))) / 24


def tanh_tail(z: Decimal) -> Decimal:
    """tanh x = x + x^3 f(x^2)."""
    x = z.sqrt()
    return ((1 - 2 / ((2 * x).exp() + 1)) / x - 1) / z


def erf_tail(z: Decimal) -> Decimal:
    """erf x = x + x f(x^2)."""
    return _series(lambda k: 2 * z / (2 * k + 1)) * (-z).exp() * 2 / _ROOT_PI - 1


def erf_over_x(t: Decimal) -> Decimal:
    """erf x = x f(x^2 - 8)."""
    return erf_tail(t + 8) + 1


@cache
def erf_table() -> list[tuple[float, ...]]:
    """Columns of float32: erf at each eighth, and the polynomial in the distance from there.

    The value and the slope each have a second column, for what rounding left out.
    """
    rows, float32 = [], np.dtype(np.float32)
    with localcontext(_CONTEXT):
        for middle in [Decimal(k) / 8 for k in range(32)]:
            value = _erf(middle) if middle else middle
            slope, *rest = fit(lambda d: (_erf(middle + d) - value) / d, -1 / 16, 1 / 16, 5)  # noqa: B023
            rows.append((*parts(value, float32, 2), *parts(Decimal(slope), float32, 2), *rest))
    return list(zip(*rows, strict=True))


def _erf(x: Decimal) -> Decimal:
    return x + x * erf_tail(x * x)


def scaled_erfc(t: Decimal) -> Decimal:
    """erfc x = e^(-x^2) f(t) / (x + 1/2), where t = (x - 3) / (x + 3)."""
    x = 3 * (1 + t) / (1 - t)
    if x < 5:
        return (1 - x - x * erf_tail(x * x)) * (x * x).exp() * (x + Decimal("0.5"))
    fraction = x  # Laplace's continued fraction.
    for k in range(80, 0, -1):
        fraction = x + k / (2 * fraction)
    return (x + Decimal("0.5")) / (fraction * _ROOT_PI)
