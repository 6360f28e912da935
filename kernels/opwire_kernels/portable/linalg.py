import itertools
import math
from collections.abc import Iterator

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
    return int(itemsize * min(x.size, y.size) + (itemsize + 5) * size)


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


def _of_floats(
    xp: Namespace, x: Array, y: Array, alpha: int | float, bias: Array | None = None
) -> Array:
    """Where a sum left the range, it is taken again with one operand scaled."""
    flags: list[str] = []
    with np.errstate(over="call", under="call", call=lambda kind, _: flags.append(kind)):
        product = xp.matmul(x, y)
    # NumPy cannot see the flags of BLAS's own threads, and a GPU has none.
    has_flags = hasattr(xp, "has_one_blas_thread")
    overflowed = "overflow" in flags if has_flags else not xp.isfinite(product).all()
    may_have_underflowed = abs(alpha) > 1 and ("underflow" in flags or not has_flags)
    if not (overflowed or may_have_underflowed):
        return _plus(_times(product, alpha), bias)

    result, limits = xp.asarray(product), np.finfo(x.dtype)
    mantissa, exponent = math.frexp(alpha)
    is_large = ~xp.isfinite(result)
    is_small = (result > -limits.tiny) & (result < limits.tiny) & may_have_underflowed
    _plus(_times(result, alpha), bias)

    def retry(shift: int) -> tuple[Array, Array]:
        """The result from terms over 2^shift, and where their sums were finite."""
        pair = (xp.ldexp(x, -shift), y) if x.size <= y.size else (x, xp.ldexp(y, -shift))
        sums = xp.asarray(_times(xp.matmul(*pair), mantissa))
        is_finite = xp.isfinite(sums)
        if bias is None:
            return xp.ldexp(sums, shift + exponent, out=sums), is_finite
        halves = _plus(xp.ldexp(sums, shift + exponent - 1, out=sums), bias / 2)
        return _times(halves, 2), is_finite

    if is_small.any():
        retried, is_finite = retry(-exponent)
        xp.copyto(result, retried, where=is_small & is_finite)
        del retried
    # In stages, since all of the shift that a tiny alpha calls for could wipe out an operand.
    first, stage = limits.nmant + _SPARE_BITS, limits.maxexp // 2
    for shift in range(first, first + stage - min(exponent, 0), stage):
        if is_large.any():
            retried, is_finite = retry(shift)
            xp.copyto(result, retried, where=is_large)
            is_large &= ~is_finite
            del retried
    return result


def _plus(product: Array, bias: Array | None) -> Array:
    if bias is not None:
        product += bias
    return product


def _times(product: Array, alpha: int | float) -> Array:
    if alpha != 1:
        product *= product.dtype.type(alpha)
    return product


def _dense_scratch(x: Array, weights: Array, bias: Array, *, transpose_weights: bool) -> int:
    flips = False, transpose_weights, False
    return _scratch(x, weights, flips=flips, alpha=1) + 8 * int(bias.size)


def _dense_flops(x: Array, weights: Array, bias: Array, **_: bool) -> int:
    return int(2 * x.size * bias.size)


@kernel("xw_plus_b", scratch=_dense_scratch, flops=_dense_flops, splits=True)
def xw_plus_b(
    xp: Namespace, x: Array, weights: Array, bias: Array, *, transpose_weights: bool
) -> Array:
    shape = (*x.shape[:-1], bias.size)
    if not (x.size and bias.size):
        return xp.zeros(shape, x.dtype) + bias
    rows, columns = x.reshape(-1, x.shape[-1]), weights.T if transpose_weights else weights
    return _of_floats(xp, rows, columns, 1, bias).reshape(shape)


def _pairs(matrices: tuple[Array, ...]) -> Iterator[tuple[Array, Array]]:
    count = len(matrices) // 2
    return zip(matrices[:count], matrices[count:], strict=True)


def _batch_scratch(
    alpha: Array, beta: Array, *matrices: Array, transpose_a: bool, transpose_b: bool
) -> int:
    flips = transpose_a, transpose_b, False
    return max(_scratch(a, b, flips=flips, alpha=1) for a, b in _pairs(matrices))


def _batch_flops(
    alpha: Array, beta: Array, *matrices: Array, transpose_a: bool, transpose_b: bool
) -> int:
    flips = transpose_a, transpose_b, False
    return sum(_flops(a, b, flips=flips, alpha=1) for a, b in _pairs(matrices))


@kernel("batched_gemm", scratch=_batch_scratch, flops=_batch_flops, splits=True)
def batched_gemm(
    xp: Namespace, alpha: Array, beta: Array, *matrices: Array, transpose_a: bool, transpose_b: bool
) -> tuple[Array, ...]:
    flips, alphas = (transpose_a, transpose_b, False), itertools.cycle(alpha.reshape(-1).tolist())
    return tuple([matmul(xp, a, b, flips=flips, alpha=next(alphas)) for a, b in _pairs(matrices)])
