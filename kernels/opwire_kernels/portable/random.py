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
SPARE_STREAM = 2**30
"""No attempt gets this far."""
_TERMS_AT_ONCE = 8


@kernel("fresh_seed")
def fresh_seed(xp: Namespace) -> Array:
    return xp.full((), secrets.randbits(63), xp.int64)


@kernel("sample", elementwise=True, cost=40, scratch=320)
def sample(xp: Namespace, key: Array, position: Array, *others: Array, distribution: str) -> Array:
    """The others are the halves of stream 0's blocks, and then the parameters, in float64."""
    flat = [xp.broadcast_to(x, position.shape).reshape(-1) for x in (key, position, *others)]
    draws = _Draws(xp, *flat[:4])
    _DISTRIBUTIONS[distribution](xp, draws, *flat[4:])
    return draws.out.reshape(position.shape)


class _Draws:
    def __init__(self, xp: Namespace, key: Array, position: Array, *first: Array) -> None:
        self._xp, self._key, self._position, self._first = xp, key, position, first
        self.out = xp.zeros(position.size, xp.float64)

    def uniforms(self, at: Array, stream: int) -> list[Array]:
        """Two for each of these elements, both above 0 and below 1."""
        xp = self._xp
        if stream:
            halves = philox(self._key[at], self._position[at], xp.full(1, stream, xp.uint64))
        else:
            halves = self._first[0][at], self._first[1][at]
        return [((bits >> 12).view(xp.int64) + 0.5) * 2.0**-52 for bits in halves]

    def by_rejection(self, chosen: Array, attempt: _Attempt, *parameters: Array) -> None:
        at, stream = self._xp.flatnonzero(chosen), 0
        while at.size:
            given = [x[at] for x in parameters]
            self.out[at], is_accepted = attempt(self._xp, *self.uniforms(at, stream), *given)
            at, stream = at[self._xp.flatnonzero(~is_accepted)], stream + 1

    def by_inversion(self, chosen: Array, first: Array, a: Array, b: Array) -> None:
        """Counts for which P(0) = first, and P(k) = (a / k - b) * P(k - 1)."""
        at = self._xp.flatnonzero(chosen)
        term, a, b = first[at], a[at], b[at]
        rest, start = self.uniforms(at, 0)[0], 1
        while at.size and start < LONGEST_SUM:
            counts = self._xp.full(at.size, start - 1.0)
            for count in range(start, start + _TERMS_AT_ONCE):
                rest -= term
                term *= self._xp.maximum(a / count - b, 0)
                counts += (goes_on := (rest > 0) & (term > 0))
            self.out[at], left = counts, self._xp.flatnonzero(goes_on)
            at, term, a, b, rest = (x[left] for x in (at, term, a, b, rest))
            start += _TERMS_AT_ONCE


def _gamma(xp: Namespace, draws: _Draws, alpha: Array) -> None:
    """Below 1, a draw for alpha + 1 is scaled by u^(1 / alpha)."""
    draws.by_rejection(alpha > 0, _cheng, xp.where(alpha < 1, alpha + 1, alpha))
    at = xp.flatnonzero(alpha < 1)
    draws.out[at] *= xp.exp(xp.log(draws.uniforms(at, SPARE_STREAM)[0]) / alpha[at])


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
    is_accepted, at = _squeezed(xp, u, v <= 0.9277 - 3.6224 / (b - 2))
    hat = xp.log(v[at] * (1.1239 + 1.1328 / (b[at] - 3.4)) / slope[at])
    is_accepted[at] = hat <= _log_poisson(xp, count[at], rate[at])
    return count, is_accepted & (count >= 0)


def _binomial(xp: Namespace, draws: _Draws, trials: Array, chance: Array) -> None:
    """It counts the rarer of the two outcomes."""
    rare = xp.minimum(chance, 1 - chance)
    odds, is_few = rare / (1 - rare), trials * rare < REJECTION_FROM
    draws.by_inversion(is_few, xp.exp(trials * xp.log1p(-rare)), (trials + 1) * odds, odds)
    draws.by_rejection(~is_few, _hormann_binomial, trials, rare)
    draws.out = xp.where(chance > 0.5, trials - draws.out, draws.out)


def _hormann_binomial(xp: Namespace, u: Array, v: Array, n: Array, p: Array) -> tuple[Array, Array]:
    """Hoermann's transformed rejection, BTRS (1993)."""
    deviation = xp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    offset, slope = _transformed(xp, u, -0.0873 + 0.0248 * b + 0.01 * p, b)
    count = xp.floor(offset + n * p + 0.5)
    is_inside = (count >= 0) & (count <= n)
    is_accepted, at = _squeezed(xp, u, v <= 0.92 - 4.2 / b)
    hat = xp.log(v[at] * (2.83 + 5.1 / b[at]) * deviation[at] / slope[at])
    n, p = n[at], p[at]
    here, at_mode = (
        _log_poisson(xp, k, n * p) + _log_poisson(xp, n - k, n - n * p)
        for k in (count[at], xp.floor((n + 1) * p))
    )
    is_accepted[at] = hat <= here - at_mode
    return count, is_accepted & is_inside


def _squeezed(xp: Namespace, u: Array, is_low: Array) -> tuple[Array, Array]:
    """Which candidates are surely accepted, and the places of the rest."""
    is_accepted = is_low & (xp.abs(u - 0.5) <= 0.43)
    return is_accepted, xp.flatnonzero(~is_accepted)


def _transformed(xp: Namespace, u: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Hoermann's map from a uniform number to a distance from the mean, and its derivative."""
    margin = 0.5 - xp.abs(u - 0.5)
    return (2 * a / margin + b) * (u - 0.5), a / (margin * margin) + b


def _log_poisson(xp: Namespace, count: Array, rate: Array) -> Array:
    """A count's log probability. For a large count, Stirling's series avoids cancelling."""
    logs = count * xp.log(rate) - rate - xp.special.gammaln(count + 1)
    at = xp.flatnonzero(count >= 1e4)
    count, rate = count[at], rate[at]
    ratio = (count - rate) / (count + rate)
    series = ratio * ratio * ratio * (1 / 3 + ratio * ratio / 5)
    excess = xp.where(xp.abs(ratio) < 1e-3, series, xp.arctanh(ratio) - ratio)
    deviance = (count - rate) * ratio + 2 * count * excess
    logs[at] = -deviance - 0.5 * xp.log(math.tau * count) - 1 / (12 * count)
    return logs


_DISTRIBUTIONS: dict[str, Callable[..., None]] = {
    "gamma": _gamma,
    "poisson": _poisson,
    "binomial": _binomial,
}
