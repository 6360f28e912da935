"""NumPy's `Generator`, over the draws that take a key."""

import secrets
from typing import Any

import numpy as np
import numpy.typing as npt

from opwire.array._array import Array, call
from opwire.array._cell import write_lock
from opwire.array._namespace import asarray, wrapped
from opwire.functions.arguments import Ints, as_ints

_draws, _linalg = wrapped("random"), wrapped("linalg")


class Generator:
    """Draws on the server, each with a new key. The numbers are not those of NumPy's generator."""

    __module__ = "opwire.array.random"

    def __init__(self, seed: int | None = None, *, device: Any = None) -> None:
        self._key = _draws["key"](secrets.randbits(64) if seed is None else seed, device=device)
        self._count = asarray(0, device=self._key.device)  # An array, so that `jit` advances it.

    def _draw(self, name: str, *args: Any, **named: Any) -> Array:
        with write_lock:  # Or two threads could draw the same numbers.
            key = _draws["fold_in"](self._key, self._count)
            self._count += 1
        drawn: Array = _draws[name](key, *args, **named)
        return drawn

    def random(self, size: Ints | None = None, dtype: npt.DTypeLike | None = None) -> Array:
        return self._draw("uniform", size, dtype)

    def uniform(self, low: Any = 0, high: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("uniform", size, low=low, high=high)

    def standard_normal(
        self, size: Ints | None = None, dtype: npt.DTypeLike | None = None
    ) -> Array:
        return self._draw("normal", size, dtype)

    def normal(self, loc: Any = 0, scale: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("normal", size, loc=loc, scale=scale)

    def lognormal(self, mean: Any = 0, sigma: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("lognormal", size, mean=mean, sigma=sigma)

    def exponential(self, scale: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("exponential", size, scale=scale)

    def gamma(self, shape: Any, scale: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("gamma", shape, size, scale=scale)

    def beta(self, a: Any, b: Any, size: Ints | None = None) -> Array:
        return self._draw("beta", a, b, size)

    def binomial(self, n: int, p: Any, size: Ints | None = None) -> Array:
        return self._draw("binomial", n, p, size)

    def poisson(self, lam: Any = 1, size: Ints | None = None) -> Array:
        return self._draw("poisson", lam, size)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Ints | None = None,
        dtype: npt.DTypeLike | None = None,
        endpoint: bool = False,
    ) -> Array:
        low, high = (0, low) if high is None else (low, high)
        return self._draw("integers", size, low, np.add(high, 1) if endpoint else high, dtype)

    def multivariate_normal(self, mean: Any, cov: Any, size: Ints = ()) -> Array:
        """`cov` may be singular. If it is not positive semidefinite, the numbers are NaN."""
        variances, axes = _linalg["eigh"](asarray(cov, dtype=float, device=self._key.device))
        is_rounding = abs(variances) <= 1e-8 * variances[-1]
        spreads = call("sqrt", call("where", is_rounding, abs(variances), variances))
        drawn: Array = mean + (self.normal(size=(*as_ints(size), len(axes))) * spreads) @ axes.T
        return drawn

    def choice(
        self, a: Any, size: Ints | None = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Array:
        return self._draw("choice", _plain(a), () if size is None else size, replace, p, axis)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        return self._draw("permutation", _plain(x), axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        if not isinstance(x, Array):
            raise TypeError(f"shuffle: expected an Array to write to, got a {type(x).__name__}")
        x[...] = self.permutation(x, axis)


def _plain(population: Any) -> Any:
    return int(population) if isinstance(population, np.integer) else population


def default_rng(seed: int | Generator | None = None, *, device: Any = None) -> Generator:
    """A generator with NumPy's methods. The same seed gives the same numbers on every server."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)
