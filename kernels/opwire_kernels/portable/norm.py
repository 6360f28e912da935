"""The reductions that are a function of one total from `opwire_kernels.totals`.

They are written once. A backend tunes them all by registering them with its own totals.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opwire_kernels import totals
from opwire_kernels.extended import Number, rounded, sqrt
from opwire_kernels.portable.reduce import Axes, reduced_shape, totals_bytes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, KernelTable, Namespace, Scratch

_SCALE = 2.0**64
_HEADROOM = 2.0**32


def register_sums_of_products(
    table: KernelTable, add_up: Callable[[Namespace, Array, Array, Axes], Number], scratch: Scratch
) -> None:
    @table("sum_of_products", scratch=scratch)
    def sum_of_products(xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool) -> Array:
        return _shaped(add_up(xp, x, y, axis), axis, keep_dims)

    @table("reduce_sqnorm", scratch=scratch)
    def reduce_sqnorm(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
        return _shaped(add_up(xp, x, x, axis), axis, keep_dims)

    @table("reduce_norm2", scratch=scratch)
    def reduce_norm2(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
        return _shaped(sqrt(xp, add_up(xp, x, x, axis)), axis, keep_dims)

    @table("scaled_norm", scratch=scratch)
    def scaled_norm(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> tuple[Array, ...]:
        return split(xp, sqrt(xp, add_up(xp, x, x, axis)), x.dtype, axis, keep_dims)


def products_bytes(*factors: Array, axis: Axes, **_: Any) -> int:
    shape = np.broadcast_shapes(*[factor.shape for factor in factors])
    size = math.prod(shape)
    return 8 * size + totals.scratch_bytes(size, math.prod(reduced_shape(shape, axis)))


register_sums_of_products(kernel, totals.sum_of_products, products_bytes)


@kernel("scaled_sum", scratch=totals_bytes)
def scaled_sum(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> tuple[Array, ...]:
    return split(xp, totals.total(xp, x, axis), x.dtype, axis, keep_dims)


def split(
    xp: Namespace, total: Number, dtype: np.dtype, axis: Axes, keep_dims: bool
) -> tuple[Array, ...]:
    """The total as a value that is well within the dtype's range, and a power of two."""
    size, limits = xp.abs(rounded(total)), np.finfo(dtype)
    is_small = (size < float(limits.tiny / limits.eps**2)) & (size > 0)
    scale = xp.where(size > float(limits.max) / _HEADROOM, _SCALE, 1.0)
    scale = xp.where(is_small, 1 / _SCALE, scale)
    return _shaped(total / scale, axis, keep_dims), _shaped(scale, axis, keep_dims)


def _shaped(total: Number, axis: Axes, keep_dims: bool) -> Array:
    return rounded(total).reshape(reduced_shape(total.shape, axis, keep_dims))
