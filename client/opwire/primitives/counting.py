"""Counts by class and by bin, where the number of classes or bins is given."""

from collections.abc import Sequence
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Anything, Count, Dynamic, Indices, Numbers
from opwire.ir.rules import dimension, match_shape
from opwire.primitives.comparison import where
from opwire.primitives.indexing import gather
from opwire.primitives.segment import unsorted_segment_sum_bp
from opwire.primitives.shape import size_of


@primitive(internal=True)
def count_cells(
    ids: Sequence[Indices],
    weights: Numbers | None,
    *,
    names: tuple[str, ...],
    size: Dynamic[int],
    drops: bool = False,
) -> Spec:
    """How often each cell of a table occurs, or the sum of its weights.

    The table has an axis of this size for each tensor of ids, which errors call by its name. An id
    past the end is an error, unless the table is a vector that `drops` such ids.
    """
    return spec_of((dimension(size),) * len(ids), INT64 if weights is None else weights.dtype)


@composite(example={"args": {"size": 3}, "tensors": [[2, 0, 2, 5]]})
def tally(values: Indices, weights: Numbers | None = None, *, size: Dynamic[Count]) -> Value:
    """BinCount with exactly `size` bins, in int64 if there are no weights."""
    if weights is not None:
        match_shape("weights", weights, values.shape, "values")
    return count_cells([values], weights, names=("values",), size=size, drops=True)


@tally.defvjp
def _(g: Value, out: Value, values: Value, weights: Value | None, *, size: Any) -> Grads:
    if weights is None:
        return [0]
    ids = values.astype(INT64)
    return [0, unsorted_segment_sum_bp(weights, where(ids < size, ids, -1), g, size)]


def check_pairs(labels: Value, predictions: Value, weights: Value | None) -> None:
    match_shape("predictions", predictions, labels.shape, "labels")
    if weights is not None:
        match_shape("weights", weights, labels.shape, "labels")


@composite(example={"args": {"num_classes": 2}, "tensors": [[0, 1, 1], [0, 0, 1]]})
def tally_pairs(
    labels: Indices,
    predictions: Indices,
    weights: Numbers | None = None,
    *,
    num_classes: Dynamic[Count],
) -> Value:
    """ConfusionMatrix with a given number of classes, in the weights' dtype or else int64."""
    check_pairs(labels, predictions, weights)
    names = "labels", "predictions"
    return count_cells([labels, predictions], weights, names=names, size=num_classes)


@tally_pairs.defvjp
def _(
    g: Value, out: Value, labels: Value, predictions: Value, weights: Value | None, num_classes: Any
) -> Grads:
    if weights is None:
        return [0, 0]
    cells = labels.astype(INT64) * num_classes + predictions.astype(INT64)
    return [0, 0, gather(g.reshape(-1), cells)]


def _bins(num_bins: Dynamic[Count]) -> Spec:
    if dimension(num_bins) == 0:
        raise mismatch("at least 1", num_bins).within("num_bins")
    return spec_of((dimension(num_bins),), INT64)


@primitive(example={"args": {"num_bins": 2}, "tensors": [[1, 2, 3, 9]]})
def histogram(values: Numbers, num_bins: Count) -> Spec:
    """How many values fall in each of some equal bins from the smallest value to the largest."""
    return _bins(num_bins)


@primitive(kernel="histogram", example={"args": {"num_bins": 2}, "tensors": [[1, 2, 3, 9], [0, 4]]})
def histogram_fixed_width(
    values: Numbers, values_range: Anything, num_bins: Dynamic[Count] = 100
) -> Spec:
    """How many values fall in each of some equal bins over a range. The end bins take the rest."""
    if size_of(values_range.shape) not in (2, None):
        raise mismatch("two values", values_range).within("values_range")
    return _bins(num_bins)
