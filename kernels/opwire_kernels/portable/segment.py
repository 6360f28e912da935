import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from opwire_kernels import integer_sums
from opwire_kernels.extended import Number, are_moderate, chosen, mantissa_of, moved, rounded, wide
from opwire_kernels.folding import Fold, Load, Operation
from opwire_kernels.indices import checked_segment_count, checked_segment_ids
from opwire_kernels.portable.fold import Combine, by_id, folded, folding, running, segment_sizes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _row_shape(data: Array, segment_ids: Array) -> tuple[int, ...]:
    """Ids that are not shaped like the data's leading axes are one for each row."""
    leading = segment_ids.ndim
    return tuple(data.shape[leading if data.shape[:leading] == segment_ids.shape else 1 :])


def _rows(data: Array, segment_ids: Array) -> Array:
    return data.reshape(segment_ids.size, math.prod(_row_shape(data, segment_ids)))


def _load(data: Array, segment_ids: Array, *, num_segments: int) -> Load:
    converted = 0 if segment_ids.dtype == np.int64 else 24 * segment_ids.size
    return Load(segment_ids.size, math.prod(_row_shape(data, segment_ids)), num_segments, converted)


def _average_load(data: Array, segment_ids: Array, *, num_segments: int) -> Load:
    """Integers may have to be added up a digit at a time."""
    rows, width, segments, other_bytes, *_ = _load(data, segment_ids, num_segments=num_segments)
    digits = 16 * data.size + 32 * rows + 80 * segments * width if data.dtype.kind in "iu" else 0
    return Load(rows, width, segments, other_bytes + digits)


def _product_load(data: Array, segment_ids: Array, *, num_segments: int) -> Load:
    load = _load(data, segment_ids, num_segments=num_segments)
    return load._replace(multiplies=data.dtype.kind not in "iu")


def _extreme_load(data: Array, segment_ids: Array, *, num_segments: int, empty: float) -> Load:
    """Empty segments have to be found, and signed integers flipped."""
    rows, width, segments, *_rest = _load(data, segment_ids, num_segments=num_segments)
    flipped = 8 * (rows + segments) * width * (data.dtype.kind == "i")
    return Load(rows, width, segments, 32 * rows + 16 * segments * bool(width) + flipped)


def _credit_load(data: Array, segment_ids: Array, gradient: Array, *, num_segments: int) -> Load:
    load = _load(data, segment_ids, num_segments=num_segments)
    return load._replace(other_bytes=32 * load.rows + 20 * data.size + 8 * gradient.size)


@kernel("segment_count", scratch=24)
def segment_count(xp: Namespace, segment_ids: Array) -> Array:
    return xp.full((), checked_segment_count(xp, segment_ids), xp.int64)


def _reduction(operation: Operation, power: float = 0) -> Callable[..., Array]:
    def reduce(xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int) -> Array:
        fold = Fold(operation, _rows(data, segment_ids), segment_ids, num_segments, power=power)
        return folded(xp, fold).reshape(num_segments, *_row_shape(data, segment_ids))

    return reduce


def _average(power: float) -> Callable[..., Array]:
    of_floats, add_up = _reduction(Operation.ADD, power), _reduction(Operation.ADD)

    def average(xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int) -> Array:
        is_float, count = data.dtype.kind == "f", segment_ids.size
        if is_float or integer_sums.bits_used(data) <= integer_sums.spare_bits(count):
            floats = data if is_float else data.astype(xp.float64)
            return of_floats(xp, floats, segment_ids, num_segments=num_segments)
        sums = partial(add_up, xp, segment_ids=segment_ids, num_segments=num_segments)
        totals = integer_sums.total(xp, sums, count, data)
        sizes = segment_sizes(xp, checked_segment_ids(xp, segment_ids, num_segments), num_segments)
        return (totals.T / xp.maximum(sizes, 1) ** float(power)).T

    return average


def _extreme(operation: Operation) -> Callable[..., Array]:
    def reduce(
        xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int, empty: float
    ) -> Array:
        fold = Fold(operation, _rows(data, segment_ids), segment_ids, num_segments)
        result = folded(xp, fold)
        if result.size and (is_empty := result[:, 0] == fold.identity).any():
            if segment_ids.size:
                ids = checked_segment_ids(xp, segment_ids, num_segments)
                is_empty = segment_sizes(xp, ids, num_segments) == 0
            xp.copyto(result, data.dtype.type(empty), where=is_empty[:, None])
        return result.reshape(num_segments, *_row_shape(data, segment_ids))

    return reduce


def _sharing(power: float) -> Callable[..., Array]:
    def share(
        xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
    ) -> Array:
        ids = checked_segment_ids(xp, segment_ids, num_segments)
        if not (data.size and num_segments):
            return xp.zeros(data.shape, gradient.dtype)
        shares = gradient.reshape(num_segments, -1)
        if power:
            sizes = xp.maximum(segment_sizes(xp, ids, num_segments), 1)
            shares = (shares / sizes[:, None] ** power).astype(gradient.dtype)
        return _spread(xp, shares, ids).reshape(data.shape)

    return share


