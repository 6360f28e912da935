from typing import Any

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("fill", "create", "fill_as", "zeros_as", "ones_as", moves=True)
def filled(xp: Namespace, *like: Array, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
    return xp.full(shape, value, dtype)
