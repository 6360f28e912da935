"""Products of vectors, matrices and tensors, and their diagonals."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from opwire.core.dtypes import BOOL, FLOAT64, is_complex, is_float
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.functions.elementwise import multiply
from opwire.functions.promotion import dtype_of, promoted
from opwire.ir import Value
from opwire.ir.rules import check_axes, check_ndim
from opwire.primitives import matmul as primitives
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.diagonal import matrix_diag_part
from opwire.primitives.norm import sum_of_products
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.shape import permuted, reshaped

__all__ = [
    "cross",
    "diagonal",
    "dot",
    "inner",
    "kron",
    "matmul",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
]


def matmul(x1: Value, x2: Value, /) -> Value:
    """The matrix product. Leading axes broadcast."""
    return as_numbers(primitives.matmul, x1, x2)


def matrix_transpose(x: Value, /) -> Value:
    """Each matrix transposed."""
    check_ndim("x", x, 2)
    return x.mT


def tensordot(
    x1: Value, x2: Value, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Value:
    """The products summed over pairs of axes: two lists, or x1's last few and x2's first."""
    if isinstance(axes, Sequence):
        first, second = axes
    elif (count := operator.index(axes)) < 0:
        raise mismatch("a count that is not negative", count).within("axes")
    else:
        first, second = range(-count, 0), range(count)
    return as_numbers(lambda x, y: primitives.tensordot(x, y, first, second), x1, x2)


def vecdot(x1: Value, x2: Value, /, *, axis: int = -1) -> Value:
    """The dot products along an axis, with x1 conjugated. The other axes broadcast."""
    x1, x2 = moved_last(x1, axis), moved_last(x2, axis)
    if x1.shape[-1] != x2.shape[-1]:
        raise InvalidArgumentError(
            f"vecdot: expected vectors of one length, got {x1.shape[-1]} and {x2.shape[-1]}"
        )
    x1 = conj(x1) if is_complex(x1.dtype) else x1
    return as_numbers(lambda x, y: summed_products(x, y, (-1,)), x1, x2)


def vdot(a: Value, b: Value, /) -> Value:
    """The dot product of the flattened arrays, with a conjugated."""
    return vecdot(*[reshaped(x, [x.size]) for x in promoted(a, b)])


def dot(a: Value, b: Value, /) -> Value:
    """The products summed over a's last axis and b's last but one, or b's only one."""
    a, b = promoted(a, b)
    if not (a.ndim and b.ndim):
        return multiply(a, b)
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, axes=([-1], [-2]))


def inner(a: Value, b: Value, /) -> Value:
    """The products summed over the last axis of each."""
    a, b = promoted(a, b)
    return tensordot(a, b, axes=([-1], [-1])) if a.ndim and b.ndim else multiply(a, b)


def outer(a: Value, b: Value, /) -> Value:
    """The matrix of each element of a times each element of b."""
    a, b = promoted(a, b)
    return multiply(reshaped(a, [a.size, 1]), reshaped(b, [b.size]))


def kron(a: Value, b: Value, /) -> Value:
    """The Kronecker product: a block for each element of a, which is b times that element."""
    a, b = promoted(a, b)
    rank = max(a.ndim, b.ndim)
    blocks, within = ([1] * (rank - x.ndim) + [n or 0 for n in x.shape] for x in (a, b))
    a = reshaped(a, [size for n in blocks for size in (n, 1)])
    b = reshaped(b, [size for n in within for size in (1, n)])
    return reshaped(multiply(a, b), map(operator.mul, blocks, within))


def cross(x1: Value, x2: Value, /, *, axis: int = -1) -> Value:
    """The cross products of the vectors of three along an axis. The other axes broadcast."""
    product = primitives.cross(*promoted(moved_last(x1, axis), moved_last(x2, axis)))
    order = [*range(product.ndim - 1)]
    order.insert(axis % product.ndim, product.ndim - 1)
    return permuted(product, order)


def diagonal(a: Value, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """A diagonal of two axes, as a new last axis. A positive offset is above the main one."""
    check_ndim("a", a, 2)
    a = moved_last(a, axis1, axis2)
    if offset := operator.index(offset):
        a = a[..., max(-offset, 0) :, max(offset, 0) :]
    return matrix_diag_part(a)


def trace(a: Value, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Value:
    """The sum along a diagonal of two axes."""
    terms = diagonal(a, offset, axis1, axis2)
    return terms.sum(-1) if dtype is None else reduce_sum(terms.astype(dtype_of(dtype)), axis=-1)


def as_numbers(product: Callable[..., Value], *operands: Value) -> Value:
    """A sum of products of the promoted operands. For bools: whether any product is true."""
    operands = promoted(*operands)
    if operands[0].dtype != BOOL:
        return product(*operands)
    return product(*[x.astype(FLOAT64) for x in operands]) != 0


def summed_products(x: Value, y: Value, axes: Sequence[int]) -> Value:
    """x * y, summed over some axes in its own dtype."""
    if not axes:
        return x * y
    if not is_float(x.dtype):
        return reduce_sum(x * y, axis=axes)
    x, y = (v[(None,) * n] if n > 0 else v for v, n in [(x, y.ndim - x.ndim), (y, x.ndim - y.ndim)])
    return sum_of_products(x, y, axis=axes)


def moved_last(x: Value, *axes: int) -> Value:
    check_axes(axes := tuple(map(operator.index, axes)), x.shape)
    last = [axis % x.ndim for axis in axes]
    return permuted(x, [axis for axis in range(x.ndim) if axis not in last] + last)
