"""Matrix products and the cross product, right even where a term is out of range."""

import math
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.checks import all_finite
from opwire_kernels.extended import Number, evaluate
from opwire_kernels.portable import integer_product
from opwire_kernels.portable.integer_product import product_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Transposes: TypeAlias = tuple[bool, bool, bool]
"""Whether x, y and the result are transposed."""

_HEADROOM_BITS = 12
"""If terms overflow by more than the precision plus this, so does their sum's rounding error."""


def _scratch(x: Array, y: Array, *others: Array, transposes: Transposes, **_: Any) -> int:
    size, depth = _size_and_depth(x, y, transposes)
    # CuPy copies transposed operands, unless they are just two matrices of floats.
    is_one_product = len(y.shape) <= 2 and (len(x.shape) <= 2 or not any(transposes[::2]))
    is_direct = is_one_product and x.dtype.kind == "f"
    copies = max(x.dtype.itemsize, 8) * (x.size + y.size) * (any(transposes) and not is_direct)
    if x.dtype.kind in "iu":
        return int(copies + integer_product.scratch_bytes(x, y, size, depth))
    # A retry holds a scaled operand, a second product, masks and half the bias.
    elements = min(x.size, y.size) + size + sum(other.size for other in others)
    return int(copies + x.dtype.itemsize * elements + 5 * size)


def _flops(x: Array, y: Array, *others: Array, transposes: Transposes, **_: Any) -> int:
    return 2 * math.prod(_size_and_depth(x, y, transposes))


def _size_and_depth(x: Array, y: Array, transposes: Transposes) -> tuple[int, int]:
    """How many elements the product has, and how many terms each adds up."""
    left, right = (
        (*v.shape[:-2], *v.shape[:-3:-1]) if transpose else v.shape
        for v, transpose in zip((x, y), transposes, strict=False)
    )
    return math.prod(product_shape(left, right)), left[-1]


@kernel("matmul", scratch=_scratch, flops=_flops, splits=True)
def matmul(
    xp: Namespace, x: Array, y: Array, *others: Array, transposes: Transposes, alpha: float | None
) -> Array:
    """alpha x y + bias. `others` holds alpha if that comes as a tensor, and then any bias."""
    if alpha is None:
        alpha, others = float(others[0].item()), others[1:]
    transpose_x, transpose_y, transpose_z = transposes
    if transpose_z:  # So that the result comes out contiguous.
        x, y, transpose_x, transpose_y = y, x, not transpose_y, not transpose_x
    x = xp.swapaxes(x, -1, -2) if transpose_x else x
    y = xp.swapaxes(y, -1, -2) if transpose_y else y
    if not (x.size and y.size):  # A library would still walk the leading axes, however long.
        return _add_in_place(xp.zeros(product_shape(x.shape, y.shape), x.dtype), *others)
    if x.ndim > y.ndim == 2 and not transpose_x:  # One large product beats many small ones.
        rows = _product(xp, x.reshape(-1, x.shape[-1]), y, alpha, *others)
        return rows.reshape(*x.shape[:-1], -1)
    return _product(xp, x, y, alpha, *others)


def _product(xp: Namespace, x: Array, y: Array, alpha: float, bias: Array | None = None) -> Array:
    """A sum of floats that overflows or underflows is computed again, with one operand scaled."""
    if x.dtype.kind == "c":
        return _scale_in_place(xp.matmul(x, y), alpha)
    if x.dtype.kind != "f":
        return _scale_in_place(integer_product.product(xp, x, y), alpha)
    flags: list[str] = []
    with np.errstate(over="call", under="call", call=lambda kind, _: flags.append(kind)):
        product = xp.matmul(x, y)
    # NumPy cannot see the flags of BLAS's own threads, and a GPU has none.
    has_flags = hasattr(xp, "has_one_blas_thread")
    overflowed = "overflow" in flags if has_flags else not all_finite(xp, product)
    may_have_underflowed = abs(alpha) > 1 and ("underflow" in flags or not has_flags)
    if not (overflowed or may_have_underflowed):
        return _add_in_place(_scale_in_place(product, alpha), bias)

    result, limits = xp.asarray(product), np.finfo(x.dtype)
    mantissa, exponent = math.frexp(alpha)
    is_large = ~xp.isfinite(result)
    is_small = (result > -limits.tiny) & (result < limits.tiny) & may_have_underflowed
    _add_in_place(_scale_in_place(result, alpha), bias)

    def retry(shift: int) -> tuple[Array, Array]:
        """The result with every term divided by 2^shift, and where the scaled sums were finite."""
        pair = (xp.ldexp(x, -shift), y) if x.size <= y.size else (x, xp.ldexp(y, -shift))
        sums = xp.asarray(_scale_in_place(xp.matmul(*pair), mantissa))
        is_finite = xp.isfinite(sums)
        if bias is None:
            return xp.ldexp(sums, shift + exponent, out=sums), is_finite
        halves = _add_in_place(xp.ldexp(sums, shift + exponent - 1, out=sums), bias / 2)
        return _scale_in_place(halves, 2), is_finite

    if is_small.any():
        retried, is_finite = retry(-exponent)
        xp.copyto(result, retried, where=is_small & is_finite)
        del retried
    # The shift grows in stages, since all that a tiny alpha allows could flush an operand to 0.
    first, stage = limits.nmant + _HEADROOM_BITS, limits.maxexp // 2
    for shift in range(first, first + stage - min(exponent, 0), stage):
        if is_large.any():
            retried, is_finite = retry(shift)
            xp.copyto(result, retried, where=is_large)
            is_large &= ~is_finite
            del retried
    return result


def _add_in_place(product: Array, bias: Array | None = None) -> Array:
    if bias is not None:
        product += bias
    return product


def _scale_in_place(product: Array, alpha: float) -> Array:
    if alpha != 1:
        product *= product.dtype.type(alpha)
    return product


@kernel("cross", scratch=64, cost=4)
def cross(xp: Namespace, a: Array, b: Array) -> Array:
    result = xp.empty(np.broadcast_shapes(a.shape, b.shape), a.dtype)
    for i, j, k in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        terms = a[..., j], b[..., k], a[..., k], b[..., j]
        is_float = a.dtype.kind == "f"
        result[..., i] = evaluate(xp, _determinant, *terms) if is_float else _determinant(*terms)
    return result


def _determinant(a: Number, d: Number, b: Number, c: Number) -> Number:
    return a * d - b * c
