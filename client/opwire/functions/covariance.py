"""Weighted means, covariances and correlations."""

from functools import partial
from typing import Any

from opwire.composites.clipping import clip_straight_through
from opwire.core.dtypes import FLOAT64, is_complex
from opwire.functions import statistics
from opwire.functions.arguments import checked
from opwire.functions.elementwise import conj, floor, maximum, real, sqrt
from opwire.functions.promotion import dtype_of, floating, result_type
from opwire.functions.statistics import Axes, axes_of, count_along
from opwire.ir import Value, constant
from opwire.primitives.casting import widened
from opwire.primitives.complex_parts import by_parts
from opwire.primitives.diagonal import matrix_diag_part
from opwire.primitives.joining import concat
from opwire.primitives.shape import broadcast_to, permuted

__all__ = ["average", "corrcoef", "cov"]


def average(
    x: Value,
    axis: Axes = None,
    weights: Value | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Value | tuple[Value, Value]:
    """The weighted mean along the axes. With `returned`, the sum of the weights follows it."""
    if weights is None:
        mean = statistics.mean(x, axis, keepdims=keepdims)
        total = constant(count_along(x, axis))
    else:
        x, weights = floating(x, _aligned(weights, x, axis))
        total = statistics.sum(widened(weights), axis, keepdims=keepdims)
        total = checked(total, total != 0, "the weights do not sum to 0")
        weighted = statistics.sum(widened(x) * widened(weights), axis, keepdims=keepdims)
        mean = (weighted / total).astype(x.dtype)
    return (mean, broadcast_to(total.astype(mean.dtype), mean.shape)) if returned else mean


def _aligned(weights: Value, x: Value, axis: Axes) -> Value:
    if weights.shape == x.shape:
        return weights
    axes = axes_of(x, axis)
    if weights.shape != tuple([x.shape[k] for k in axes]):
        raise ValueError(
            f"weights: expected the shape {x.shape}, or that of the axes, got {weights.shape}"
        )
    in_order = permuted(weights, [axes.index(k) for k in sorted(axes)])
    return in_order.reshape([n if k in axes else 1 for k, n in enumerate(x.shape)])


def cov(
    m: Value,
    y: Value | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Value | None = None,
    aweights: Value | None = None,
    *,
    dtype: Any = None,
) -> Value:
    """The covariance matrix of the rows of m and y, or without `rowvar` of their columns."""
    parts = [_as_rows(x, rowvar) for x in (m, y) if x is not None]
    dtype = result_type(*parts, FLOAT64) if dtype is None else dtype_of(dtype)
    x = concat([part.astype(dtype) for part in parts]) if y is not None else parts[0].astype(dtype)
    lost = int(not bias) if ddof is None else ddof

    weights = None
    if fweights is not None:
        weights = _weights("fweights", fweights, x)
        weights = checked(weights, floor(weights) == weights, "fweights are whole numbers")
    if aweights is not None:
        aweights = _weights("aweights", aweights, x)
        weights = aweights if weights is None else weights * aweights

    if weights is None:
        weighted = centered = x - statistics.mean(x, 1, keepdims=True)
        divisor = constant(count_along(x, 1) - lost, FLOAT64)
    else:
        total = weights.sum()
        centered = x - (x * weights).sum(1, keep_dims=True) / total
        weighted = centered * weights
        divisor = total - (lost if aweights is None else lost * (weights * aweights).sum() / total)
    matrix = (centered @ conj(weighted).T / maximum(divisor, 0)).astype(dtype)
    return matrix.reshape(()) if matrix.size == 1 else matrix


def _as_rows(x: Value, rowvar: bool) -> Value:
    if x.ndim > 2:
        raise ValueError(f"expected a vector or a matrix, got shape {x.shape}")
    return x.reshape((1, x.size)) if x.ndim < 2 else x if rowvar else x.T


def _weights(name: str, weights: Value, x: Value) -> Value:
    if weights.shape != x.shape[1:]:
        raise ValueError(f"{name}: expected the shape {x.shape[1:]}, got {weights.shape}")
    weights = weights.astype(FLOAT64)
    return checked(weights, weights >= 0, f"{name} are not negative")


def corrcoef(x: Value, y: Value | None = None, rowvar: bool = True, *, dtype: Any = None) -> Value:
    """Pearson's correlations between the rows of x and y, or without `rowvar` their columns."""
    matrix = cov(x, y, rowvar, dtype=dtype)
    if not matrix.ndim:
        return matrix / matrix
    deviations = sqrt(matrix_diag_part(real(matrix)))
    matrix = matrix / deviations[:, None] / deviations
    within_one = partial(clip_straight_through, clip_value_min=-1, clip_value_max=1)
    return by_parts(within_one, matrix) if is_complex(matrix.dtype) else within_one(matrix)
