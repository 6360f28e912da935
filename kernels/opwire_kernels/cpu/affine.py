"""`affine_map` with parameters for each channel, where a generated loop would be slower."""

import math
import operator

import numpy as np

from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.views import is_dense, readable
from opwire_kernels.extended import if_in_range
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_MAX_CHANNELS = 1 << 15
_MAX_RUN = 1024
"""With more adjacent elements in one channel, a generated loop is faster."""
_MAX_SIZE_CHANNELS_LAST = 1 << 19
"""With the channels last, a generated loop is slower only to start."""


def by_channel(x: Array, origin: Array, gain: Array, divisor: Array, offset: Array) -> Array | None:
    """None if the shapes do not suit, or if a step overflows or underflows."""
    if x.size < WORTH_FROM or not is_dense(x):
        return None
    shape = np.broadcast(origin, gain, divisor, offset).shape
    channels, run = math.prod(shape), _run_length(x.shape, shape)
    suits = x.size <= _MAX_SIZE_CHANNELS_LAST if run == 1 else 0 < run <= _MAX_RUN
    if channels > _MAX_CHANNELS or not suits:
        return None
    if (factor := if_in_range(operator.truediv, gain, divisor)) is None:
        return None
    table, out = np.empty((3, *shape), x.dtype), empty(x.shape, x.dtype)
    table[0], table[1], table[2] = origin, factor, offset
    loop, width = (_map_rows, channels) if run == 1 else (_map_runs, run)
    args = width, table.reshape(3, -1), readable(x), out.ravel()
    return out if spread_in_range(loop, x.size // width, width, *args) else None


def _run_length(whole: tuple[int, ...], shape: tuple[int, ...]) -> int:
    """How many adjacent elements share a channel, or 0 unless the channels' axes are adjacent."""
    first = len(whole) - len(shape)
    axes = [axis for axis, size in enumerate(shape, first) if size != 1]
    if first < 0 or not axes:
        return 0
    start, stop = axes[0], axes[-1] + 1
    return math.prod(whole[stop:]) * (whole[start:stop] == shape[start - first : stop - first])


@compiled
def _map_runs(start: int, stop: int, length: int, table: Array, x: Array, out: Array) -> None:
    for run in range(start, stop):
        channel, first = run % table.shape[1], np.uintp(run * length)
        origin, factor, offset = table[0, channel], table[1, channel], table[2, channel]
        for k in range(np.uintp(length)):
            out[first + k] = (x[first + k] - origin) * factor + offset


@compiled
def _map_rows(start: int, stop: int, width: int, table: Array, x: Array, out: Array) -> None:
    for row in range(start, stop):
        first = np.uintp(row * width)
        for k in range(np.uintp(width)):
            out[first + k] = (x[first + k] - table[0, k]) * table[1, k] + table[2, k]
