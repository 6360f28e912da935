"""Reductions over the rows that share a segment id, and their gradients."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import integer_sums
from opwire_kernels.checks import is_deferred
from opwire_kernels.extended import Number, are_moderate, chosen, mantissa_of, moved, rounded, wide
from opwire_kernels.folding import OPERATIONS, Fold, Load
from opwire_kernels.indices import checked_segment_count, checked_segment_ids
from opwire_kernels.portable.fold import Combine, by_id, folded, folding, scan_by_id, segment_sizes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _row_shape(data: Array, segment_ids: Array) -> tuple[int, ...]:
    """The shape of one row. If the ids lack the shape of data's leading axes, they index axis 0."""
    leading = segment_ids.ndim
    return tuple(data.shape[leading if data.shape[:leading] == segment_ids.shape else 1 :])


def _rows(data: Array, segment_ids: Array) -> Array:
    return data.reshape(segment_ids.size, math.prod(_row_shape(data, segment_ids)))


def _load(
    data: Array, ids: Array, *, num_segments: int, combine: str, power: float = 0, empty: Any = None
) -> Load:
    rows, width, kind = ids.size, math.prod(_row_shape(data, ids)), data.dtype.kind
    other_bytes = 0 if ids.dtype == np.int64 else 24 * rows
    if combine in ("maximum", "minimum"):  # To find empty segments, and to flip sign bits.
        other_bytes = 32 * rows + 16 * num_segments * bool(width)
        other_bytes += 8 * (rows + num_segments) * width * (kind == "i")
    elif power and kind != "f":  # Integers may have to be added up a digit at a time.
        other_bytes += 16 * data.size + 32 * rows + 80 * num_segments * width
    return Load(rows, width, num_segments, other_bytes, combine == "multiply" and kind == "f")


@folding("segment_reduce", load=_load)
def segment_reduce(
    xp: Namespace,
    data: Array,
    segment_ids: Array,
    *,
    num_segments: int,
    combine: str,
    power: float = 0,
    empty: float | None = None,
) -> Array:
    row = _row_shape(data, segment_ids)
    rows = data.reshape(segment_ids.size, math.prod(row))
    fold = Fold(OPERATIONS[combine], rows, segment_ids, num_segments, power=power)
    result = _integer_means(xp, fold) if power and data.dtype.kind != "f" else folded(xp, fold)
    if empty is not None and result.size and (is_empty := result[:, 0] == fold.identity).any():
        if segment_ids.size:  # A segment's own rows may give the identity too.
            is_empty = _sizes(xp, fold) == 0
        xp.copyto(result, data.dtype.type(empty), where=is_empty[:, None])
    return result.reshape(num_segments, *row)


unsorted_segment_sum = partial(segment_reduce, combine="add")


def _integer_means(xp: Namespace, fold: Fold) -> Array:
    """The sums are exact, even where float64 could not hold them."""
    count = len(fold.rows)
    if integer_sums.bits_used(fold.rows) <= integer_sums.spare_bits(count):
        return folded(xp, fold._replace(rows=fold.rows.astype(xp.float64)))
    sums = partial(unsorted_segment_sum, xp, segment_ids=fold.ids, num_segments=fold.segments)
    totals = integer_sums.total(xp, sums, count, fold.rows)
    return totals / xp.maximum(_sizes(xp, fold), 1)[:, None] ** float(fold.power)


def _sizes(xp: Namespace, fold: Fold) -> Array:
    return segment_sizes(xp, checked_segment_ids(xp, fold.ids, fold.segments), fold.segments)


def _spread_scratch(totals: Array, ids: Array, *, shape: tuple[int, ...], power: float) -> int:
    return int(40 * ids.size + 40 * totals.size * bool(power))


@kernel("segment_spread", moves=True, scratch=_spread_scratch)
def segment_spread(
    xp: Namespace, totals: Array, segment_ids: Array, *, shape: tuple[int, ...], power: float
) -> Array:
    ids = checked_segment_ids(xp, segment_ids, count := len(totals))
    if 0 in shape or not count:
        return xp.zeros(shape, totals.dtype)
    shares = totals.reshape(count, -1)
    if power:
        sizes = xp.maximum(segment_sizes(xp, ids, count), 1)
        shares = (shares / sizes[:, None] ** power).astype(totals.dtype)
    if not is_deferred(ids) and ids.min().item() >= 0:
        return xp.take(shares, ids, axis=0).reshape(shape)
    rows = xp.take(shares, xp.maximum(ids, 0), axis=0)
    xp.copyto(rows, xp.zeros((), rows.dtype), where=(ids < 0)[:, None])
    return rows.reshape(shape)


@kernel("segment_count", scratch=24)
def segment_count(xp: Namespace, segment_ids: Array) -> Array:
    return xp.full((), checked_segment_count(xp, segment_ids), xp.int64)


@kernel("unsorted_segment_prod_bp", scratch=200)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    places, ids = by_id(xp, checked_segment_ids(xp, segment_ids, num_segments))
    rows = _rows(data, segment_ids)[places].astype(xp.float64)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        g = gradient.reshape(num_segments, -1)[ids]
        others = _product_of_others(xp, rows, ids, operator.mul, 1)
        result[places] = rounded(others * g).astype(data.dtype)
    return result.reshape(data.shape)


@kernel("unsorted_segment_prod_hvp", scratch=440)
def unsorted_segment_prod_hvp(
    xp: Namespace, data: Array, segment_ids: Array, direction: Array, *, num_segments: int
) -> Array:
    """Computes the gradient on dual numbers: an extra last axis holds each value and its slope."""

    def scaled_slope(u: Number, v: Number) -> Number:
        """A slope of 0 gives 0, even if the other factor is infinite."""
        return chosen(xp, mantissa_of(u)[..., 1] != 0, u[..., 1] * v[..., 0], 0.0)

    def times(u: Number, v: Number) -> Number:
        slope = scaled_slope(u, v) + scaled_slope(v, u)
        return moved(lambda *parts: xp.stack(parts, axis=-1), u[..., 0] * v[..., 0], slope)

    places, ids = by_id(xp, checked_segment_ids(xp, segment_ids, num_segments))
    rows = _rows(data, segment_ids)[places].astype(xp.float64)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        pairs = xp.stack([rows, _rows(direction, segment_ids)[places]], axis=-1)
        others = _product_of_others(xp, pairs, ids, times, 1.0 - xp.arange(2))
        result[places] = rounded(others[..., 1]).astype(data.dtype)
    return result.reshape(data.shape)


def _product_of_others(
    xp: Namespace, rows: Array, ids: Array, times: Combine, identity: Array
) -> Number:
    """For each row, the product of the other rows in its segment, given sorted ids."""

    def exclusive_scan(rows: Number, ids: Array) -> Number:
        totals = moved(partial(xp.roll, shift=1, axis=0), scan_by_id(xp, rows, ids, times))
        has_any = (ids == xp.roll(ids, 1)) & (xp.arange(len(ids)) > 0)
        return chosen(xp, has_any[(..., *[None] * (len(rows.shape) - 1))], totals, identity)

    def both_ways(rows: Number) -> tuple[Number, Number]:
        return exclusive_scan(rows, ids), exclusive_scan(rows[::-1], ids[::-1])[::-1]

    before, after = both_ways(rows)
    if not are_moderate(xp, rows, before, after):
        before, after = both_ways(wide(xp, rows))
    return times(before, after)
