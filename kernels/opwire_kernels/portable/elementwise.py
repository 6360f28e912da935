from typing import Any

import numpy as np

from opwire_kernels.layout import laid_out
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

kernel.ufuncs(neg="negative", abs="absolute", sign="sign", square="square", sqrt="sqrt")


def _register_transcendental(name: str) -> None:
    @kernel(name, elementwise=True, ufunc=name, scratch=8)
    def function(xp: Namespace, x: Array) -> Array:
        return getattr(xp, name)(laid_out(xp, x))


for _name in ("exp", "log", "log1p", "tanh"):
    _register_transcendental(_name)


@kernel("cast", elementwise=True, scratch=32)
def cast(xp: Namespace, x: Array, *, dst: np.dtype[Any]) -> Array:
    if x.dtype.kind != "f" or dst.kind not in "iu":
        return x.astype(dst)
    # Out of range, each kind of hardware has its own answer. The end is a power of two, so exact.
    limits = np.iinfo(dst)
    is_over = x >= float(limits.max + 1)
    inside = xp.where(is_over | xp.isnan(x), 0, xp.maximum(x, float(limits.min)))
    return xp.where(is_over, dst.type(limits.max), inside.astype(dst))
