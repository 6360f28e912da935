from opwire_kernels import totals
from opwire_kernels.layout import sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("broadcast_to", views=True, moves=True)
def broadcast_to(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, shape)


@kernel("broadcast_as", views=True, moves=True)
def broadcast_as(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.broadcast_to(x, y.shape)


def _sum_bytes(x: Array, y: Array) -> int:
    may_overflow = x.dtype == "float64"
    needed = totals.scratch_bytes(x.size, y.size) if may_overflow else 8 * y.size
    return int(needed * (x.size != y.size))


@kernel("sum_as", views=True, scratch=_sum_bytes)
def sum_as(xp: Namespace, x: Array, y: Array) -> Array:
    return sum_to_shape(xp, x, y.shape)
