"""Standardization of float32 and its gradient, for rows too long to fuse, as in batch norm.

Each takes three generated passes in float64: the mean, the sums about the mean, and the result.
"""

from typing import Any

import numpy as np

from opwire_kernels import pool
from opwire_kernels.codegen.formulas import FLOAT32, FLOAT64, wide_sum
from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu import formula_blocks  # noqa: F401  # Registers the general kernel.
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.table import kernel
from opwire_kernels.portable.reduction import Axes, reduced_count
from opwire_kernels.table import Array, Namespace

_GENERAL = kernel["standardize_bp"]
_MIN_ROW = 64
"""The statistics of shorter rows would take much memory."""


def suits(x: Array, axis: Axes) -> bool:
    is_long = bool(axis) and reduced_count(x.shape, axis) >= _MIN_ROW
    return x.dtype == FLOAT32 and is_long and direct.is_worthwhile(x.size)


def standardized(x: Array, axis: Axes, epsilon: float) -> Array:
    (mean,) = _means(wide_sum, [x], axis)
    (variance,) = _means(_squares, [x, mean], axis)
    out = pool.empty(x.shape, FLOAT32)
    direct.fill(out, _scaled, [x, mean, _inverse_root(variance + epsilon)])
    return out


def _scratch(x: Array, gradient: Array, **args: Any) -> int:
    return max(int(4 * x.size), int(_GENERAL.scratch_bytes(x.size, [x, gradient], args)))


@kernel("standardize_bp", scratch=_scratch, cost=_GENERAL.cost)
def standardize_bp(xp: Namespace, x: Array, g: Array, *, axis: Axes, epsilon: float) -> Array:
    if not (suits(x, axis) and (g.shape, g.dtype) == (x.shape, x.dtype)):
        return _GENERAL.run(xp, x, g, axis=axis, epsilon=epsilon)
    (mean,) = _means(wide_sum, [x], axis)
    variance, mean_g, covariance = _means(_moments, [x, mean, g], axis)
    factor, out = _inverse_root(variance + epsilon), pool.empty(x.shape, FLOAT32)
    direct.fill(out, _gradient, [x, mean, factor, g, mean_g, covariance * factor * factor])
    return out


def _means(sums: direct.Formula, arrays: list[Array], axis: Axes) -> list[Array]:
    totals, _ = direct.evaluate(sums, arrays, tuple(sorted(axis)))
    return [total / reduced_count(arrays[0].shape, axis) for total in totals]


def _inverse_root(square: Array) -> Array:
    return 1 / np.where(square == 0, np.inf, np.sqrt(square))


def _squares(x: Scalar, mean: Scalar) -> Scalar:
    deviation = x.astype(FLOAT64) - mean
    return (deviation * deviation).apply("sum")


def _moments(x: Scalar, mean: Scalar, g: Scalar) -> tuple[Scalar, ...]:
    products = g.astype(FLOAT64) * (x.astype(FLOAT64) - mean)
    return _squares(x, mean), wide_sum(g), products.apply("sum")


def _scaled(x: Scalar, mean: Scalar, factor: Scalar) -> Scalar:
    return ((x.astype(FLOAT64) - mean) * factor).astype(FLOAT32)


def _gradient(
    x: Scalar, mean: Scalar, factor: Scalar, g: Scalar, mean_g: Scalar, slope: Scalar
) -> Scalar:
    deviation = x.astype(FLOAT64) - mean
    return ((g.astype(FLOAT64) - mean_g - deviation * slope) * factor).astype(FLOAT32)
