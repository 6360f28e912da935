"""Derivatives and integrals of sampled values, and polynomials."""

import math
import operator
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opwire.core.dtypes import FLOAT64, float_limits
from opwire.core.errors import mismatch
from opwire.functions.arguments import Ints, as_value, sizes
from opwire.functions.creation import vander, zeros_like
from opwire.functions.elementwise import add, multiply
from opwire.functions.joining import concat
from opwire.functions.linalg import lstsq
from opwire.functions.manipulation import moveaxis
from opwire.functions.norms import vector_norm
from opwire.functions.operands import real_floats
from opwire.functions.promotion import Operand, floating, result_type
from opwire.functions.statistics import diff
from opwire.ir import Value
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.comparison import where
from opwire.primitives.rounding import rint
from opwire.primitives.scan import cumsum
from opwire.primitives.slicing import along

__all__ = ["gradient", "polyfit", "polyval", "trapezoid", "unwrap"]


def gradient(
    f: Value, *spacings: Any, axis: Ints | None = None, edge_order: int = 1
) -> Value | tuple[Value, ...]:
    """Central differences along each axis. A spacing is a step, or the points' coordinates."""
    (f,) = floating(f)
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    if edge_order not in (1, 2):
        raise mismatch("1 or 2", edge_order).within("edge_order")
    steps = [*map(as_value, spacings or [1])]
    if len(steps) == 1 and not steps[0].ndim:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError(f"gradient: expected one step, or {len(axes)} spacings, got {len(steps)}")
    slopes = [
        moveaxis(_slopes(moveaxis(f, k, -1), step, edge_order), -1, k).astype(f.dtype)
        for k, step in zip(axes, steps, strict=True)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slopes(f: Value, spacing: Value, edge_order: int) -> Value:
    """Along the last axis, the slope of the parabola through each point and its neighbors."""
    if (count := sizes(f)[-1]) <= edge_order:
        raise mismatch(f"more than {edge_order} points along each axis", count).within("f")
    (spacing,) = real_floats(spacing)
    if spacing.ndim:
        match_shape("spacing", spacing, (count,), "the axis")
        gaps = diff(spacing)
        share = gaps[:-1] / (gaps[:-1] + gaps[1:])
        first, last = share[:1], 1 - share[-1:]
        chords = multiply(diff(f), 1 / gaps)
        inner = multiply(chords[..., :-1], 1 - share) + multiply(chords[..., 1:], share)
    else:
        first = last = as_value(0.5)
        step = spacing.astype(f.dtype)
        chords, inner = diff(f) / step, (f[..., 2:] - f[..., :-2]) / (2 * step)
    start, end = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        start = add(start, multiply(start - chords[..., 1:2], first))
        end = add(end, multiply(end - chords[..., -2:-1], last))
    return concat([start, inner, end], -1)


def trapezoid(y: Value, x: Value | None = None, dx: Operand = 1.0, axis: int = -1) -> Value:
    """The integral along an axis by the trapezoidal rule, at the points x or in steps of dx."""
    (y,) = floating(moveaxis(y, axis, -1))
    if x is not None:
        dx = diff(x if x.ndim == 1 else moveaxis(x, axis, -1))
    return multiply(y[..., 1:] / 2 + y[..., :-1] / 2, dx).sum(-1)


def unwrap(
    p: Value, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Value:
    """Floats with whole periods added, so that no jump exceeds half a period, or `discont`."""
    (p,) = real_floats(p)
    jumps = diff(p, axis=(axis := normalize_axis_index(axis, p.ndim)))
    is_small = abs(jumps) < (period / 2 if discont is None else discont)
    turns = cumsum(where(is_small, 0, rint(jumps / period)), axis=axis)
    return concat([p[along(axis, slice(1))], p[along(axis, slice(1, None))] - turns * period], axis)


def polyval(p: Value, x: Value) -> Value:
    """A polynomial at x. The coefficients start with that of the highest power."""
    check_ndim("p", p, 1)
    y = zeros_like(x)
    for coefficient in p:
        y = add(multiply(y, x), coefficient)
    return y


def polyfit(
    x: Value, y: Value, deg: int, rcond: float | None = None, *, w: Value | None = None
) -> Value:
    """The coefficients, highest power first, that fit y or its columns by least squares."""
    if operator.index(deg) < 0:
        raise mismatch("a degree that is not negative", deg).within("deg")
    check_ndim("y", y, 1, 2)
    (x,), to_columns = floating(x), (..., *[None] * (y.ndim - 1))
    powers = vander(x.astype(result_type(x, FLOAT64)), deg + 1)
    if w is not None:
        match_shape("w", w, x.shape, "x")
        powers, y = multiply(powers, w[:, None]), multiply(y, w[to_columns])
    lengths = vector_norm(powers, axis=0)  # Columns of one length are far better conditioned.
    scales = where(lengths == 0, 1, lengths).astype(powers.dtype)
    rcond = x.size * float(float_limits(x.dtype).eps) if rcond is None else rcond
    return multiply(lstsq(powers / scales, y, rcond)[0], 1 / scales[to_columns])
