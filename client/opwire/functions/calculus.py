"""Derivatives and integrals of sampled values."""

from opwire.core.dtypes import real_dtype
from opwire.functions import statistics
from opwire.functions.elementwise import multiply
from opwire.functions.promotion import Operand, converted, floating
from opwire.functions.statistics import Axes, axes_of, diff
from opwire.ir import Value
from opwire.primitives.joining import concat

__all__ = ["gradient", "trapezoid"]


def trapezoid(y: Value, x: Value | None = None, dx: Operand = 1.0, axis: int = -1) -> Value:
    """The integral along an axis by the trapezoidal rule, with samples at x or dx apart."""
    (y,), (axis,) = floating(y), axes_of(y, axis)
    if x is not None:
        dx = diff(floating(_along(x, y, axis) if x.ndim == 1 else x)[0], axis=axis - y.ndim)
    heights = (_part(y, axis, 1, None) + _part(y, axis, None, -1)) / 2
    return statistics.sum(multiply(heights, dx), axis - y.ndim)


def gradient(f: Value, *spacings: Value, axis: Axes = None) -> Value | tuple[Value, ...]:
    """The derivative along each axis, from central differences, and one-sided ones at the ends.

    A spacing is a step or a vector of coordinates. There is one for each axis, or one step for all.
    """
    (f,), axes = floating(f), axes_of(f, axis)
    if len(spacings) == 1 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) not in (0, len(axes)):
        raise TypeError(f"gradient: expected {len(axes)} spacings, got {len(spacings)}")
    given = spacings or [converted(1, f.dtype)] * len(axes)
    slopes = tuple([_slope(f, k, spacing) for k, spacing in zip(axes, given, strict=True)])
    return slopes[0] if len(slopes) == 1 else slopes


def _slope(f: Value, axis: int, spacing: Value) -> Value:
    if (size := f.shape[axis] or 0) < 2:
        raise ValueError(f"gradient: expected 2 or more elements along axis {axis}, got {size}")
    if spacing.shape not in ((), (size,)):
        raise ValueError(f"gradient: expected a step or {size} coordinates, got {spacing.shape}")
    steps = _along(diff(floating(spacing)[0]), f, axis) if spacing.ndim else spacing
    steps = steps.astype(real_dtype(f.dtype))
    secants = diff(f, axis=axis) / steps
    if spacing.ndim:  # The slope of the parabola through three points.
        before, after = _part(steps, axis, None, -1), _part(steps, axis, 1, None)
        inner = _part(secants, axis, None, -1) * after + _part(secants, axis, 1, None) * before
        inner /= before + after
    else:
        inner = (_part(f, axis, 2, None) - _part(f, axis, None, -2)) / (2 * steps)
    return concat([_part(secants, axis, None, 1), inner, _part(secants, axis, -1, None)], axis)


def _along(vector: Value, x: Value, axis: int) -> Value:
    return vector.reshape([vector.size if k == axis else 1 for k in range(x.ndim)])


def _part(x: Value, axis: int, start: int | None, stop: int | None) -> Value:
    return x[(*[slice(None)] * axis, slice(start, stop))]
