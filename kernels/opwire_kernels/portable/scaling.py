"""Elementwise formulas in which only the result has to fit the dtype."""

import math
import operator
from functools import partial, reduce

import numpy as np

from opwire_kernels.extended import Extended, Number, evaluate, if_in_range, sqrt
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(*arrays: Array, **_: object) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    return 88 * size + 16 * sum(x.size for x in arrays)


@kernel("power_product", elementwise=True, scratch=_scratch)
def power_product(xp: Namespace, *arrays: Array, powers: tuple[int, ...]) -> Array:
    # Small operands meet first, which spares passes over the large ones.
    pairs = sorted(zip(arrays, powers, strict=True), key=lambda pair: pair[0].size)
    factors, formula = [x for x, _ in pairs], partial(_multiplied, [p for _, p in pairs])
    if (plain := if_in_range(formula, *factors)) is not None:
        return plain
    result = formula(*[Extended(xp, x) for x in factors]).rounded()
    has_zero = reduce(operator.or_, [(x == 0) & (power > 0) for x, power in pairs])
    has_nan = reduce(operator.or_, map(xp.isnan, factors))
    return xp.where(xp.isnan(result) & has_zero & ~has_nan, 0, result)


def _multiplied(powers: list[int], *factors: Number) -> Number:
    """Until it meets a positive power, the running product is that of the divisors."""
    steps = [(x, p > 0) for x, p in zip(factors, powers, strict=True) for _ in range(abs(p))]
    (result, is_dividend), *rest = steps
    for x, multiplies in rest:
        if multiplies == is_dividend:
            result = result * x
        else:
            result, is_dividend = (x / result if multiplies else result / x), True
    if not is_dividend:
        return 1 / result
    return result if rest else result * 1


@kernel("affine_map", elementwise=True, scratch=_scratch)
def affine_map(
    xp: Namespace, x: Array, origin: Array, gain: Array, divisor: Array, offset: Array
) -> Array:
    return evaluate(xp, _mapped, x, origin, gain, divisor, offset)


def _mapped(x: Number, origin: Number, gain: Number, divisor: Number, offset: Number) -> Number:
    return (x - origin) * (gain / divisor) + offset


@kernel("sqrt_fma", elementwise=True, scratch=_scratch)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    return evaluate(xp, lambda x, y, z: sqrt(xp, x * y + z), x, y, z)


def _difference_bytes(x: Array, y: Array, **_: object) -> int:
    return 26 * math.prod(np.broadcast_shapes(x.shape, y.shape))


@kernel("scaled_difference", scratch=_difference_bytes)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    difference = if_in_range(operator.sub, x, y)
    if difference is None:
        difference = x - y
        if xp.isinf(difference).any():
            scale = 1 + xp.any(xp.isinf(difference), axis=axis, keepdims=True).astype(x.dtype)
            del difference
            return x / scale - y / scale, scale
    shape = tuple([1 if k in axis else n for k, n in enumerate(difference.shape)])
    return difference, xp.ones(shape, x.dtype)
