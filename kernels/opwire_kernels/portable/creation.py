"""Evenly spaced numbers. Each is start + k * step, in about twice the digits of float64."""

import math
from typing import Any, NamedTuple

from opwire_kernels import rounding
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.layout import cached_blocks
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SHORT = 1 << 15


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
        """How many elements come before the sign changes or is lost."""
        if self.start * self.step >= 0:
            return 0
        return min(-(self.start // self.step), self.size)


@kernel("progression", scratch=lambda size, **_: 96 * cached_blocks(size).step)
def progression(xp: Namespace, *, dtype: Any, **terms: int) -> Array:
    line = _Progression(**terms)
    if 0 < line.size <= _SHORT and dtype.kind in "iuf" and _is_plain(line, dtype):
        numerators = xp.arange(line.start, line.at(line.size), line.step, dtype=xp.int64)
        denominator = line.divisor << line.shift
        return (numerators / denominator if denominator > 1 else numerators).astype(dtype)
    out = xp.empty(line.size, dtype)
    if line.size:
        (_write_integers if dtype.kind in "iu" else _write_floats)(xp, line, out)
    return out


def _is_plain(line: _Progression, dtype: Any) -> bool:
    """Whether float64 holds every numerator and the denominator, so that one division will do.

    For a narrower dtype they must be so short that rounding the quotient cannot make a false tie.
    """
    largest = max(abs(line.start), abs(line.at(line.size)), line.divisor << line.shift)
    return line.step != 0 and largest < (2**51 if dtype == "float64" else 2**26)


def _write_integers(xp: Namespace, line: _Progression, out: Array) -> None:
    """Truncated towards zero. Every element fits, so wrapping on the way does no harm."""
    length, turn = cached_blocks(line.size).step, line.before_zero()
    places, (whole, rest) = xp.arange(length, dtype=xp.uint64), divmod(line.step, line.divisor)
    wholes, rests = places * (whole % 2**64), places * rest if rest else None
    for first, end in (0, turn), (turn, line.size):
        is_negative = line.at(first) + line.at(end - 1) < 0
        for at in range(first, end, length):
            checkpoint()
            size = min(length, end - at)
            base, carry = divmod(line.at(at) + is_negative * (line.divisor - 1), line.divisor)
            block = wholes[:size] + base % 2**64
            if rests is not None:
                block += (rests[:size] + carry) // line.divisor
            out[at : at + size] = block


def _write_floats(xp: Namespace, line: _Progression, out: Array) -> None:
    """Each number is split into a multiple of one unit, which adds exactly, and a remainder."""
    largest = max(abs(line.start), abs(line.at(line.size - 1))) // line.divisor + 1
    exponent = largest.bit_length() - line.shift
    scale = exponent if abs(exponent) > 512 else 0  # Else a part could leave the range.
    unit, coarseness = 2.0 ** (exponent - scale - 52), largest.bit_length()

    def split(numerator: int) -> tuple[float, float]:
        units, rest = divmod(abs(numerator) << 52, line.divisor << coarseness)
        signed_unit = -unit if numerator < 0 else unit
        return units * signed_unit, rest / (1 << coarseness) * signed_unit

    blocks, (big_step, small_step) = cached_blocks(line.size), split(line.step)
    places = xp.arange(blocks.step, dtype=xp.float64)
    bigs, smalls = places * big_step, xp.multiply(places, small_step, out=places)
    buffer = xp.empty_like(smalls)
    for at in blocks:
        block, (big, small) = out[at : at + blocks.step], split(line.at(at))
        values = xp.add(bigs[: block.size], big, out=block if out.itemsize == 8 else None)
        if small or small_step:
            rests = xp.add(smalls[: block.size], small, out=buffer[: block.size])
            if line.divisor > 1:
                rests /= line.divisor
            if exponent > 53 and out.itemsize < 8:
                values = _sum_rounded_to_odd(xp, values, rests)
            else:
                values += rests
        if scale or values is not block:
            _store(xp, xp.ldexp(values, scale) if scale else values, block)
    # Close to zero the two parts cancel, so the element on each side of it is worked out alone.
    for at in {max(turn := line.before_zero(), 1) - 1, min(turn, line.size - 1)}:
        if (at or line.start) and abs(line.at(at)) << 16 < largest * line.divisor:
            _store(xp, xp.full(1, line.at(at) / (line.divisor << line.shift)), out[at : at + 1])


def _store(xp: Namespace, values: Array, out: Array) -> None:
    is_plain = not rounding.rounds_twice(values.dtype, out.dtype)
    out[...] = values if is_plain else rounding.narrowed(xp, values, out.dtype)


def _sum_rounded_to_odd(xp: Namespace, big: Array, small: Array) -> Array:
    """An inexact sum gets a last bit of 1, so that a narrower dtype cannot take it for a tie."""
    total = big + small
    error = small - (total - big)
    is_even = (total.view(xp.int64) & 1) == 0
    return xp.where(is_even & (error != 0), xp.nextafter(total, error * math.inf), total)
