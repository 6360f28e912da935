"""An affine map for each channel, as in a batch normalization, in one pass."""

import math
import operator

import numpy as np

from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.views import readable
from opwire_kernels.extended import if_in_range
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_MOST_CHANNELS = 1 << 15
_LONGEST_RUN = 1 << 23
"""Of elements in one channel. The work cannot be cancelled within a run."""


def mapped(x: Array, origin: Array, gain: Array, divisor: Array, offset: Array) -> Array | None:
    """`affine_map`, or None if the shapes do not suit, or if a step leaves the range."""
    if x.size < WORTH_FROM or not (x.flags.c_contiguous and x.flags.aligned):
        return None
    shape = np.broadcast(origin, gain, divisor, offset).shape
    span = _span(x.shape, shape)
    if span is None or (channels := math.prod(shape)) > _MOST_CHANNELS:
        return None
    run = math.prod(x.shape[span.stop :])
    if run > _LONGEST_RUN or (factor := if_in_range(operator.truediv, gain, divisor)) is None:
        return None
    table, out = np.empty((3, *shape), x.dtype), empty(x.shape, x.dtype)
    table[0], table[1], table[2] = origin, factor, offset
    loop, width = (_across, channels) if run == 1 else (_along, run)
    args = width, table.reshape(3, -1), readable(x), out.ravel()
    return out if spread_in_range(loop, x.size // width, width, *args) else None


def _span(whole: tuple[int, ...], shape: tuple[int, ...]) -> slice | None:
    """The axes along which the parameters vary, if those are adjacent and do not stretch x."""
    first = len(whole) - len(shape)
    axes = [axis for axis, size in enumerate(shape, first) if size != 1]
    if first < 0 or not axes:
        return None
    span = slice(axes[0], axes[-1] + 1)
    return span if whole[span] == shape[span.start - first : span.stop - first] else None


@compiled
def _along(start: int, stop: int, width: int, table: Array, x: Array, out: Array) -> None:
    """Each row lies in one channel."""
    for row in range(start, stop):
        channel, first = row % table.shape[1], np.uintp(row * width)
        origin, factor, offset = table[0, channel], table[1, channel], table[2, channel]
        for k in range(np.uintp(width)):
            out[first + k] = (x[first + k] - origin) * factor + offset


@compiled
def _across(start: int, stop: int, width: int, table: Array, x: Array, out: Array) -> None:
    """Each row has one element of every channel."""
    for row in range(start, stop):
        first = np.uintp(row * width)
        for k in range(np.uintp(width)):
            out[first + k] = (x[first + k] - table[0, k]) * table[1, k] + table[2, k]
