"""Dot products, norms and cosines, which are all made of sums of products.

A backend tunes them all at once, by registering them with its own sum of products.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import totals
from opwire_kernels.extended import Extended, Number, evaluate, is_on_host, rounded, sqrt
from opwire_kernels.portable.reduction import Axes, as_result, reduced_shape, totals_bytes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, KernelTable, Namespace

_SCALE = 2.0**64
_LIMITS = {4: (2.0**-80, 2.0**96), 8: (2.0**-918, 2.0**992)}
"""By item size, the totals that need no scale: they leave room for differences and for sums."""


def register_sums_of_products(
    table: KernelTable,
    add_up: Callable[[Namespace, Array, Array, Axes], Number],
    scratch: Callable[..., int],
) -> None:
    @table("sum_of_products", scratch=scratch)
    def sum_of_products(xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool) -> Array:
        return as_result(add_up(xp, x, y, axis), axis, keep_dims)

    @table("reduce_norm2", scratch=scratch)
    def reduce_norm2(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
        return as_result(sqrt(xp, add_up(xp, x, x, axis)), axis, keep_dims)

    @table("cosine", scratch=partial(_cosine_bytes, scratch))
    def cosine(xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool) -> Array:
        def formula(xy: Number, xx: Number, yy: Number) -> Number:
            return xy / sqrt(xp, xx * yy)

        sums = [add_up(xp, *pair, axis) for pair in [(x, y), (x, x), (y, y)]]
        if any(isinstance(part, Extended) for part in sums):
            cosines = formula(*[v if isinstance(v, Extended) else Extended(xp, v) for v in sums])
        else:
            cosines = formula(*sums) if x.dtype.itemsize < 8 else evaluate(xp, formula, *sums)
        return xp.maximum(xp.minimum(as_result(cosines, axis, keep_dims), 1), -1)

    @table("scaled_norm", scratch=scratch)
    def scaled_norm(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> tuple[Array, ...]:
        return _value_and_scale(xp, sqrt(xp, add_up(xp, x, x, axis)), x.dtype, axis, keep_dims)


def _cosine_bytes(scratch: Callable[..., int], x: Array, y: Array, **args: Any) -> int:
    """The three sums of a cosine are held at once."""
    results = math.prod(reduced_shape(np.broadcast_shapes(x.shape, y.shape), args["axis"]))
    return scratch(x, y, **args) + 96 * results


def products_bytes(*factors: Array, axis: Axes, **_: Any) -> int:
    shape = np.broadcast_shapes(*[factor.shape for factor in factors])
    size = math.prod(shape)
    return 8 * size + totals.scratch_bytes(size, math.prod(reduced_shape(shape, axis)))


register_sums_of_products(kernel, totals.sum_of_products, products_bytes)


@kernel("scaled_sum", scratch=lambda x, **args: totals_bytes(x, **args) + x.size)
def scaled_sum(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> tuple[Array, ...]:
    return _value_and_scale(xp, totals.total(xp, x, axis), x.dtype, axis, keep_dims)


def _value_and_scale(
    xp: Namespace, total: Number, dtype: np.dtype, axis: Axes, keep_dims: bool
) -> tuple[Array, ...]:
    """The total as a value that is well within the dtype's range, and a power of two."""
    size, (low, high) = xp.abs(rounded(total)), _LIMITS[dtype.itemsize]
    if is_on_host(size) and np.count_nonzero((size >= low) & (size <= high)) == size.size:
        value = as_result(total, axis, keep_dims)
        return value, xp.ones(value.shape, dtype)
    scale = xp.where((size < low) & (size > 0), 1 / _SCALE, xp.where(size > high, _SCALE, 1.0))
    return as_result(total / scale, axis, keep_dims), as_result(scale, axis, keep_dims)
