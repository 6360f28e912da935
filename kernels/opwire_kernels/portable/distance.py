"""The exact dot product of integers."""

import math
from typing import Any

import numpy as np

from opwire_kernels import integer_sums
from opwire_kernels.integer_sums import bits_used
from opwire_kernels.portable.reduction import Axes, reduced_count, reduced_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _is_all_pairs(x: Array, y: Array, axis: Axes) -> bool:
    """Whether each row of one matrix is paired with each row of another, as in a matrix product."""
    is_outer = len(x.shape) == 3 and axis == (2,) and x.shape[1] == y.shape[0] == 1
    return is_outer and x.shape[2] == y.shape[2] and x.size > 0 and y.size > 0


def _dot_bytes(x: Array, y: Array, *, axis: Axes, **_: Any) -> int:
    shape = np.broadcast_shapes(x.shape, y.shape)
    products = 0 if _is_all_pairs(x, y, axis) else math.prod(shape)
    return int(24 * (x.size + y.size) + 8 * products + 80 * math.prod(reduced_shape(shape, axis)))


@kernel("integer_dot", scratch=_dot_bytes, cost=8)
def integer_dot(xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool) -> Array:
    def add_up(x: Array, y: Array) -> Array:
        if _is_all_pairs(x, y, axis):
            return xp.matmul(x[:, 0], y[0].T)
        return xp.sum(x * y, axis=axis)

    shape = np.broadcast_shapes(x.shape, y.shape)
    count = reduced_count(shape, axis)
    if _is_all_pairs(x, y, axis) or bits_used(x) + bits_used(y) + count.bit_length() > 63:
        dots = integer_sums.sum_of_products(xp, add_up, count, x, y)
    else:
        dots = xp.sum(xp.multiply(x, y, dtype=xp.int64), axis=axis).astype(xp.float64)
    return dots.reshape(reduced_shape(shape, axis, keep_dims))
