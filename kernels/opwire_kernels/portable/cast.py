from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.rounding import narrowed
from opwire_kernels.table import Array, Namespace


@kernel("cast", elementwise=True, scratch=32)
def cast(xp: Namespace, x: Array, *, dst: np.dtype[Any]) -> Array:
    if x.dtype.kind != "f" or dst.kind not in "iu" or not x.size:
        return narrowed(xp, x, dst)
    # Out of range, each kind of hardware has its own answer. The end is a power of two, so exact.
    limits = np.iinfo(dst)
    start, end = float(limits.min), float(limits.max + 1)
    if (x.min() >= start) & (x.max() < end):
        return x.astype(dst)
    is_over = x >= end
    inside = xp.where(is_over | xp.isnan(x), 0, xp.maximum(x, start))
    return xp.where(is_over, dst.type(limits.max), inside.astype(dst))


@kernel("bitcast", moves=True, scratch=1)
def bitcast(xp: Namespace, x: Array, *, data_type: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    flat = x.copy().reshape(x.size)  # A view might not be aligned for the wider dtype.
    return (flat.view(xp.uint8) != 0 if data_type.kind == "b" else flat.view(data_type)).reshape(
        shape
    )
