"""Views of an array in another shape."""

from collections.abc import Sequence

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("reshape", views=True, forwards=True, moves=True)
def reshape(xp: Namespace, x: Array, *, shape: tuple[int, ...], order: str) -> Array:
    return xp.reshape(x, shape, order=order.upper())


@kernel("permute", views=True, moves=True)
def permute(xp: Namespace, x: Array, *, order: Sequence[int]) -> Array:
    return xp.transpose(x, order)


@kernel("broadcast_to", views=True, moves=True)
def broadcast_to(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, shape)


def fitted(gradient: Array, x: Array) -> Array:
    """A gradient that broadcasts to x. It may arrive in any shape of x's size, or of size 1."""
    if gradient.size == x.size:
        return gradient.reshape(x.shape)
    return gradient.reshape(()) if gradient.size == 1 else gradient
