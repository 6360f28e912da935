from typing import Any

from opwire_kernels.portable.norm import scaled_squares
from opwire_kernels.portable.reduce import (
    Axes,
    a_copy_and_results,
    reduce_mean,
    reduced_count,
    reduced_shape,
)
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_HEADROOM = 64
"""In bits."""


def _three_copies(x: Array, **args: Any) -> int:
    return 3 * a_copy_and_results(x, **args)


@kernel("reduce_variance", scratch=_three_copies)
def reduce_variance(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, bias_corrected: bool
) -> Array:
    variance, exponent = _scaled_variance(xp, x, axis, bias_corrected)
    return xp.ldexp(variance, 2 * exponent).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("reduce_stdev", scratch=_three_copies)
def reduce_stdev(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, bias_corrected: bool
) -> Array:
    variance, exponent = _scaled_variance(xp, x, axis, bias_corrected)
    return xp.ldexp(xp.sqrt(variance), exponent).reshape(reduced_shape(x.shape, axis, keep_dims))


def _scaled_variance(
    xp: Namespace, x: Array, axis: Axes, bias_corrected: bool
) -> tuple[Array, Array]:
    """The variance of x / 2^e, and e."""
    variance, exponent = _variance_of_deviations(xp, x, axis, bias_corrected)
    if (is_sound := xp.isfinite(variance)).all():
        return variance, exponent
    # The sum behind the mean may have overflowed, or a deviation from it.
    headroom = xp.where(is_sound, 0, _HEADROOM).astype(xp.int32)
    variance, exponent = _variance_of_deviations(xp, xp.ldexp(x, -headroom), axis, bias_corrected)
    return variance, exponent + headroom


def _variance_of_deviations(
    xp: Namespace, x: Array, axis: Axes, bias_corrected: bool
) -> tuple[Array, Array]:
    count = float(reduced_count(x.shape, axis))
    mean = reduce_mean(xp, x, axis=axis, keep_dims=True)
    centre = mean.astype(x.dtype)
    deviations = x - centre
    total, exponent = scaled_squares(xp, deviations, axis)
    # Rounding put the centre off the mean. For float32, the wider mean already says how far.
    if x.dtype == mean.dtype:
        offset = reduce_mean(xp, deviations, axis=axis, keep_dims=True)
    else:
        offset = mean - centre
    squares = xp.maximum(total - count * xp.ldexp(offset, -exponent) ** 2, 0)
    return squares / (count - bias_corrected), exponent
