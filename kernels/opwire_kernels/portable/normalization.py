"""Standardization and RMS normalization, and the gradient of the first."""

from opwire_kernels.extended import Number, sqrt
from opwire_kernels.formula import Axes, Evaluate, centered, formula_kernel, mean, nonzero
from opwire_kernels.portable.shape import fitted
from opwire_kernels.portable.statistics import as_floats
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _divisor(xp: Namespace, deviations: Number, axis: Axes, epsilon: float) -> Number:
    square = mean(xp, deviations * deviations, axis)
    return nonzero(xp, sqrt(xp, square + epsilon if epsilon else square))


@formula_kernel(kernel, "normalize")
def normalize(
    run: Evaluate, xp: Namespace, x: Array, *, axis: Axes, epsilon: float, centers: bool
) -> Array:
    def formula(x: Number) -> tuple[Number]:
        if not centers:
            return (x / _divisor(xp, x, axis, epsilon),)
        z = centered(xp, x, axis)
        z /= _divisor(xp, z, axis, epsilon)
        return (z,)

    return run(xp, formula, axis, x if x.dtype.kind == "f" else as_floats(xp, x, axis))


@formula_kernel(kernel, "standardize_bp")
def standardize_bp(
    run: Evaluate, xp: Namespace, x: Array, gradient: Array, *, axis: Axes, epsilon: float
) -> Array:
    def formula(x: Number, g: Number) -> tuple[Number]:
        z = centered(xp, x, axis)
        z /= (divisor := _divisor(xp, z, axis, epsilon))
        z *= mean(xp, g * z, axis)
        return ((g - mean(xp, g, axis) - z) / divisor,)

    return run(xp, formula, axis, x, xp.broadcast_to(fitted(gradient, x), x.shape))
