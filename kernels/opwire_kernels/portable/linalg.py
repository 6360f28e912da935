import math

import numpy as np

from opwire_kernels.portable import integer_product
from opwire_kernels.portable.integer_product import product_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SPARE_BITS = 12
"""Terms that overflow by more than the precision and this leave a rounding error that does too."""


def retry_bytes(x: Array, y: Array, size: int) -> int:
    """For a product of floats with so many elements: a scaled operand, and a second product."""
    if x.dtype.kind in "iu" and y.dtype.kind in "iu":
        return 0
    itemsize = max(4, *[v.dtype.itemsize for v in (x, y) if v.dtype.kind not in "iu"])
    return int(itemsize * min(x.size, y.size) + (itemsize + 1) * size)


def _scratch(x: Array, y: Array, *, flips: tuple[bool, ...], alpha: int | float) -> int:
    """CuPy lays its operands out first, unless they are just two matrices of floats."""
    is_direct = max(len(x.shape), len(y.shape)) <= 2 and "f" in (x.dtype.kind, y.dtype.kind)
    copies = 8 * (x.size + y.size) if any(flips) and not is_direct else 0
    size, depth = _size_and_depth(x, y, flips)
    return copies + integer_product.scratch_bytes(x, y, size, depth) + retry_bytes(x, y, size)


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
    multiply = _of_floats if x.dtype.kind == "f" else _of_integers
    if x.ndim > y.ndim == 2 and not flip_x:  # One large product is faster than many small ones.
        return multiply(xp, x.reshape(-1, x.shape[-1]), y, alpha).reshape(*x.shape[:-1], -1)
    return multiply(xp, x, y, alpha)


def _of_integers(xp: Namespace, x: Array, y: Array, alpha: int | float) -> Array:
    return _times(integer_product.product(xp, x, y), alpha)


def _of_floats(xp: Namespace, x: Array, y: Array, alpha: int | float) -> Array:
    """Where a sum overflowed, it is taken again with one operand scaled down."""
    overflows: list[str] = []
    with np.errstate(over="call", call=lambda kind, _: overflows.append(kind)):
        product = xp.matmul(x, y)
    # NumPy cannot see the flags of BLAS's own threads, and a GPU has none.
    is_sound = not overflows if hasattr(xp, "has_one_blas_thread") else xp.isfinite(product).all()
    if is_sound:
        return _times(product, alpha)
    mantissa, exponent = math.frexp(alpha)
    shift = np.finfo(x.dtype).nmant + _SPARE_BITS - min(exponent, 0)
    x, y = (xp.ldexp(x, -shift), y) if x.size <= y.size else (x, xp.ldexp(y, -shift))
    retried, product = xp.asarray(_times(xp.matmul(x, y), mantissa)), xp.asarray(product)
    xp.ldexp(retried, shift + exponent, out=retried)
    is_finite = xp.isfinite(product)
    xp.copyto(retried, _times(product, alpha), where=is_finite)
    return retried


def _times(product: Array, alpha: int | float) -> Array:
    if alpha != 1:
        product *= product.dtype.type(alpha)
    return product
