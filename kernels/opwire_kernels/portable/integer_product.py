"""Exact integer matrix products. BLAS has none, so operands are split into float64 digits."""

import math
from collections.abc import Iterator

import numpy as np

from opwire_kernels.integer_sums import bits_used
from opwire_kernels.table import Array, Namespace

_EXACT_BITS = 53
# Splitting is faster once each element takes part in about this many terms.
_WORTH_FROM = 16


def scratch_bytes(x: Array, y: Array, result_size: int, inner: int) -> int:
    """Of x and y, only the sizes and dtypes are read."""
    return int(32 * (x.size + y.size) + 24 * result_size) * _should_split(x, y, result_size, inner)


def _should_split(x: Array, y: Array, result_size: int, inner: int) -> bool:
    return bool(result_size * inner > _WORTH_FROM * (x.size + y.size + result_size))


def product(xp: Namespace, x: Array, y: Array) -> Array:
    """x @ y, wrapping as the dtype does. The digits are short enough that no sum is rounded."""
    shape = product_shape(x.shape, y.shape)
    if not _should_split(x, y, math.prod(shape), x.shape[-1]):
        return xp.matmul(x, y)
    width = (_EXACT_BITS - x.shape[-1].bit_length()) // 2
    total = xp.zeros(shape, xp.int64)
    for x_place, x_digit in _digits(xp, x, width, 8 * x.itemsize):
        for y_place, y_digit in _digits(xp, y, width, 8 * x.itemsize - x_place):
            total += xp.matmul(x_digit, y_digit).astype(xp.int64) << (x_place + y_place)
    return total.astype(x.dtype, copy=False)


def _digits(xp: Namespace, x: Array, width: int, bits: int) -> Iterator[tuple[int, Array]]:
    """The shift and value of each digit of x that starts below `bits`. The top one is signed."""
    x = x.astype(xp.int64, copy=False)
    used = bits_used(x)
    for place in range(0, min(used, bits), width):
        digit = x >> place
        if place + width < used:
            digit &= (1 << width) - 1
        yield place, digit.astype(xp.float64)


def product_shape(x: tuple[int, ...], y: tuple[int, ...]) -> tuple[int, ...]:
    batch = x[:-2] if y[:-2] in ((), x[:-2]) else np.broadcast_shapes(x[:-2], y[:-2])
    return (*batch, *x[-2:-1], *y[1:][-1:])
