import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _transposed_copies(x: Array, y: Array, *, flips: tuple[bool, ...], alpha: int | float) -> int:
    """CuPy lays its operands out first, unless they are just two matrices of floats."""
    is_direct = max(len(x.shape), len(y.shape)) <= 2 and "f" in (x.dtype.kind, y.dtype.kind)
    return 8 * (x.size + y.size) if any(flips) and not is_direct else 0


@kernel("matmul", scratch=_transposed_copies)
def matmul(
    xp: Namespace, x: Array, y: Array, *, flips: tuple[bool, bool, bool], alpha: int | float
) -> Array:
    flip_x, flip_y, flip_z = flips
    if flip_z:  # So that the result comes out contiguous.
        x, y, flip_x, flip_y = y, x, not flip_y, not flip_x
    x = xp.swapaxes(x, -1, -2) if flip_x else x
    y = xp.swapaxes(y, -1, -2) if flip_y else y
    if not (x.size and y.size):  # A library would still walk the leading axes, however long.
        batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        return xp.zeros((*batch, *x.shape[-2:-1], *y.shape[1:][-1:]), x.dtype)
    if x.ndim > y.ndim == 2 and not flip_x:  # One large product is faster than many small ones.
        product = xp.matmul(x.reshape(-1, x.shape[-1]), y).reshape(*x.shape[:-1], -1)
    else:
        product = xp.matmul(x, y)
    if alpha != 1:
        product *= x.dtype.type(alpha)
    return product
