"""Repeating the slices of an array."""

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("repeat", moves=True)
def repeat(
    xp: Namespace, x: Array, *, repeats: tuple[int, ...], axis: int, shape: tuple[int, ...]
) -> Array:
    if 0 in shape:
        return xp.zeros(shape, x.dtype)
    return xp.repeat(x, repeats[0] if len(repeats) == 1 else list(repeats), axis)
