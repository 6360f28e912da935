from typing import Any

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("slice", "strided_slice", views=True, moves=True)
def window(xp: Namespace, x: Array, *, index: tuple[Any, ...]) -> Array:
    return x[index]


@kernel("slice_bp", "strided_slice_bp", moves=True)
def window_bp(xp: Namespace, x: Array, gradient: Array, *, index: tuple[Any, ...]) -> Array:
    result = xp.zeros(x.shape, gradient.dtype)
    part = result[index]
    part[...] = gradient.reshape(() if gradient.size == 1 else part.shape)
    return result
