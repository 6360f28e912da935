"""Variances and their gradients. They divide by count - ddof, and `root` takes the square root."""

from typing import Any

from opwire_kernels import totals
from opwire_kernels.checks import all_true
from opwire_kernels.extended import Extended, Number, mantissa_of, rounded, sqrt
from opwire_kernels.formula import Evaluate, centered, formula_kernel, mean, nonzero
from opwire_kernels.portable.reduction import (
    Axes,
    as_result,
    reduce_mean,
    reduced_count,
    reduced_shape,
    totals_bytes,
)
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, **args: Any) -> int:
    return int((30 if x.dtype.kind == "f" else 38) * x.size + 3 * totals_bytes(x, **args))


@kernel("variance", scratch=_scratch)
def variance(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, ddof: int, root: bool
) -> Array:
    x = x if x.dtype.kind == "f" else as_floats(xp, x, axis)
    squares = _squared_deviations(xp, x, axis)
    if not all_true(is_finite := xp.isfinite(mantissa_of(squares))):
        # A deviation from the mean may have overflowed, which half of it cannot.
        scale = 2 - is_finite.astype(x.dtype)
        squares = Extended(xp, scale * scale) * _squared_deviations(xp, x / scale, axis)
    result = squares / float(reduced_count(x.shape, axis) - ddof)
    return as_result(sqrt(xp, result) if root else result, axis, keep_dims)


@formula_kernel(kernel, "variance_bp")
def variance_bp(
    run: Evaluate, xp: Namespace, x: Array, gradient: Array, *, axis: Axes, ddof: int, root: bool
) -> Array:
    def formula(x: Number, g: Number) -> tuple[Number]:
        deviations = centered(xp, x, axis)
        if root:
            deviation = sqrt(xp, mean(xp, deviations * deviations, axis, lost=ddof))
            deviations *= g / count / nonzero(xp, deviation)
        else:
            deviations *= g / (count / 2)
        return (deviations,)

    count = float(reduced_count(x.shape, axis) - ddof)
    return run(xp, formula, axis, x, gradient.reshape(reduced_shape(x.shape, axis)))


def as_floats(xp: Namespace, x: Array, axis: Axes) -> Array:
    """Integers as floats with the same deviations from their mean.

    They are first shifted to start at 0, unless each sub-tensor's first element is small. Then
    any element that is rounded lies so far from that one that the rounding does not matter.
    """
    firsts = x[tuple(slice(1 if k in axis else None) for k in range(x.ndim))]
    if x.size and max(-firsts.min().item(), firsts.max().item()) > 2**52:
        x = xp.asarray(x - x.min(axis=axis, keepdims=True)).view(xp.uint64)
    return x.astype(xp.float64)


def _squared_deviations(xp: Namespace, x: Array, axis: Axes) -> Number:
    count = float(reduced_count(x.shape, axis))
    wide_mean = reduce_mean(xp, x, axis=axis, keep_dims=True)
    center = wide_mean.astype(x.dtype)
    deviations = x - center
    total = totals.sum_of_products(xp, deviations, deviations, axis)
    # Rounding put the center off the mean. For float32, the wider mean already says how far.
    is_double = x.dtype == wide_mean.dtype
    offset = totals.total(xp, deviations, axis) / count if is_double else wide_mean - center
    if isinstance(total, Extended):
        squares = total - Extended(xp, rounded(offset)) * offset * count
        return Extended(xp, xp.maximum(squares.mantissa, 0), squares.exponent)
    return xp.maximum(total - rounded(offset) ** 2 * count, 0)
