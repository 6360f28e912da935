"""Histograms with bins of equal width. Each value goes to the bin that exact arithmetic gives."""

import math
from typing import Any, TypeAlias

from opwire_kernels.errors import BadValueError
from opwire_kernels.layout import cached_blocks
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Number: TypeAlias = int | float
Terms: TypeAlias = list[tuple[Array, Array]]
"""A sum of products, each of int64 and of float64 factors."""

_MARGIN = 2.0**-48
"""A bound on the relative error of `_estimated_bins`."""


def _scratch(values: Array, *_: Array, **__: Any) -> int:
    return int(16 * values.size + 256 * cached_blocks(values.size).step)


@kernel("histogram", scratch=_scratch, cost=4)
def histogram(xp: Namespace, values: Array, values_range: Array = None, *, num_bins: int) -> Array:
    """Without a range, the bins run from the smallest value to the largest."""
    if values_range is not None:
        low, high = ends = values_range.reshape(2).tolist()
        if not -math.inf < low < high < math.inf:
            raise BadValueError(f"values_range: expected finite values that rise, got {ends}")
        return _counts(xp, values, low, high, num_bins)
    if not values.size:
        return xp.zeros(num_bins, xp.int64)
    low, high = ends = [values.min().item(), values.max().item()]
    if not all(map(math.isfinite, ends)):
        raise BadValueError(f"values: expected finite values, got a range of {ends}")
    if low == high:
        return xp.bincount(xp.zeros(1, xp.int64), minlength=num_bins) * values.size
    return _counts(xp, values, low, high, num_bins)


def _counts(xp: Namespace, values: Array, low: Number, high: Number, num_bins: int) -> Array:
    flat, ids = values.reshape(-1), xp.empty(values.size, xp.int64)
    # In a narrow range with whole ends, a whole number is on an edge or safely away from it.
    is_coarse = not (low % 1 or high % 1) and (high - low) * num_bins * _MARGIN < 0.25
    tolerance = 2 * _MARGIN * num_bins
    for start in (starts := cached_blocks(flat.size)):
        block, bins = flat[start : start + starts.step], ids[start : start + starts.step]
        parts = _as_floats(xp, block, max(-low, high))
        places = _estimated_bins(xp, parts, low, high, num_bins)
        bins[...] = places
        if is_coarse and (block.dtype.kind != "f" or _are_whole(xp, block)):
            continue
        places -= bins
        if math.isnan(nearest := places.min().item()):
            raise BadValueError("values: expected values that fall in some bin, got nan")
        if nearest < tolerance:  # Decide exactly for the values that are just above an edge.
            edges = bins[near := xp.flatnonzero(places < tolerance)]
            terms = [(num_bins, part[near].astype(xp.float64, copy=False)) for part in parts]
            for factor, end in (edges - num_bins, low), (-edges, high):
                terms += [(factor, xp.asarray(part)) for part in _halves(end) if part]
            bins[near] = edges - _is_negative(xp, terms, max(-low, high), num_bins)
    return xp.bincount(ids, minlength=num_bins)


def _are_whole(xp: Namespace, values: Array) -> bool:
    return bool(values[0].item().is_integer() and (xp.trunc(values) == values).all())


def _as_floats(xp: Namespace, values: Array, largest: Number) -> list[Array]:
    """Arrays that add up to the values, and that float64 holds exactly up to `largest`."""
    if values.dtype.kind == "f" or values.itemsize < 8 or largest < 2**53:
        return [values]
    low_bits = values & 0x7FF
    return [values - low_bits, low_bits]


def _halves(number: Number) -> tuple[float, float]:
    """Two floats that add up to the number."""
    return float(number), float(number - int(float(number)) if isinstance(number, int) else 0)


def _estimated_bins(
    xp: Namespace, parts: list[Array], low: Number, high: Number, num_bins: int
) -> Array:
    """How many bins each value is from `low`. Any rounding error makes it slightly too large."""
    (low, low_rest), (high, high_rest) = _halves(low), _halves(high)
    first, exponent = parts[0], math.frexp(max(-low, high))[1]
    if abs(exponent) > 512:  # The range, or its reciprocal, could overflow.
        first = xp.ldexp(first.astype(xp.float64), -exponent)
        low, high = math.ldexp(low, -exponent), math.ldexp(high, -exponent)
        low_rest, high_rest, parts = 0, 0, parts[:1]
    places = xp.subtract(first, xp.float64(low), dtype=xp.float64)
    if len(parts) > 1 or low_rest:
        places += sum(parts[1:], -low_rest)
    places *= num_bins / ((high - low) + (high_rest - low_rest)) * (1 + _MARGIN / 2)
    return xp.clip(places, 0.5, num_bins - 0.5, out=places)


def _is_negative(xp: Namespace, terms: Terms, largest: Number, largest_factor: int) -> Array:
    """Whether a sum of products is exactly below 0, by long multiplication from the top digits."""
    bound = len(terms) * largest_factor  # The digits still to come add less than this.
    bits, exponent = 61 - bound.bit_length(), math.frexp(largest)[1] + 1
    total = xp.zeros(terms[0][1].shape, xp.int64)
    while terms and (xp.abs(total) < bound).any():
        total, exponent, remaining = xp.clip(total, -bound, bound) << bits, exponent - bits, []
        for factor, part in terms:
            digits = xp.trunc(xp.ldexp(part, -exponent))
            total += factor * digits.astype(xp.int64)
            if (rest := part - xp.ldexp(digits, exponent)).any():
                remaining.append((factor, rest))
        terms = remaining
    return total < 0
