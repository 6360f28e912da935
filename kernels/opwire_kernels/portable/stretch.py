from opwire_kernels.layout import sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("broadcast_to", views=True, moves=True)
def broadcast_to(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, shape)


@kernel("broadcast_as", views=True, moves=True)
def broadcast_as(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.broadcast_to(x, y.shape)


@kernel("sum_as", views=True, scratch=lambda x, y: 8 * y.size * (x.size != y.size))
def sum_as(xp: Namespace, x: Array, y: Array) -> Array:
    return sum_to_shape(xp, x, y.shape)
