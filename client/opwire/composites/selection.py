"""Putting partitioned rows together again."""

from collections.abc import Sequence

from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Indices, Values
from opwire.ir.rules import match_shape
from opwire.primitives.arithmetic import maximum
from opwire.primitives.creation import arange
from opwire.primitives.indexing import gather
from opwire.primitives.joining import concat
from opwire.primitives.padding import pad
from opwire.primitives.segment import unsorted_segment_max, unsorted_segment_sum
from opwire.primitives.shape import reshape_as, size, zeros_like


@composite(widens=False, **COMPLEX, example={"tensors": [[0, 2], [1], [10, 30], [20]]})
def dynamic_stitch(indices: Sequence[Indices], data: Sequence[Values]) -> Value:
    """The rows of each of `data`, put where the matching one of `indices` says.

    The last row for a place wins, a place with none is zero, and a negative index drops its row.
    """
    if len(indices) != len(data):
        raise InvalidArgumentError(
            f"data: expected as many tensors as indices has, {len(indices)}, got {len(data)}"
        )
    row, pieces = data[0].shape[indices[0].ndim :], []
    for k, (index, rows) in enumerate(zip(indices, data, strict=True)):
        match_shape(f"data[{k}]", rows, (*index.shape, *row), "its indices and of a row")
        pieces.append(_as_rows(rows, index))
    ids = concat([index.reshape(-1) for index in indices])
    count = concat([ids.astype(INT64), -1]).max() + 1
    # Rows are numbered from 1, after a row of zeros for the places that have none.
    numbers = arange(0, size(ids), dtype=INT64) + 1
    last = maximum(unsorted_segment_max(numbers, ids, count), 0)
    zeros = pad(pieces[0][:0], [1, 0, *[0, 0] * len(row)])
    return gather(concat([zeros, *pieces]), last)


def _as_rows(data: Value, index: Value) -> Value:
    """data, with the axes that the index spans merged into one."""
    count = size(index) if None in index.shape else index.size
    # Only the sum's shape is read, so the sum is never computed.
    return reshape_as(data, unsorted_segment_sum(zeros_like(data, INT64), index, count))
