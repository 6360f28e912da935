import math

from opwire_kernels.layout import sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _half_the_result(x: Array, *, repeat: tuple[int, ...]) -> int:
    """NumPy tiles one axis at a time."""
    return int(x.dtype.itemsize * x.size * math.prod(repeat) // 2)


@kernel("tile", moves=True, scratch=_half_the_result)
def tile(xp: Namespace, x: Array, *, repeat: tuple[int, ...]) -> Array:
    shape = tuple([size * count for size, count in zip(x.shape, repeat, strict=True)])
    return xp.zeros(shape, x.dtype) if 0 in shape else xp.tile(x, repeat)


@kernel("tile_bp", views=True, scratch=lambda x, gradient, repeat: 8 * x.size)
def tile_bp(xp: Namespace, x: Array, gradient: Array, *, repeat: tuple[int, ...]) -> Array:
    if not gradient.size:
        return xp.zeros(x.shape, gradient.dtype)
    # Each axis is split in two: which copy, and where in it. Axes of size 1 only add to the rank.
    axes = [axis for n, count in zip(x.shape, repeat, strict=True) for axis in [(count, 1), (n, n)]]
    spread, summed = (tuple([axis[k] for axis in axes if axis[0] > 1]) for k in (0, 1))
    return sum_to_shape(xp, gradient.reshape(spread), summed).reshape(x.shape)


@kernel("repeat", moves=True)
def repeat(
    xp: Namespace, x: Array, *, repeats: tuple[int, ...], axis: int, shape: tuple[int, ...]
) -> Array:
    if 0 in shape:
        return xp.zeros(shape, x.dtype)
    return xp.repeat(x, repeats[0] if len(repeats) == 1 else list(repeats), axis)
