import math
from typing import Any

from opwire_kernels.indices import checked_whole
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("onehot", moves=True, scratch=lambda indices, **_: 64 * indices.size)
def onehot(
    xp: Namespace,
    indices: Array,
    *,
    axis: int,
    depth: int,
    on: float,
    off: float,
    dtype: Any,
) -> Array:
    axis %= indices.ndim + 1
    outer, inner = indices.shape[:axis], indices.shape[axis:]
    hot = checked_whole(xp, "indices", indices)
    hot = (xp.clip(hot, -1.0, 2.0**62) if hot.dtype.kind == "f" else hot).astype(xp.int64)
    result = xp.full((math.prod(outer), depth, math.prod(inner)), off, dtype)
    if result.size:
        places = xp.flatnonzero((hot >= 0) & (hot < depth))
        width = result.shape[2]
        result[places // width, hot[places], places % width] = xp.full((), on, dtype)
    return result.reshape((*outer, depth, *inner))
