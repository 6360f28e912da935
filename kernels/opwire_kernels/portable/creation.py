"""Evenly spaced numbers. Each is start + k * step, computed to about twice float64's digits."""

import math
from typing import Any, NamedTuple

from opwire_kernels import rounding
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.layout import cached_blocks
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SHORT = 1 << 15
"""Up to this many elements are computed at once, without blocks."""


class _Progression(NamedTuple):
    """Element k is (start + k * step) / (divisor * 2^shift)."""

    start: int
    step: int
    divisor: int
    shift: int
    size: int

    def at(self, place: int) -> int:
        return self.start + place * self.step

    def before_zero(self) -> int:
        """How many elements come before zero is reached or crossed. 0 if they move away from it."""
        if self.start * self.step >= 0:
            return 0
        return min(-(self.start // self.step), self.size)


@kernel("progression", scratch=lambda size, **_: 96 * cached_blocks(size).step)
def progression(xp: Namespace, *, dtype: Any, **terms: int) -> Array:
    seq = _Progression(**terms)
    if 0 < seq.size <= _SHORT and dtype.kind in "iuf" and _fits_one_division(seq, dtype):
        numerators = xp.arange(seq.start, seq.at(seq.size), seq.step, dtype=xp.int64)
        denominator = seq.divisor << seq.shift
        return (numerators / denominator if denominator > 1 else numerators).astype(dtype)
    out = xp.empty(seq.size, dtype)
    if seq.size:
        (_write_integers if dtype.kind in "iu" else _write_floats)(xp, seq, out)
    return out


def _fits_one_division(seq: _Progression, dtype: Any) -> bool:
    """Whether float64 holds every numerator and the denominator, so that one division will do.

    For a narrower dtype they must be so short that rounding the quotient twice does no harm.
    """
    largest = max(abs(seq.start), abs(seq.at(seq.size)), seq.divisor << seq.shift)
    return seq.step != 0 and largest < (2**51 if dtype == "float64" else 2**26)


def _write_integers(xp: Namespace, seq: _Progression, out: Array) -> None:
    """Truncates towards zero. Every element fits the dtype, so wrapping on the way does no harm."""
    length, crossing = cached_blocks(seq.size).step, seq.before_zero()
    places, (whole, rest) = xp.arange(length, dtype=xp.uint64), divmod(seq.step, seq.divisor)
    wholes, rests = places * (whole % 2**64), places * rest if rest else None
    for first, end in (0, crossing), (crossing, seq.size):
        is_negative = seq.at(first) + seq.at(end - 1) < 0
        for at in range(first, end, length):
            checkpoint()
            size = min(length, end - at)
            base, carry = divmod(seq.at(at) + is_negative * (seq.divisor - 1), seq.divisor)
            block = wholes[:size] + base % 2**64
            if rests is not None:
                block += (rests[:size] + carry) // seq.divisor
            out[at : at + size] = block


def _write_floats(xp: Namespace, seq: _Progression, out: Array) -> None:
    """Each number is split into a multiple of one unit, which adds exactly, and a remainder."""
    largest = max(abs(seq.start), abs(seq.at(seq.size - 1))) // seq.divisor + 1
    exponent = largest.bit_length() - seq.shift
    scale = exponent if abs(exponent) > 512 else 0  # Keeps both parts in float64's range.
    unit, coarseness = 2.0 ** (exponent - scale - 52), largest.bit_length()

    def split(numerator: int) -> tuple[float, float]:
        units, rest = divmod(abs(numerator) << 52, seq.divisor << coarseness)
        signed_unit = -unit if numerator < 0 else unit
        return units * signed_unit, rest / (1 << coarseness) * signed_unit

    blocks, (big_step, small_step) = cached_blocks(seq.size), split(seq.step)
    places = xp.arange(blocks.step, dtype=xp.float64)
    bigs, smalls = places * big_step, xp.multiply(places, small_step, out=places)
    buffer = xp.empty_like(smalls)
    for at in blocks:
        block, (big, small) = out[at : at + blocks.step], split(seq.at(at))
        values = xp.add(bigs[: block.size], big, out=block if out.itemsize == 8 else None)
        if small or small_step:
            rests = xp.add(smalls[: block.size], small, out=buffer[: block.size])
            if seq.divisor > 1:
                rests /= seq.divisor
            if exponent > 53 and out.itemsize < 8:
                values = _sum_rounded_to_odd(xp, values, rests)
            else:
                values += rests
        if scale or values is not block:
            _store(xp, xp.ldexp(values, scale) if scale else values, block)
    # Close to zero the two parts cancel, so the element on each side of it is worked out alone.
    for at in {max(crossing := seq.before_zero(), 1) - 1, min(crossing, seq.size - 1)}:
        if (at or seq.start) and abs(seq.at(at)) << 16 < largest * seq.divisor:
            _store(xp, xp.full(1, seq.at(at) / (seq.divisor << seq.shift)), out[at : at + 1])


def _store(xp: Namespace, values: Array, out: Array) -> None:
    rounds_twice = rounding.rounds_twice(values.dtype, out.dtype)
    out[...] = rounding.narrowed(xp, values, out.dtype) if rounds_twice else values


def _sum_rounded_to_odd(xp: Namespace, big: Array, small: Array) -> Array:
    """An inexact sum gets a last bit of 1, so that a narrower dtype cannot take it for a tie."""
    total = big + small
    error = small - (total - big)
    is_even = (total.view(xp.int64) & 1) == 0
    return xp.where(is_even & (error != 0), xp.nextafter(total, error * math.inf), total)
