from collections.abc import Sequence
from typing import Any

from opwire_kernels.layout import sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("reshape", "expand_dims", "squeeze", "flatten_2d", views=True, moves=True)
def reshape(xp: Namespace, x: Array, *, shape: tuple[int, ...], order: str) -> Array:
    return xp.reshape(x, shape, order=order.upper())


@kernel("reshapeas", views=True, moves=True)
def reshapeas(xp: Namespace, x: Array, y: Array) -> Array:
    return x.reshape(y.shape)


@kernel("permute", views=True, moves=True)
def permute(xp: Namespace, x: Array, *, order: Sequence[int]) -> Array:
    return xp.transpose(x, order)


@kernel("broadcast_to", views=True, moves=True)
def broadcast_to(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, shape)


@kernel("broadcast_as", views=True, moves=True)
def broadcast_as(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.broadcast_to(x, y.shape)


@kernel("sum_as", views=True, scratch=lambda x, y: 8 * y.size * (x.size != y.size))
def sum_as(xp: Namespace, x: Array, y: Array) -> Array:
    return sum_to_shape(xp, x, y.shape)


@kernel("slice", "strided_slice", views=True, moves=True)
def window(xp: Namespace, x: Array, *, index: tuple[Any, ...]) -> Array:
    return x[index]


@kernel("slice_bp", "strided_slice_bp", moves=True)
def window_bp(xp: Namespace, x: Array, gradient: Array, *, index: tuple[Any, ...]) -> Array:
    result = xp.zeros(x.shape, gradient.dtype)
    part = result[index]
    part[...] = gradient.reshape(() if gradient.size == 1 else part.shape)
    return result
