"""Padding by copying slices. A margin before the data is handled as one after it, reversed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Margins: TypeAlias = Sequence[tuple[int, int]]


def _margin_bytes(x: Array, *, margins: Margins, mode: str, value: float) -> int:
    """NumPy buffers a copy between parts of one array."""
    kept = math.prod(n + min(a, 0) + min(b, 0) for n, (a, b) in zip(x.shape, margins, strict=True))
    return int(x.dtype.itemsize * (math.prod(_padded(x, margins)) - kept) * (mode != "constant"))


@kernel("pad", moves=True, scratch=_margin_bytes)
def pad(xp: Namespace, x: Array, *, margins: Margins, mode: str, value: float) -> Array:
    result = xp.empty(_padded(x, margins), x.dtype)
    if not result.size:
        return result
    result[_inside(result, margins)] = x[_kept(x, margins)]
    # An earlier axis fills the corners with unwritten memory, and a later axis overwrites them.
    for body, margin in _sides(xp, result, margins):
        if mode == "constant":
            margin[...] = xp.full((), value, x.dtype)
        elif mode == "edge" or len(body) == 1:
            margin[...] = body[-1:]
        else:
            filled = 0
            for source, part in _first_period(body, margin, mode):
                part[...] = source
                filled += len(part)
            while filled < len(margin):
                margin[filled : 2 * filled] = margin[: min(filled, len(margin) - filled)]
                filled *= 2
    return result


@kernel(
    "pad_bp", scratch=lambda x, gradient, margins, mode: 24 * gradient.size * (mode != "constant")
)
def pad_bp(xp: Namespace, x: Array, gradient: Array, *, margins: Margins, mode: str) -> Array:
    if mode != "constant" and gradient.size:
        gradient = xp.copy(gradient, order="C")
        for body, margin in reversed(list(_sides(xp, gradient, margins))):
            if mode == "edge" or len(body) == 1:
                body[-1:] += margin.sum(axis=0, dtype=xp.float64)
                continue
            period = sum(map(len, _period_pieces(body, mode)))
            for source, part in _first_period(body, _sum_of_periods(xp, margin, period), mode):
                xp.add(source, part, out=source)
    inside = gradient[_inside(gradient, margins)]
    if inside.shape == x.shape:
        return xp.copy(inside, order="C")
    result = xp.zeros(x.shape, gradient.dtype)  # Negative margins cut some of x off.
    result[_kept(x, margins)] = inside
    return result


def _padded(x: Array, margins: Margins) -> tuple[int, ...]:
    return tuple([size + sum(pair) for size, pair in zip(x.shape, margins, strict=True)])


def _inside(padded: Array, margins: Margins) -> tuple[Any, ...]:
    pairs = zip(padded.shape, margins, strict=True)
    return (*[slice(max(before, 0), size - max(after, 0)) for size, (before, after) in pairs], ...)


def _kept(x: Array, margins: Margins) -> tuple[Any, ...]:
    return _inside(x, [(-before, -after) for before, after in margins])


def _sides(xp: Namespace, padded: Array, margins: Margins) -> Iterator[tuple[Array, Array]]:
    """For each margin, views of the data (the body) and of the margin, with that axis first."""
    for axis, (before, after) in enumerate(margins):
        line = xp.swapaxes(padded, axis, 0)
        for view, start, width in [(line, before, after), (line[::-1], after, before)]:
            if width > 0:
                yield view[max(start, 0) : -width], view[-width:]


def _period_pieces(body: Array, mode: str) -> list[Array]:
    """The pieces that make up one period of the margin after the body."""
    if mode == "wrap":
        return [body]
    return [body[::-1], body] if mode == "symmetric" else [body[-2::-1], body[1:]]


def _first_period(body: Array, margin: Array, mode: str) -> Iterator[tuple[Array, Array]]:
    """Pairs of a part of the body, and the part of the margin's first period that copies it."""
    for run in _period_pieces(body, mode):
        yield run[: len(margin)], margin[: len(run)]
        margin = margin[len(run) :]


def _sum_of_periods(xp: Namespace, margin: Array, period: int) -> Array:
    if len(margin) <= period:
        return margin
    rest = len(margin) % period
    periods = margin[: len(margin) - rest].reshape((-1, period, *margin.shape[1:]))
    total = periods.sum(axis=0, dtype=xp.float64)
    total[:rest] += margin[len(margin) - rest :]
    return total
