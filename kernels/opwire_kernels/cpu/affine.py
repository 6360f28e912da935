"""`affine_map` in one pass, for the layouts of batch norm and layer norm."""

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
_MAX_RUN = 1 << 23
"""The most adjacent elements in one channel, since work cannot be cancelled within a run."""
_MIN_WIDTH, _MAX_WIDTH = 1 << 8, 1 << 17


def in_one_pass(x: Array, *parameters: Array) -> Array | None:
    """None if the shapes do not suit, or if a step overflows or underflows."""
    if x.size < WORTH_FROM or not is_dense(x):
        return None
    result = _by_channel(x, *parameters)
    return _by_column(x, *parameters) if result is None else result


def _by_channel(x: Array, *parameters: Array) -> Array | None:
    """For parameters that vary along a few adjacent axes: the channels."""
    origin, gain, divisor, offset = parameters
    shape = np.broadcast(*parameters).shape
    span = _channel_axes(x.shape, shape)
    if span is None or (channels := math.prod(shape)) > _MAX_CHANNELS:
        return None
    run = math.prod(x.shape[span.stop :])
    if run > _MAX_RUN or (factor := if_in_range(operator.truediv, gain, divisor)) is None:
        return None
    table, out = np.empty((3, *shape), x.dtype), empty(x.shape, x.dtype)
    table[0], table[1], table[2] = origin, factor, offset
    loop, width = (_map_channels_last, channels) if run == 1 else (_map_channels_first, run)
    args = width, table.reshape(3, -1), readable(x), out.ravel()
    return out if spread_in_range(loop, x.size // width, width, *args) else None


def _channel_axes(whole: tuple[int, ...], shape: tuple[int, ...]) -> slice | None:
    """The axes of x along which the parameters vary, if those are adjacent."""
    first = len(whole) - len(shape)
    axes = [axis for axis, size in enumerate(shape, first) if size != 1]
    if first < 0 or not axes:
        return None
    span = slice(axes[0], axes[-1] + 1)
    return span if whole[span] == shape[span.start - first : span.stop - first] else None


@compiled
def _map_channels_first(
    start: int, stop: int, width: int, table: Array, x: Array, out: Array
) -> None:
    """For rows that each lie in one channel."""
    for row in range(start, stop):
        channel, first = row % table.shape[1], np.uintp(row * width)
        origin, factor, offset = table[0, channel], table[1, channel], table[2, channel]
        for k in range(np.uintp(width)):
            out[first + k] = (x[first + k] - origin) * factor + offset


@compiled
def _map_channels_last(
    start: int, stop: int, width: int, table: Array, x: Array, out: Array
) -> None:
    """For rows that each have one element of every channel."""
    for row in range(start, stop):
        first = np.uintp(row * width)
        for k in range(np.uintp(width)):
            out[first + k] = (x[first + k] - table[0, k]) * table[1, k] + table[2, k]


def _by_column(x: Array, *parameters: Array) -> Array | None:
    """For parameters that each have either the shape of x, or one row that repeats."""
    if np.broadcast(x, *parameters).shape != x.shape:
        return None
    views = [np.broadcast_to(v, x.shape) for v in parameters]
    repeated = [v for v in views if not is_dense(v)]
    cut = 0  # The axes before `cut` number the rows.
    while math.prod(x.shape[cut + 1 :]) >= _MIN_WIDTH and (
        x.shape[cut] == 1 or not any(v.strides[cut] for v in repeated)
    ):
        cut += 1
    if not cut or (width := math.prod(x.shape[cut:])) > _MAX_WIDTH:
        return None
    flat = [readable(v if is_dense(v) else v[(0,) * cut]) for v in views]
    out = empty(x.shape, x.dtype)
    args = width, readable(x), *flat, out.ravel()
    return out if spread_in_range(_map_rows, x.size // width, 2 * width, *args) else None


@compiled
def _map_rows(
    start: int,
    stop: int,
    width: int,
    x: Array,
    origin: Array,
    gain: Array,
    divisor: Array,
    offset: Array,
    out: Array,
) -> None:
    """Each parameter has either one row or all of them."""
    for first in range(start * width, stop * width, width):
        at, o, g = np.uintp(first), np.uintp(first % len(origin)), np.uintp(first % len(gain))
        d, f = np.uintp(first % len(divisor)), np.uintp(first % len(offset))
        for k in range(np.uintp(width)):
            factor = gain[g + k] / divisor[d + k]
            out[at + k] = (x[at + k] - origin[o + k]) * factor + offset[f + k]
