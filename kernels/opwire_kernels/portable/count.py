from typing import Any

from opwire_kernels.errors import BadValueError
from opwire_kernels.folding import Load
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.fold import folding
from opwire_kernels.portable.segment import unsorted_segment_sum
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _load(ids: Array, *_: Array, size: int = 0, num_classes: int = 0) -> Load:
    bins = size + num_classes**2 + 1
    return Load(ids.size, 1, bins, other_bytes=40 * ids.size + 8 * bins)


@folding("tally", load=_load, cost=4)
def tally(xp: Namespace, values: Array, weights: Array = None, *, size: int) -> Array:
    ids = checked_below(xp, "values", values, 2**63)
    if ids.size and ids.max() >= size:
        ids = xp.minimum(ids, size)  # One more bin takes all that is past the end.
    return _totals(xp, ids, weights, size + 1)[:size]


@folding("tally_pairs", load=_load, cost=4)
def tally_pairs(
    xp: Namespace, labels: Array, predictions: Array, weights: Array = None, *, num_classes: int
) -> Array:
    cells = checked_below(xp, "labels", labels, num_classes) * num_classes
    cells += checked_below(xp, "predictions", predictions, num_classes)
    return _totals(xp, cells, weights, num_classes**2).reshape(num_classes, num_classes)


def _totals(xp: Namespace, ids: Array, weights: Array, size: int) -> Array:
    if weights is None:
        return xp.bincount(ids, minlength=size)
    # With weights, `bincount` rounds integers, and CuPy's varies from run to run.
    return unsorted_segment_sum(xp, weights.reshape(-1), ids, num_segments=size)


def _places(values: Array, *_: Array, **__: Any) -> int:
    return int(32 * values.size)


@kernel("histogram", scratch=_places, cost=4)
def histogram(xp: Namespace, values: Array, *, num_bins: int) -> Array:
    if not values.size:
        return xp.zeros(num_bins, xp.int64)
    if values.dtype.kind != "f":  # Large integers may be closer together than floats can be.
        values = (values - values.min()).astype(f"u{values.itemsize}")
    ends = xp.stack([values.min(), values.max()]).astype(xp.float64)
    if not xp.isfinite(ends).all():
        raise BadValueError(f"values: expected finite values, got a range of {ends.tolist()}")
    return _binned(xp, values, ends, num_bins)


@kernel("histogram_fixed_width", scratch=_places, cost=4)
def histogram_fixed_width(
    xp: Namespace, values: Array, values_range: Array, *, num_bins: int
) -> Array:
    ends = values_range.reshape(2).astype(xp.float64)
    if not (xp.isfinite(ends).all() and ends[0] < ends[1]):
        raise BadValueError(f"values_range: expected finite values that rise, got {ends.tolist()}")
    if xp.isnan(values).any():
        raise BadValueError("values: expected values that fall in some bin, got nan")
    return _binned(xp, values, ends, num_bins)


def _binned(xp: Namespace, values: Array, ends: Array, num_bins: int) -> Array:
    """Everything is halved, which is exact, so that no difference overflows."""
    low, high = ends[0] / 2, ends[1] / 2
    width = (high - low) / num_bins
    places = xp.multiply(values.reshape(-1), 0.5, dtype=xp.float64)
    places -= low
    places /= xp.where(width > 0, width, 1)
    xp.clip(places, 0, num_bins - 1, out=places)
    return xp.bincount(places.astype(xp.int64), minlength=num_bins)
