"""An affine map in one pass, where some parameters vary by element and the rest by column."""

import math

import numpy as np

from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.table import Array

_WIDE_ENOUGH, _WIDEST = 1 << 8, 1 << 17


def mapped(x: Array, *parameters: Array) -> Array | None:
    """`affine_map`, or None if the shapes do not suit, or if a step leaves the range."""
    if x.size < WORTH_FROM or not _is_whole(x, x) or np.broadcast(x, *parameters).shape != x.shape:
        return None
    views = [np.broadcast_to(v, x.shape) for v in parameters]
    repeated = [v for v in views if not _is_whole(v, x)]
    cut = 0  # The axes before it count rows.
    while math.prod(x.shape[cut + 1 :]) >= _WIDE_ENOUGH and (
        x.shape[cut] == 1 or not any(v.strides[cut] for v in repeated)
    ):
        cut += 1
    if not cut or (width := math.prod(x.shape[cut:])) > _WIDEST:
        return None
    flat = [readable(v if _is_whole(v, x) else v[(0,) * cut]) for v in views]
    out = empty(x.shape, x.dtype)
    args = width, readable(x), *flat, out.ravel()
    return out if spread_in_range(_by_rows, x.size // width, 2 * width, *args) else None


def _is_whole(array: Array, x: Array) -> bool:
    return bool(array.shape == x.shape and array.flags.c_contiguous and array.flags.aligned)


@compiled
def _by_rows(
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
