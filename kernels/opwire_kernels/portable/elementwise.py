from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

kernel.ufuncs(neg="negative", abs="absolute", sign="sign", square="square")
kernel.ufuncs(sqrt="sqrt", exp="exp", log="log", log1p="log1p")


@kernel("cast", elementwise=True, scratch=32)
def cast(xp: Namespace, x: Array, *, dst: np.dtype[Any]) -> Array:
    if x.dtype.kind != "f" or dst.kind not in "iu":
        return x.astype(dst)
    # Out of range, each kind of hardware has its own answer. The end is a power of two, so exact.
    limits = np.iinfo(dst)
    is_over = x >= float(limits.max + 1)
    inside = xp.where(is_over | xp.isnan(x), 0, xp.maximum(x, float(limits.min)))
    return xp.where(is_over, dst.type(limits.max), inside.astype(dst))
