"""The linear parts of a neural network's layers."""

from collections.abc import Sequence
from typing import Literal

from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Flag, Floats, Indices, Values
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.joining import stack


def channel_axis(x: Value, channels_first: bool) -> int:
    """Channels that come first still follow the batch, if there is one."""
    check_ndim("x", x, 1)
    return min(1, x.ndim - 1) if channels_first else x.ndim - 1


def per_channel(name: str, vector: Value, x: Value, axis: int) -> Value:
    """A vector with an entry for each place along an axis of x, shaped to broadcast against it."""
    match_shape(name, vector, (x.shape[axis],), "the channels")
    after = x.ndim - 1 - axis
    return vector.reshape(-1, *[1] * after) if after else vector


@composite(name="biasadd", widens=False, example={"tensors": [[[1, 2], [3, 4]], [10, 20]]})
def bias_add(x: Floats, bias: Floats, *, nchw: Flag = False) -> Value:
    """x plus a bias for each channel. Channels are the last axis, or with `nchw` axis 1."""
    return x + per_channel("bias", bias, x, channel_axis(x, nchw))


@composite(widens=False, **COMPLEX, example={"tensors": [[[1, 2], [3, 4], [5, 6]], [2, 0]]})
def embedding_lookup(
    tables: Sequence[Values], indices: Indices, *, partition_mode: Literal["mod", "div"] = "mod"
) -> Value:
    """The rows of a table that the indices name.

    As in ND4J, several tables are the rows of one, which the flattened indices name, and
    `partition_mode` has no effect.
    """
    first, *others = tables
    if not others:
        check_ndim("tables", first, 1)
        return first[indices]
    for place, table in enumerate(others, 1):
        match_shape(f"tables[{place}]", table, first.shape, "the first")
    return stack(tables)[indices.reshape(-1)]
