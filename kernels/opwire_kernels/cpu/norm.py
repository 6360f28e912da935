"""Norms and dot products in one pass, with no array of products."""

from opwire_kernels import totals
from opwire_kernels.cpu import sums
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number
from opwire_kernels.portable.norm import products_bytes, register_sums_of_products
from opwire_kernels.portable.reduce import Axes, reduced_shape
from opwire_kernels.table import Array, Namespace


def _sum_of_products(xp: Namespace, x: Array, y: Array, axis: Axes) -> Number:
    suits = x.size >= WORTH_FROM and x.shape == y.shape and _is_laid_out(x) and _is_laid_out(y)
    if not (suits and (layout := sums.layout_of(x.shape, axis))):
        return totals.sum_of_products(xp, x, y, axis)
    if (flat := sums.wide_sum_of_products(x, y, layout)) is None:
        return totals.sum_of_products(xp, x, y, axis)
    return flat.reshape(reduced_shape(x.shape, axis))


def _is_laid_out(x: Array) -> bool:
    return bool(x.flags.c_contiguous and x.flags.aligned)


register_sums_of_products(kernel, _sum_of_products, products_bytes)
