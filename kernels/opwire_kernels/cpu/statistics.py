"""The variance of a large float32 array and its gradient, in float64, where no step overflows."""

from dataclasses import replace

import numpy as np

from opwire_kernels.codegen.formulas import FLOAT32, FLOAT64
from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu import formula_blocks, sums  # noqa: F401  # Registers the general kernel.
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.table import kernel
from opwire_kernels.formula import nonzero
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.reduction import Axes, as_result, reduced_count
from opwire_kernels.table import Array, Namespace

_VARIANCE, _VARIANCE_BP = PORTABLE["variance"], kernel["variance_bp"]


def variance(
    xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, ddof: int, root: bool
) -> Array:
    if x.dtype != FLOAT32 or not sums.suits(axis, x):
        return _VARIANCE.run(xp, x, axis=axis, keep_dims=keep_dims, ddof=ddof, root=root)
    count = reduced_count(x.shape, axis)
    result = _squares(x, sums.total(x, axis) / count, axis) / (count - ddof)
    return as_result(np.sqrt(result) if root else result, axis, keep_dims)


def variance_bp(
    xp: Namespace, x: Array, gradient: Array, *, axis: Axes, ddof: int, root: bool
) -> Array:
    if x.dtype != FLOAT32 or not sums.suits(axis, x):
        return _VARIANCE_BP.run(xp, x, gradient, axis=axis, ddof=ddof, root=root)
    count = reduced_count(x.shape, axis)
    mean = sums.total(x, axis) / count
    divisor = nonzero(xp, np.sqrt(_squares(x, mean, axis) / (count - ddof))) if root else 0.5
    factor = gradient.reshape(mean.shape).astype(FLOAT64) / (count - ddof) / divisor
    return direct.evaluate(_scaled_deviation, [x, mean, factor])[0][0]


kernel["variance"] = replace(_VARIANCE, run=variance)
kernel["variance_bp"] = replace(_VARIANCE_BP, run=variance_bp)


def _squares(x: Array, mean: Array, axis: Axes) -> Array:
    return direct.evaluate(_sum_of_squared_deviations, [x, mean], axis)[0][0]


def _sum_of_squared_deviations(x: Scalar, mean: Scalar) -> Scalar:
    deviation = x.astype(FLOAT64) - mean
    return (deviation * deviation).apply("sum")


def _scaled_deviation(x: Scalar, mean: Scalar, factor: Scalar) -> Scalar:
    return ((x.astype(FLOAT64) - mean) * factor).astype(FLOAT32)
