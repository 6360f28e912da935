"""Segments by sorting and doubling. CuPy has no `multiply.at`, and its `add.at` varies by run."""

import operator
from collections.abc import Callable
from typing import TypeAlias

from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.layout import segment_rows
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Combine: TypeAlias = Callable[[Array, Array], Array]


@kernel("unsorted_segment_sum", scratch=64)
def unsorted_segment_sum(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    return _reduced(xp, data, segment_ids, num_segments, operator.add, 0)


@kernel("unsorted_segment_prod", scratch=64)
def unsorted_segment_prod(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    return _reduced(xp, data, segment_ids, num_segments, operator.mul, 1)


@kernel("unsorted_segment_sum_bp", moves=True, scratch=48)
def unsorted_segment_sum_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    ids = checked_segment_ids(xp, segment_ids, num_segments)
    result = xp.zeros((ids.size, *gradient.shape[1:]), gradient.dtype)
    kept = xp.flatnonzero(ids >= 0)
    result[kept] = gradient[ids[kept]]
    return result.reshape(data.shape)


@kernel("unsorted_segment_prod_bp", scratch=96)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    places, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        others = _of_the_others(xp, rows, ids, operator.mul, 1)
        result[places] = (others * gradient.reshape(num_segments, -1)[ids]).astype(data.dtype)
    return result.reshape(data.shape)


@kernel("unsorted_segment_prod_hvp", scratch=200)
def unsorted_segment_prod_hvp(
    xp: Namespace, data: Array, segment_ids: Array, direction: Array, *, num_segments: int
) -> Array:
    """The product of the others again, with each factor carrying its slope on a last axis."""

    def scaled_slope(u: Array, v: Array) -> Array:
        """What does not vary adds nothing, even beside an infinite factor."""
        return xp.where(u[..., 1] == 0, 0.0, u[..., 1] * v[..., 0])

    def times(u: Array, v: Array) -> Array:
        slope = scaled_slope(u, v) + scaled_slope(v, u)
        return xp.stack([u[..., 0] * v[..., 0], slope], axis=-1)

    places, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        pairs = xp.stack([rows, segment_rows(direction, segment_ids)[places]], axis=-1)
        others = _of_the_others(xp, pairs, ids, times, 1 - xp.arange(2))
        result[places] = others[..., 1].astype(data.dtype)
    return result.reshape(data.shape)


def _reduced(
    xp: Namespace, data: Array, segment_ids: Array, count: int, combine: Combine, identity: int
) -> Array:
    _, ids, rows = _grouped(xp, data, segment_ids, count)
    result = xp.full((count, rows.shape[1]), identity, data.dtype)
    if rows.size:
        is_last = xp.concatenate([ids[1:] != ids[:-1], xp.ones(1, bool)])
        result[ids[is_last]] = _running(xp, rows, ids, combine)[is_last].astype(data.dtype)
    return result.reshape(count, *data.shape[segment_ids.ndim :])


def _grouped(
    xp: Namespace, data: Array, segment_ids: Array, num_segments: int
) -> tuple[Array, Array, Array]:
    """The rows that are kept, sorted by id: where each came from, its id, and its values."""
    ids = checked_segment_ids(xp, segment_ids, num_segments)
    kept = xp.flatnonzero(ids >= 0)
    places = kept[xp.argsort(ids[kept], kind="stable")]
    rows = segment_rows(data, segment_ids)[places]
    return places, ids[places], rows.astype(xp.float64) if data.dtype.kind == "f" else rows


def _running(xp: Namespace, rows: Array, ids: Array, combine: Combine) -> Array:
    """Each row combined with those before it in its segment."""
    totals, reach = rows.copy(), 1
    ids = ids[(..., *[None] * (rows.ndim - 1))]
    while reach < len(ids) and (same := ids[reach:] == ids[:-reach]).any():
        totals[reach:] = xp.where(same, combine(totals[reach:], totals[:-reach]), totals[reach:])
        reach *= 2
    return totals


def _of_the_others(
    xp: Namespace, rows: Array, ids: Array, combine: Combine, identity: Array
) -> Array:
    """For each row, all the other rows of its segment combined."""

    def before(rows: Array, ids: Array) -> Array:
        totals = _running(xp, rows, ids, combine)
        same = (ids[1:] == ids[:-1])[(..., *[None] * (rows.ndim - 1))]
        totals[1:] = xp.where(same, totals[:-1], identity)
        totals[0] = identity
        return totals

    return combine(before(rows, ids), before(rows[::-1], ids[::-1])[::-1])
