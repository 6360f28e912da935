"""Norms, dot products and weighted sums in one pass, with no array of products."""

import operator
from collections.abc import Sequence
from functools import partial, reduce

from opwire_kernels import totals
from opwire_kernels.cpu import sums
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import is_dense
from opwire_kernels.extended import Number
from opwire_kernels.portable import masking
from opwire_kernels.portable.norm import products_bytes, register_sums_of_products
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.table import Array, Namespace


def _sum_of_products(xp: Namespace, x: Array, y: Array, axis: Axes) -> Number:
    total = _in_one_pass(x, y, axis)
    return totals.sum_of_products(xp, x, y, axis) if total is None else total


def _add_up(xp: Namespace, factors: Sequence[Array], axis: Axes) -> Array:
    first, last = factors[0], factors[-1]
    if len(factors) == 1 or last.size < WORTH_FROM:
        return masking.add_up(xp, factors, axis)
    if len(factors) == 3 and first.size == len(first) < last.size:  # A weight for each example.
        rows = _in_one_pass(factors[1], last, tuple(range(1, last.ndim)))
        return masking.add_up(xp, factors if rows is None else [first, rows], axis)
    head = reduce(operator.mul, factors[:-1])
    total = _in_one_pass(head, last, axis)
    return masking.add_up(xp, [head, last], axis) if total is None else total


def _in_one_pass(x: Array, y: Array, axis: Axes) -> Array | None:
    """The sum of x * y, or None unless both are large, dense, of one shape and stay in range."""
    suits = x.size >= WORTH_FROM and x.shape == y.shape and is_dense(x) and is_dense(y)
    if not (suits and (layout := sums.layout_of(x.shape, axis))):
        return None
    flat = sums.wide_sum_of_products(x, y, layout)
    return None if flat is None else flat.reshape(reduced_shape(x.shape, axis))


register_sums_of_products(kernel, _sum_of_products, products_bytes)
kernel("weighted_sum", scratch=masking.sum_bytes)(partial(masking.weighted_sum, _add_up))
