"""Norms, dot products and weighted sums in one pass, with no array of products."""

import operator
from collections.abc import Sequence
from functools import partial, reduce

from opwire_kernels import totals
from opwire_kernels.cpu import sums
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number
from opwire_kernels.portable import masking
from opwire_kernels.portable.norm import products_bytes, register_sums_of_products
from opwire_kernels.portable.reduction import Axes
from opwire_kernels.table import Array, Namespace


def _sum_of_products(xp: Namespace, x: Array, y: Array, axis: Axes) -> Number:
    total = sums.sum_of_products(x, y, axis)
    return totals.sum_of_products(xp, x, y, axis) if total is None else total


def _add_up(xp: Namespace, factors: Sequence[Array], axis: Axes) -> Array:
    first, last = factors[0], factors[-1]
    if len(factors) == 1 or last.size < WORTH_FROM:
        return masking.add_up(xp, factors, axis)
    if len(factors) == 3 and first.size == len(first) < last.size:  # A weight for each example.
        rows = sums.sum_of_products(factors[1], last, tuple(range(1, last.ndim)))
        return masking.add_up(xp, factors if rows is None else [first, rows], axis)
    head = reduce(operator.mul, factors[:-1])
    total = sums.sum_of_products(head, last, axis)
    return masking.add_up(xp, [head, last], axis) if total is None else total


register_sums_of_products(kernel, _sum_of_products, products_bytes)
kernel("weighted_sum", scratch=masking.sum_bytes)(partial(masking.weighted_sum, _add_up))