def _crediting(operation: Operation) -> Callable[..., Array]:
    def credit(
        xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
    ) -> Array:
        ids = checked_segment_ids(xp, segment_ids, num_segments)
        if not (data.size and num_segments):
            return xp.zeros(data.shape, data.dtype)
        rows = _rows(data, segment_ids)
        extremes = _spread(xp, folded(xp, Fold(operation, rows, ids, num_segments)), ids)
        shares = _spread(xp, gradient.reshape(num_segments, -1), ids)
        return xp.where((rows == extremes) | xp.isnan(rows), shares, 0).reshape(data.shape)

    return credit


unsorted_segment_sum = folding("unsorted_segment_sum", load=_load)(_reduction(Operation.ADD))
folding("unsorted_segment_mean", load=_average_load)(_average(power=1))
folding("unsorted_segment_sqrt_n", load=_average_load)(_average(power=0.5))
folding("unsorted_segment_prod", load=_product_load)(_reduction(Operation.MULTIPLY))
folding("unsorted_segment_max", load=_extreme_load)(_extreme(Operation.MAXIMUM))
folding("unsorted_segment_min", load=_extreme_load)(_extreme(Operation.MINIMUM))

kernel("unsorted_segment_sum_bp", moves=True, scratch=40)(_sharing(power=0))
kernel("unsorted_segment_mean_bp", scratch=56)(_sharing(power=1))
kernel("unsorted_segment_sqrt_n_bp", scratch=56)(_sharing(power=0.5))
folding("unsorted_segment_max_bp", load=_credit_load)(_crediting(Operation.MAXIMUM))
folding("unsorted_segment_min_bp", load=_credit_load)(_crediting(Operation.MINIMUM))


@kernel("unsorted_segment_prod_bp", scratch=200)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    places, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        g = gradient.reshape(num_segments, -1)[ids]
        before, after = _around(xp, rows, ids, operator.mul, 1)
        if not are_moderate(xp, rows, before, after):
            before, after = _around(xp, wide(xp, rows), ids, operator.mul, 1)
        result[places] = rounded(before * after * g).astype(data.dtype)
    return result.reshape(data.shape)


@kernel("unsorted_segment_prod_hvp", scratch=440)
def unsorted_segment_prod_hvp(
    xp: Namespace, data: Array, segment_ids: Array, direction: Array, *, num_segments: int
) -> Array:
    """The product of the others again, with each factor carrying its slope on a last axis."""

    def scaled_slope(u: Number, v: Number) -> Number:
        """What does not vary adds nothing, even beside an infinite factor."""
        return chosen(xp, mantissa_of(u)[..., 1] != 0, u[..., 1] * v[..., 0], 0.0)

    def times(u: Number, v: Number) -> Number:
        slope = scaled_slope(u, v) + scaled_slope(v, u)
        return moved(lambda *parts: xp.stack(parts, axis=-1), u[..., 0] * v[..., 0], slope)

    places, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        pairs = xp.stack([rows, _rows(direction, segment_ids)[places]], axis=-1)
        identity = 1.0 - xp.arange(2)
        before, after = _around(xp, pairs, ids, times, identity)
        if not are_moderate(xp, pairs, before, after):
            before, after = _around(xp, wide(xp, pairs), ids, times, identity)
        result[places] = rounded(times(before, after)[..., 1]).astype(data.dtype)
    return result.reshape(data.shape)


def _spread(xp: Namespace, by_segment: Array, ids: Array) -> Array:
    """For each id its segment's row, or zeros if it is negative."""
    if ids.min().item() >= 0:
        return xp.take(by_segment, ids, axis=0)
    rows = xp.take(by_segment, xp.maximum(ids, 0), axis=0)
    rows[ids < 0] = 0
    return rows


def _grouped(
    xp: Namespace, data: Array, segment_ids: Array, num_segments: int
) -> tuple[Array, Array, Array]:
    """The rows that are kept, sorted by id: where each came from, its id, and its values."""
    places, ids = by_id(xp, checked_segment_ids(xp, segment_ids, num_segments))
    return places, ids, _rows(data, segment_ids)[places].astype(xp.float64)


def _around(
    xp: Namespace, rows: Number, ids: Array, combine: Combine, identity: Array
) -> tuple[Number, Number]:
    """For each row, those before it in its segment combined, and those after it."""

    def before(rows: Number, ids: Array) -> Number:
        totals = moved(partial(xp.roll, shift=1, axis=0), running(xp, rows, ids, combine))
        has_any = (ids == xp.roll(ids, 1)) & (xp.arange(len(ids)) > 0)
        return chosen(xp, has_any[(..., *[None] * (len(rows.shape) - 1))], totals, identity)

    return before(rows, ids), before(rows[::-1], ids[::-1])[::-1]
