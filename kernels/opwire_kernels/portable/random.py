"""Fresh seeds, and the distributions that have no closed formula in uniform numbers.

Attempt k at an element reads that element's block of Philox's stream k, so no element depends on
any other, nor on how the work is divided.
"""

import math
import secrets
from collections.abc import Callable
from typing import TypeAlias

from opwire_kernels.philox import philox
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_Attempt: TypeAlias = Callable[..., tuple[Array, Array]]
"""From `xp`, two uniform numbers and the parameters: a candidate, and whether it is accepted."""

REJECTION_FROM = 10
"""For a lower mean, counts come from summing their probabilities."""
LONGEST_SUM = 100
"""With a mean below 10, a higher count has a probability below 1e-60."""


@kernel("fresh_seed")
def fresh_seed(xp: Namespace) -> Array:
    return xp.full((), secrets.randbits(63), xp.int64)


@kernel("sample", elementwise=True, cost=60, scratch=320)
def sample(
    xp: Namespace, key: Array, position: Array, *parameters: Array, distribution: str
) -> Array:
    """The positions have the output's shape, and the parameters are float64 and in range."""
    flat = [xp.broadcast_to(x, position.shape).reshape(-1) for x in (key, position, *parameters)]
    draws = _Draws(xp, *flat[:2])
    _DISTRIBUTIONS[distribution](xp, draws, *flat[2:])
    return draws.out.reshape(position.shape)


class _Draws:
    def __init__(self, xp: Namespace, key: Array, position: Array) -> None:
        self._xp, self._key, self._position = xp, key, position
        self.out = xp.zeros(position.size, xp.float64)

    def uniforms(self, at: Array, stream: int) -> list[Array]:
        """Two for each of these elements, both above 0 and below 1."""
        xp = self._xp
        halves = philox(self._key[at], self._position[at], xp.full(1, stream, xp.uint64))
        return [((bits >> 12).astype(xp.float64) + 0.5) * 2.0**-52 for bits in halves]

    def by_rejection(self, chosen: Array, attempt: _Attempt, *parameters: Array) -> None:
        at, stream = self._xp.flatnonzero(chosen), 1
        while at.size:
            given = [x[at] for x in parameters]
            self.out[at], is_accepted = attempt(self._xp, *self.uniforms(at, stream), *given)
            at, stream = at[~is_accepted], stream + 1

    def by_inversion(self, chosen: Array, first: Array, a: Array, b: Array) -> None:
        """Counts for which P(0) = first, and P(k) = (a / k - b) * P(k - 1)."""
        at = self._xp.flatnonzero(chosen)
        term, a, b = first[at], a[at], b[at]
        rest = self.uniforms(at, 0)[0] - term
        for count in range(1, LONGEST_SUM):
            term = term * (a / count - b)
            goes_on = (rest > 0) & (term > 0)
            at, term, a, b, rest = (x[goes_on] for x in (at, term, a, b, rest - term))
            if not at.size:
                break
            self.out[at] = count


def _gamma(xp: Namespace, draws: _Draws, alpha: Array) -> None:
    """Below 1, a draw for alpha + 1 is scaled by u^(1 / alpha)."""
    draws.by_rejection(alpha > 0, _cheng, xp.where(alpha < 1, alpha + 1, alpha))
    at = xp.flatnonzero(alpha < 1)
    draws.out[at] *= xp.exp(xp.log(draws.uniforms(at, 0)[0]) / alpha[at])


def _cheng(xp: Namespace, u: Array, v: Array, alpha: Array) -> tuple[Array, Array]:
    """Cheng's algorithm GB (1977), arranged so that nothing cancels for a large alpha."""
    logit = xp.log(u / (1 - u))
    exponent = logit / (2**0.5 * xp.sqrt(alpha - 0.5))
    series = exponent * exponent * (1 / 2 + exponent * (1 / 6 + exponent / 24))
    excess = xp.where(xp.abs(exponent) < 1e-3, series, xp.expm1(exponent) - exponent)
    return alpha * xp.exp(exponent), xp.log(4 * u * u * v) <= logit - alpha * excess


def _poisson(xp: Namespace, draws: _Draws, rate: Array) -> None:
    draws.by_inversion(rate < REJECTION_FROM, xp.exp(-rate), rate, xp.zeros_like(rate))
    draws.by_rejection(rate >= REJECTION_FROM, _hormann_poisson, rate)


def _hormann_poisson(xp: Namespace, u: Array, v: Array, rate: Array) -> tuple[Array, Array]:
    """Hoermann's transformed rejection, PTRS (1993)."""
    b = 0.931 + 2.53 * xp.sqrt(rate)
    offset, slope = _transformed(xp, u, -0.059 + 0.02483 * b, b)
    count = xp.floor(offset + rate + 0.43)
    hat = xp.log(v * (1.1239 + 1.1328 / (b - 3.4)) / slope)
    return count, (count >= 0) & (hat <= _log_poisson(xp, count, rate))


def _binomial(xp: Namespace, draws: _Draws, trials: Array, chance: Array) -> None:
    """It counts the rarer of the two outcomes."""
    rare = xp.minimum(chance, 1 - chance)
    odds, is_few = rare / (1 - rare), trials * rare < REJECTION_FROM
    draws.by_inversion(is_few, xp.exp(trials * xp.log1p(-rare)), (trials + 1) * odds, odds)
    draws.by_rejection(~is_few, _hormann_binomial, trials, rare)
    draws.out = xp.where(chance > 0.5, trials - draws.out, draws.out)


def _hormann_binomial(xp: Namespace, u: Array, v: Array, n: Array, p: Array) -> tuple[Array, Array]:
    """Hoermann's transformed rejection, BTRS (1993)."""

    def log_weight(count: Array) -> Array:
        return _log_poisson(xp, count, n * p) + _log_poisson(xp, n - count, n - n * p)

    deviation = xp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    offset, slope = _transformed(xp, u, -0.0873 + 0.0248 * b + 0.01 * p, b)
    count, mode = xp.floor(offset + n * p + 0.5), xp.floor((n + 1) * p)
    hat = xp.log(v * (2.83 + 5.1 / b) * deviation / slope)
    return count, (count >= 0) & (count <= n) & (hat <= log_weight(count) - log_weight(mode))


def _transformed(xp: Namespace, u: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Hoermann's map from a uniform number to a distance from the mean, and its derivative."""
    margin = 0.5 - xp.abs(u - 0.5)
    return (2 * a / margin + b) * (u - 0.5), a / (margin * margin) + b


def _log_poisson(xp: Namespace, count: Array, rate: Array) -> Array:
    """A count's log probability. For a large count, Stirling's series avoids cancelling."""
    direct = count * xp.log(rate) - rate - xp.special.gammaln(count + 1)
    ratio = (count - rate) / (count + rate)
    deviance = (count - rate) * ratio + 2 * count * xp.where(
        xp.abs(ratio) < 1e-3, ratio**3 * (1 / 3 + ratio * ratio / 5), xp.arctanh(ratio) - ratio
    )
    stirling = -deviance - 0.5 * (xp.log(count) + math.log(math.tau)) - 1 / (12 * count)
    return xp.where(count < 1e4, direct, stirling)


_DISTRIBUTIONS: dict[str, Callable[..., None]] = {
    "gamma": _gamma,
    "poisson": _poisson,
    "binomial": _binomial,
}
