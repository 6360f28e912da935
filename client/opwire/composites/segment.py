"""Segment reductions whose ids are sorted, so that the last id gives the number of segments."""

from typing import Any

from opwire.ir import Definition, Value, composite
from opwire.ir.params import Floats, Indices, Numbers
from opwire.primitives import segment

_TRAITS: dict[str, Any] = {"widens": False, "example": {"tensors": [[2, 3, 4], [0, 0, 2]]}}


def _sorted(unsorted: Definition, data: Value, ids: Value, **attrs: bool) -> Value:
    segment.segmented_shape(data, ids, 0)  # So that an error names only the op that was called.
    return unsorted(data, ids, segment.segment_count(ids), **attrs)


@composite(**_TRAITS)
def segment_sum(data: Numbers, segment_ids: Indices) -> Value:
    """Sum of the rows in each segment, given sorted ids. An empty segment gives 0."""
    return _sorted(segment.unsorted_segment_sum, data, segment_ids)


@composite(**_TRAITS, exact_integers=8)
def segment_mean(data: Floats, segment_ids: Indices) -> Value:
    """Mean of the rows in each segment, given sorted ids. An empty segment gives 0."""
    return _sorted(segment.unsorted_segment_mean, data, segment_ids)


@composite(**_TRAITS)
def segment_prod(data: Numbers, segment_ids: Indices) -> Value:
    """Product of the rows in each segment, given sorted ids. An empty segment gives 1."""
    return _sorted(segment.unsorted_segment_prod, data, segment_ids)


@composite(**_TRAITS)
def segment_max(data: Numbers, segment_ids: Indices) -> Value:
    """Largest of the rows in each segment, given sorted ids. An empty segment gives 0."""
    return _sorted(segment.unsorted_segment_max, data, segment_ids, zero_if_empty=True)


@composite(**_TRAITS)
def segment_min(data: Numbers, segment_ids: Indices) -> Value:
    """Smallest of the rows in each segment, given sorted ids. An empty segment gives 0."""
    return _sorted(segment.unsorted_segment_min, data, segment_ids, zero_if_empty=True)
