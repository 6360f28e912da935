"""Counts by class, where the largest id tells the number of classes."""

from opwire.core.dtypes import FLOAT64, INT64, is_float
from opwire.ir import Value, composite
from opwire.ir.params import Count, DTypeName, Dynamic, Indices, Numbers
from opwire.ir.rules import check_broadcasts
from opwire.primitives.arithmetic import maximum, minimum
from opwire.primitives.counting import check_pairs, tally, tally_pairs
from opwire.primitives.shape import broadcast_as


def _classes_needed(ids: Value) -> Value:
    """One more than the largest id, added in float64 so that it cannot wrap."""
    signed = ids.astype(FLOAT64) if ids.dtype.kind == "u" else ids  # An empty max must be below 0.
    return maximum(signed.max().astype(FLOAT64) + 1, 0).astype(INT64)


def _bins_needed(values: Value, least: Dynamic[int], most: Dynamic[int] | None) -> Dynamic[int]:
    if isinstance(least, int) and isinstance(most, int) and least >= most:
        return most
    length = maximum(_classes_needed(values), least)
    return length if most is None else minimum(length, most)


@composite(widens=False, example={"tensors": [[2, 0, 2]]})
def bincount(
    values: Indices,
    weights: Numbers | None = None,
    *,
    min_length: Dynamic[Count] = 0,
    max_length: Dynamic[Count | None] = None,
    dtype: DTypeName | None = None,
) -> Value:
    """How often each whole number from 0 occurs, or the sum of its weights.

    There are enough bins for the largest value, but at least `min_length` and at most `max_length`;
    values past the last bin are dropped. The dtype is by default the weights', or else int32.
    """
    default_dtype = "int32" if weights is None else weights.dtype
    if weights is None or (0 in weights.shape and 0 not in values.shape):
        weights = None
    else:
        check_broadcasts("weights", weights.shape, values.shape)
        weights = broadcast_as(weights, values)
    counts = tally(values, weights, size=_bins_needed(values, min_length, max_length))
    return counts.astype(default_dtype if dtype is None else dtype)


@composite(widens=False, example={"tensors": [[0, 1, 1], [0, 0, 1]]})
def confusion_matrix(
    labels: Indices,
    predictions: Indices,
    weights: Numbers | None = None,
    *,
    num_classes: Count | None = None,
    dtype: DTypeName | None = None,
) -> Value:
    """How often each label, by row, met each prediction, by column; or the sum of their weights.

    By default there are just enough classes, and the dtype is that of float weights, or else int64.
    """
    check_pairs(labels, predictions, weights)
    if weights is not None and not is_float(weights.dtype):
        weights = weights.astype(INT64)
    count: Dynamic[int] | None = num_classes
    if count is None:
        count = maximum(_classes_needed(labels), _classes_needed(predictions))
    matrix = tally_pairs(labels, predictions, weights, num_classes=count)
    return matrix if dtype is None else matrix.astype(dtype)
