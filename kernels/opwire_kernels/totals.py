"""Sums and products along axes, right even where a partial result leaves float64's range.

Each keeps the reduced axes. It gives a float64 array, or an `Extended` one if that was needed.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from opwire_kernels.extended import Extended, Number, if_in_range, joined, unless_overflowed, wide
from opwire_kernels.table import Array, Namespace

Axes = tuple[int, ...]

_PART = 1 << 14
"""The extended path takes this many elements at a time, which bounds its memory."""


def scratch_bytes(terms: int, totals: int) -> int:
    return 96 * min(terms, _PART) + 88 * totals


def total(xp: Namespace, x: Array, axis: Axes) -> Number:
    add_up = partial(xp.sum, axis=axis, dtype=xp.float64, keepdims=True)
    if x.dtype.itemsize < 8 or not x.size:
        return add_up(x)
    plain = unless_overflowed(xp, add_up, x)
    return extended_sum(xp, axis, x) if plain is None else plain


def product(xp: Namespace, x: Array, axis: Axes) -> Number:
    multiply = partial(xp.prod, axis=axis, dtype=xp.float64, keepdims=True)
    plain = if_in_range(multiply, x) if x.size else multiply(x)
    return _in_parts(xp, Extended.prod, operator.mul, axis, x) if plain is None else plain


def sum_of_products(xp: Namespace, x: Array, y: Array, axis: Axes) -> Number:
    """The sum of x * y, which have the same rank and broadcast together."""

    def add_up(x: Array, y: Array) -> Array:
        return xp.sum(x * y, axis=axis, dtype=xp.float64, keepdims=True)

    if (plain := if_in_range(add_up, x, y)) is not None:
        return plain
    if x.dtype == y.dtype == np.float32 and axis and hasattr(xp, "wide_sum_of_products"):
        return xp.wide_sum_of_products(x, y, axis)
    plain = add_up(x, y)
    if not (x.size and y.size) or is_sound(xp, plain, x.dtype).all():
        return plain
    return extended_sum(xp, axis, x, y)


def is_sound(xp: Namespace, totals: Array, dtype: np.dtype) -> Array:
    """Where no term overflowed, and those that underflowed were too small to count."""
    return (xp.abs(totals) > float(np.finfo(dtype).tiny) * 2.0**64) & xp.isfinite(totals)


def extended_sum(xp: Namespace, axis: Axes, *factors: Array) -> Extended:
    return _in_parts(xp, Extended.sum, operator.add, axis, *xp.broadcast_arrays(*factors))


def _in_parts(
    xp: Namespace,
    along: Callable[[Extended, Axes], Extended],
    combine: Callable[[Extended, Extended], Extended],
    axis: Axes,
    *factors: Array,
) -> Extended:
    """The product of the factors, which have one shape, reduced along the axes."""
    shape = factors[0].shape
    if math.prod(shape) <= _PART:
        terms = [wide(xp, factor) for factor in factors]
        return along(reduce(operator.mul, terms), axis)
    k = shape.index(max(shape))
    first, second = (
        _in_parts(xp, along, combine, axis, *[v[(*[slice(None)] * k, half)] for v in factors])
        for half in (slice(shape[k] // 2), slice(shape[k] // 2, None))
    )
    return combine(first, second) if k in axis else joined(first, second, k)
