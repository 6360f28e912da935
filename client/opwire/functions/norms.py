"""Norms of vectors and matrices, right even where a power of an element is out of range."""

import math
import operator
from typing import Literal, TypeAlias

from opwire.core.dtypes import is_float
from opwire.core.errors import mismatch
from opwire.functions.elementwise import abs as absolute
from opwire.functions.products import moved_last
from opwire.functions.promotion import floating
from opwire.ir import Value
from opwire.ir.rules import check_axes, check_ndim
from opwire.primitives.casting import widened
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.norm import abs_max, norm2
from opwire.primitives.shape import reshaped, stop_gradient
from opwire.primitives.spectral import svd

Order: TypeAlias = float | Literal["fro", "nuc"] | None
Axes: TypeAlias = int | tuple[int, ...] | None


def vector_norm(x: Value, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Value:
    """The p-norm along the axes, or of all the elements. Order 0 counts those that are not 0."""
    if isinstance(ord, str | None) or math.isnan(ord):
        raise mismatch("a number, for vectors", ord).within("ord")
    (x,), axes = floating(x), _axes(x, axis)
    if not axes:  # To a reduction, no axes would mean all.
        x, axes, keepdims = x[..., None], (-1,), False
    over = {"axis": axes, "keep_dims": keepdims}
    if ord == 2:
        return norm2(x if is_float(x.dtype) else absolute(x), **over)
    sizes = absolute(x)
    if ord == 0:
        return (sizes != 0).sum(axes, keep_dims=keepdims).astype(sizes.dtype)
    if ord == 1:
        return sizes.sum(axes, keep_dims=keepdims)
    if math.isinf(ord):
        return abs_max(sizes, **over) if ord > 0 else sizes.min(axes, keep_dims=keepdims)
    # In units of the element that counts most, no power overflows.
    wide = widened(sizes)
    unit = stop_gradient((wide.max if ord > 0 else wide.min)(axes, keep_dims=True))
    unit = where(isfinite(unit) & (unit > 0), unit, 1)
    total = ((wide / unit) ** float(ord)).sum(axes, keep_dims=keepdims)
    return (total ** (1 / float(ord)) * reshaped(unit, total.shape)).astype(sizes.dtype)


def matrix_norm(x: Value, /, *, keepdims: bool = False, ord: Order = "fro") -> Value:
    """Each matrix's norm, of order "fro", "nuc", 1, 2 or inf, or -1, -2 or -inf for the least."""
    check_ndim("x", x, 2)
    if ord in ("fro", None):
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        sizes = svd(*floating(x), compute_uv=False)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = vector_norm(x, axis=-2 if ord in (1, -1) else -1, ord=1)
    else:
        raise mismatch("'fro', 'nuc', or 1, 2 or inf of either sign", ord).within("ord")
    result = vector_norm(sizes, axis=-1, ord=1 if ord == "nuc" else float(ord or 0) * math.inf)
    return result[..., None, None] if keepdims else result


def norm(x: Value, /, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Value:
    """`vector_norm` for one axis and `matrix_norm` for two. By default it takes all elements."""
    axes = _axes(x, axis)
    if len(axes) == 1 or (axis is None and ord is None):
        order = 2 if ord is None else ord
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=order)  # type: ignore[arg-type]
    if len(axes) != 2:
        raise mismatch("one axis or two", list(axes)).within("axis")
    result = matrix_norm(moved_last(x, *axes), ord=ord)
    kept = [1 if k in axes else n for k, n in enumerate(x.shape)]
    return reshaped(result, kept) if keepdims else result


def _axes(x: Value, axis: Axes) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(x.ndim))
    axes = tuple(map(operator.index, axis if isinstance(axis, tuple | list) else [axis]))
    check_axes(axes, x.shape)
    return tuple([k % x.ndim for k in axes])
