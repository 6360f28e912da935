import math
from functools import partial

from opwire_kernels.portable import integer_product
from opwire_kernels.portable.integer_product import product_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, y: Array, *, flips: tuple[bool, ...], alpha: int | float) -> int:
    """CuPy lays its operands out first, unless they are just two matrices of floats."""
    is_direct = max(len(x.shape), len(y.shape)) <= 2 and "f" in (x.dtype.kind, y.dtype.kind)
    copies = 8 * (x.size + y.size) if any(flips) and not is_direct else 0
    return copies + integer_product.scratch_bytes(x, y, *_size_and_depth(x, y, flips))


def _flops(x: Array, y: Array, *, flips: tuple[bool, ...], alpha: int | float) -> int:
    return 2 * math.prod(_size_and_depth(x, y, flips))


def _size_and_depth(x: Array, y: Array, flips: tuple[bool, ...]) -> tuple[int, int]:
    """How many elements the product has, and how many terms each adds up."""
    left, right = (
        (*v.shape[:-2], *v.shape[:-3:-1]) if flip else v.shape
        for v, flip in zip((x, y), flips, strict=False)
    )
    return math.prod(product_shape(left, right)), left[-1]


@kernel("matmul", scratch=_scratch, flops=_flops, splits=True)
def matmul(
    xp: Namespace, x: Array, y: Array, *, flips: tuple[bool, bool, bool], alpha: int | float
) -> Array:
    flip_x, flip_y, flip_z = flips
    if flip_z:  # So that the result comes out contiguous.
        x, y, flip_x, flip_y = y, x, not flip_y, not flip_x
    x = xp.swapaxes(x, -1, -2) if flip_x else x
    y = xp.swapaxes(y, -1, -2) if flip_y else y
    if not (x.size and y.size):  # A library would still walk the leading axes, however long.
        return xp.zeros(product_shape(x.shape, y.shape), x.dtype)
    multiply = xp.matmul if x.dtype.kind == "f" else partial(integer_product.product, xp)
    if x.ndim > y.ndim == 2 and not flip_x:  # One large product is faster than many small ones.
        product = multiply(x.reshape(-1, x.shape[-1]), y).reshape(*x.shape[:-1], -1)
    else:
        product = multiply(x, y)
    if alpha != 1:
        product *= x.dtype.type(alpha)
    return product
