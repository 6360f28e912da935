from collections.abc import Sequence

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("reshape", "expand_dims", "squeeze", "flatten_2d", views=True, moves=True)
def reshape(xp: Namespace, x: Array, *, shape: tuple[int, ...], order: str) -> Array:
    return xp.reshape(x, shape, order=order.upper())


@kernel("reshapeas", views=True, moves=True)
def reshapeas(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.reshape(x, y.shape)


@kernel("permute", views=True, moves=True)
def permute(xp: Namespace, x: Array, *, order: Sequence[int]) -> Array:
    return xp.transpose(x, order)
