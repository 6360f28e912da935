"""Softmax, its logarithm and their gradients, accurate even where a probability rounds to 1."""

from collections.abc import Callable
from functools import partial

from opwire_kernels.checks import all_finite
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

DOMINANT = 0.75
"""A probability above this is so near 1 that gradients treat it apart. A row has at most one."""


@kernel("softmax", scratch=32)
def softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    powers = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    powers /= xp.sum(powers, axis=axis, dtype=xp.float64, keepdims=True).astype(x.dtype)
    return powers


@kernel("log_softmax", scratch=40)
def log_softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    shifted = x - xp.max(x, axis=axis, keepdims=True)
    # The largest terms, each 1, are counted apart so that the small ones do not round away.
    is_top = shifted == 0
    rest = xp.sum(xp.exp(shifted) - is_top, axis=axis, dtype=xp.float64, keepdims=True)
    rest += xp.sum(is_top, axis=axis, keepdims=True) - 1
    shifted -= xp.log1p(rest).astype(x.dtype)
    return shifted


@kernel("softmax_grad", scratch=56)
def softmax_grad(xp: Namespace, x: Array, gradient: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    total = partial(_total, xp, axis)

    def slopes(x: Array, g: Array) -> Array:
        # A shift of g changes nothing, and this one makes the dominant term exactly 0.
        shifted = g - total(xp.where(x > DOMINANT, g, 0))
        return x * (shifted * total(x) - total(shifted * x))

    if all_finite(xp, plain := slopes(x, gradient)):
        return plain
    del plain
    return _rescaled(xp, slopes, x, xp.where(x == 0, 0, gradient), axis)


@kernel("log_softmax_grad", scratch=56)
def log_softmax_grad(xp: Namespace, x: Array, gradient: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    total, is_top = partial(_total, xp, axis), x > DOMINANT

    def slopes(x: Array, g: Array) -> Array:
        # The dominant element's own terms cancel algebraically, so its sums leave them out.
        of_others = total(xp.where(is_top, 0, x)), total(xp.where(is_top, 0, g))
        at_top = g * of_others[0] - x * of_others[1]
        return xp.where(is_top, at_top, g * total(x) - x * total(g))

    if all_finite(xp, plain := slopes(x, gradient)):
        return plain
    del plain
    return _rescaled(xp, slopes, x, gradient, axis)


def _total(xp: Namespace, axis: tuple[int, ...], terms: Array) -> Array:
    return xp.sum(terms, axis=axis, dtype=xp.float64, keepdims=True).astype(terms.dtype)


def _rescaled(
    xp: Namespace, slopes: Callable[..., Array], x: Array, g: Array, axis: tuple[int, ...]
) -> Array:
    """Retries with a huge g scaled down, since the slopes are linear in g. A g of zeros gives 0."""
    largest = xp.max(xp.abs(g), axis=axis, keepdims=True)
    scale = xp.where(largest > 2.0**64, 2.0**32, 1).astype(g.dtype)
    return xp.where(largest == 0, 0, slopes(x, g / scale) * scale)
