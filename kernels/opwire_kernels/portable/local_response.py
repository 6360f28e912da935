"""Local response normalization, right even where a square is out of range."""

from functools import partial
from typing import Any

from opwire_kernels.extended import Number, evaluate, moved
from opwire_kernels.portable.shape import fitted
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, *others: Array, depth: int, **_: Any) -> int:
    """The last axis is padded by `depth` at each end."""
    padding = 2 * min(depth / max(x.shape[-1], 1), 1)
    per_element = 24 if x.dtype.itemsize < 8 else 112
    return int(x.size * per_element * (2 + len(others) + padding))


@kernel("neighbor_sum", scratch=_scratch, cost=8)
def neighbor_sum(xp: Namespace, x: Array, *, depth: int) -> Array:
    return evaluate(xp, partial(_window_sums, xp, depth), x) if x.size else x.copy()


@kernel("lrn", scratch=_scratch, cost=16)
def lrn(xp: Namespace, x: Array, *, depth: int, bias: float, alpha: float, beta: float) -> Array:
    def formula(x: Number) -> Number:
        return x / (_window_sums(xp, depth, x * x) * alpha + bias) ** beta

    return evaluate(xp, formula, x) if x.size else x.copy()


@kernel("lrn_bp", scratch=_scratch, cost=32)
def lrn_bp(
    xp: Namespace, x: Array, gradient: Array, *, depth: int, bias: float, alpha: float, beta: float
) -> Array:
    def formula(x: Number, g: Number) -> Number:
        base = _window_sums(xp, depth, x * x) * alpha + bias
        direct = g / base**beta
        return direct - _window_sums(xp, depth, direct * x / base) * x * (2.0 * alpha * beta)

    return evaluate(xp, formula, x, fitted(gradient, x)) if x.size else x.copy()


def _window_sums(xp: Namespace, depth: int, x: Number) -> Number:
    """Builds each window from sums of 1, 2, 4... elements. Differences of a cumsum would cancel."""
    size = x.shape[-1]
    depth = min(depth, size - 1)

    def padded(part: Array) -> Array:
        wider = xp.zeros_like(part, shape=(*part.shape[:-1], size + 2 * depth))
        wider[..., depth : depth + size] = part
        return wider

    # Both copies keep the order of x in memory, where the last axis is often not the innermost.
    spans = moved(padded, x)
    total, covered = moved(lambda part: part[..., :size].copy("K"), spans), 1
    for bit in range(depth.bit_length()):
        spans = spans[..., : -(2**bit)] + spans[..., 2**bit :]
        if depth >> bit & 1:
            total += spans[..., covered : covered + size]
            covered += 2 ** (bit + 1)
    return total
