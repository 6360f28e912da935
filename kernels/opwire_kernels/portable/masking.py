"""Products and sums in which a weight of 0 masks its value."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from opwire_kernels import totals
from opwire_kernels.extended import Extended, Number, if_in_range
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.portable.scaling import first_element, is_repeated
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SMALL = 1 << 14
_LEAST_ACCURATE = {4: 2.0**-62, 8: 2.0**-958}
"""By item size: in a sum above this, any terms that underflowed are too small to matter."""

AddUp = Callable[[Namespace, Sequence[Array], Axes], Array]


@kernel("clear_masked", views=True, forwards=True, scratch=12)
def clear_masked(xp: Namespace, x: Array, mask: Array) -> Array:
    masks_nothing = not x.size or (mask.size < x.size and mask.all())
    if masks_nothing or xp.isfinite(_masked_part(x, mask)).all():
        return x
    return xp.where((mask != 0) | xp.isfinite(x), x, 0)


def _masked_part(x: Array, mask: Array) -> Array:
    """A part of x that holds every masked element: the masked rows if that is quick, or all."""
    if x.size > _SMALL and mask.ndim == x.ndim and mask.size == len(x) == len(mask) < x.size:
        return x[mask.reshape(-1) == 0]
    return x


def sum_bytes(*arrays: Array, powers: tuple[int, ...], by_example: bool) -> int:
    shape = np.broadcast_shapes(*{x.shape for x in arrays})
    size, count = math.prod(shape), math.prod(shape[:by_example])
    return 8 * (len(arrays) + 2) * size + 2 * totals.scratch_bytes(size, count)


def add_up(xp: Namespace, factors: Sequence[Array], axis: Axes) -> Array:
    terms = reduce(operator.mul, factors)
    return terms.sum(axis=axis, dtype=xp.float64, keepdims=True)


def weighted_sum(
    add_up: AddUp, xp: Namespace, *arrays: Array, powers: tuple[int, ...], by_example: bool
) -> Array:
    """Arrays of one element, such as every divisor, scale the finished sum and not each term."""
    factors, scalars, ndim = [], [], max([x.ndim for x in arrays])
    for array, power in zip(arrays, powers, strict=True):
        is_scale = array.size > _SMALL and power > 0 and _is_scale(array, arrays)
        x = first_element(array) if is_scale else array
        if x.size == 1:
            scalars.append((x.item(), power))
        else:
            factors += [x[(None,) * (ndim - x.ndim)] if x.ndim < ndim else x] * power
    axis, factors = tuple(range(by_example, ndim)), factors or [xp.ones((1,) * ndim)]
    if not all(x.size for x in factors):
        shape = np.broadcast_shapes(*[x.shape for x in factors])
        return xp.zeros(reduced_shape(shape, axis, by_example), arrays[0].dtype)
    total = add_up(xp, factors, axis)
    if not _is_accurate(xp, total, arrays[0].dtype):
        total = _masked_sum(xp, factors, arrays[0], axis)
    result = _scaled(xp, total, scalars)
    return result if by_example else result.reshape(())


kernel("weighted_sum", scratch=sum_bytes)(partial(weighted_sum, add_up))


def _is_scale(x: Array, arrays: Sequence[Array]) -> bool:
    """Whether x repeats one number, and another of the arrays gives the terms their shape."""
    return is_repeated(x) and any(y.shape == x.shape and not is_repeated(y) for y in arrays)


def _is_accurate(xp: Namespace, total: Array, dtype: np.dtype) -> bool:
    if total.size == 1:  # Python is quicker with one number.
        return _LEAST_ACCURATE[dtype.itemsize] < abs(float(total.item())) < math.inf
    return bool(totals.is_sound(xp, total, dtype).all())


def _masked_sum(xp: Namespace, factors: Sequence[Array], weights: Array, axis: Axes) -> Number:
    if weights.size > 1:
        masked = {id(x): xp.where(weights == 0, 0, x) for x in factors}
        factors = [masked[id(x)] for x in factors]
    plain = if_in_range(lambda *arrays: add_up(xp, arrays, axis), *factors)
    return totals.extended_sum(xp, axis, *factors) if plain is None else plain


def _scaled(xp: Namespace, total: Number, scalars: Sequence[tuple[float, int]]) -> Array:
    """The total times the scalars' powers. A factor of 0 gives 0, whatever the others are."""
    dividend, divisor, exponent = 1.0, 1.0, 0
    for number, power in scalars:
        mantissa, own = math.frexp(number)
        if power < 0:
            divisor, shift = math.frexp(divisor * mantissa**-power)
            exponent += power * own - shift
        elif number:
            dividend, shift = math.frexp(dividend * mantissa**power)
            exponent += power * own + shift
        else:
            return xp.zeros(total.shape)
    if isinstance(total, Extended):
        return (total * dividend / divisor).rounded(-exponent)
    mantissa, own = xp.frexp(total)
    return xp.ldexp(mantissa * dividend / divisor, own + exponent)
