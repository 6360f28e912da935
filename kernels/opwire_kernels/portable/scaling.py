"""Elementwise formulas that are right wherever the result fits, even if a step overflows."""

import math
import operator
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from opwire_kernels.checks import all_true
from opwire_kernels.extended import Extended, Number, evaluate, if_in_range, is_on_host, sqrt
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def scratch_bytes(*arrays: Array, **_: object) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    return 88 * size + 16 * sum(x.size for x in arrays)


@kernel("power_product", elementwise=True, scratch=scratch_bytes)
def power_product(xp: Namespace, *factors: Array, powers: tuple[int, ...]) -> Array:
    formula = partial(multiplied, powers)
    if (plain := if_in_range(formula, *factors)) is not None:
        return plain
    if factors[0].dtype == np.float32 and sum(map(abs, powers)) <= 6:
        result = formula(*[x.astype(xp.float64) for x in factors])
    else:
        result = formula(*[Extended(xp, x) for x in factors]).rounded()
    pairs = zip(factors, powers, strict=True)
    has_zero = reduce(operator.or_, [(x == 0) & (power > 0) for x, power in pairs])
    has_nan = reduce(operator.or_, map(xp.isnan, factors))
    return xp.where(xp.isnan(result) & has_zero & ~has_nan, 0, result)


def multiplied(powers: Sequence[int], *factors: Number) -> Number:
    """The product of the factors' powers. Leading divisors are multiplied, and divided by once."""
    result: Number = None
    is_dividend = powers[0] > 0
    for x, power in zip(factors, powers, strict=True):
        for _ in range(abs(power)):
            if result is None:
                result = x
            elif (power > 0) == is_dividend:
                result = result * x
            else:
                result, is_dividend = (x / result if power > 0 else result / x), True
    if not is_dividend:
        return 1 / result
    return result * 1 if result is factors[0] else result  # Never the input itself.


@kernel("affine_map", elementwise=True, scratch=scratch_bytes)
def affine_map(
    xp: Namespace, x: Array, origin: Array, gain: Array, divisor: Array, offset: Array
) -> Array:
    return evaluate(xp, mapped, x, origin, gain, divisor, offset)


def mapped(x: Number, origin: Number, gain: Number, divisor: Number, offset: Number) -> Number:
    return (x - origin) * (gain / divisor) + offset


@kernel("sqrt_fma", elementwise=True, scratch=scratch_bytes)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    return evaluate(xp, partial(root_of_fma, xp), x, y, z)


def root_of_fma(xp: Namespace, x: Number, y: Number, z: Number) -> Number:
    return sqrt(xp, x * y + z)


def _difference_bytes(x: Array, y: Array, **_: object) -> int:
    return 26 * math.prod(np.broadcast_shapes(x.shape, y.shape))


@kernel("scaled_difference", scratch=_difference_bytes)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    difference = if_in_range(operator.sub, x, y)
    if difference is None:
        difference = x - y
        if not all_true(~xp.isinf(difference)):
            scale = 1 + xp.any(xp.isinf(difference), axis=axis, keepdims=True).astype(x.dtype)
            del difference
            return x / scale - y / scale, scale
    shape = tuple([1 if k in axis else n for k, n in enumerate(difference.shape)])
    return difference, xp.ones(shape, x.dtype)


def is_repeated(x: Array) -> bool:
    """Whether x is a view of one number, which is quicker to read just once."""
    return is_on_host(x) and not any(x.strides)


def first_element(x: Array) -> Array:
    """With the rank of x."""
    return x[(slice(1),) * x.ndim]
