from typing import Any

from opwire_kernels import totals
from opwire_kernels.extended import Extended, Number, mantissa_of, rounded, sqrt
from opwire_kernels.portable.reduce import (
    Axes,
    reduce_mean,
    reduced_count,
    reduced_shape,
    totals_bytes,
)
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_ROUNDING = 2.0**-5
"""The largest relative error that we put down to rounding. Sums in bfloat16 come near to it."""


def _scratch(x: Array, **args: Any) -> int:
    return int((30 if x.dtype.kind == "f" else 38) * x.size + 3 * totals_bytes(x, **args))


@kernel("reduce_variance", scratch=_scratch)
def reduce_variance(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, bias_corrected: bool
) -> Array:
    variance = _variance(xp, x, axis, bias_corrected)
    return rounded(variance).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("reduce_stdev", scratch=_scratch)
def reduce_stdev(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, bias_corrected: bool
) -> Array:
    deviation = sqrt(xp, _variance(xp, x, axis, bias_corrected))
    return rounded(deviation).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("normalize_moments", scratch=32)
def normalize_moments(
    xp: Namespace, counts: Array, means: Array, variances: Array, *, shift: float
) -> tuple[Array, Array]:
    counts = counts.reshape(()) if counts.size == 1 else counts
    mean, variance = means / counts, variances / counts
    variance -= mean * mean
    if (is_negative := variance < 0).any():  # Far below 0, the inputs are at fault.
        variance = xp.where(
            is_negative & (variance >= variances / counts * -_ROUNDING), 0, variance
        )
    return mean + shift if shift else mean, variance


def _variance(xp: Namespace, x: Array, axis: Axes, bias_corrected: bool) -> Number:
    x = x if x.dtype.kind == "f" else as_floats(xp, x, axis)
    squares = _squared_deviations(xp, x, axis)
    if not (is_finite := xp.isfinite(mantissa_of(squares))).all():
        # A deviation from the mean may have overflowed, which half of it cannot.
        scale = 2 - is_finite.astype(x.dtype)
        squares = Extended(xp, scale * scale) * _squared_deviations(xp, x / scale, axis)
    return squares / float(reduced_count(x.shape, axis) - bias_corrected)


def as_floats(xp: Namespace, x: Array, axis: Axes) -> Array:
    """Floats with the integers' spread. Beside a small first one, rounding others does no harm."""
    firsts = x[tuple(slice(1 if k in axis else None) for k in range(x.ndim))]
    if x.size and max(-firsts.min().item(), firsts.max().item()) > 2**52:
        x = xp.asarray(x - x.min(axis=axis, keepdims=True)).view(xp.uint64)
    return x.astype(xp.float64)


def _squared_deviations(xp: Namespace, x: Array, axis: Axes) -> Number:
    count = float(reduced_count(x.shape, axis))
    mean = reduce_mean(xp, x, axis=axis, keep_dims=True)
    centre = mean.astype(x.dtype)
    deviations = x - centre
    total = totals.sum_of_products(xp, deviations, deviations, axis)
    # Rounding put the centre off the mean. For float32, the wider mean already says how far.
    offset = totals.total(xp, deviations, axis) / count if x.dtype == mean.dtype else mean - centre
    if isinstance(total, Extended):
        squares = total - Extended(xp, rounded(offset)) * offset * count
        return Extended(xp, xp.maximum(squares.mantissa, 0), squares.exponent)
    return xp.maximum(total - rounded(offset) ** 2 * count, 0)
