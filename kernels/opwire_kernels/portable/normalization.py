"""Formulas on the deviations from a mean, or from 0."""

from opwire_kernels.extended import Number, sqrt
from opwire_kernels.formula import Axes, Evaluate, centered, formula_kernel, mean, nonzero
from opwire_kernels.portable.reduce import reduced_count, reduced_shape
from opwire_kernels.portable.statistics import as_floats
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _standardized(xp: Namespace, x: Number, axis: Axes, epsilon: float) -> tuple[Number, Number]:
    """And what the deviations were divided by."""
    deviations = centered(xp, x, axis)
    variance = mean(xp, deviations * deviations, axis)
    divisor = nonzero(xp, sqrt(xp, variance + epsilon if epsilon else variance))
    deviations /= divisor
    return deviations, divisor


@formula_kernel(kernel, "standardize")
def standardize(run: Evaluate, xp: Namespace, x: Array, *, axis: Axes, epsilon: float) -> Array:
    x = x if x.dtype.kind == "f" else as_floats(xp, x, axis)
    return run(xp, lambda x: _standardized(xp, x, axis, epsilon)[:1], axis, x)


@formula_kernel(kernel, "rms_normalize")
def rms_normalize(run: Evaluate, xp: Namespace, x: Array, *, axis: Axes, epsilon: float) -> Array:
    def formula(x: Number) -> tuple[Number]:
        square = mean(xp, x * x, axis)
        return (x / nonzero(xp, sqrt(xp, square + epsilon if epsilon else square)),)

    return run(xp, formula, axis, x)


@formula_kernel(kernel, "standardize_bp")
def standardize_bp(
    run: Evaluate, xp: Namespace, x: Array, eps: Array, *, axis: Axes, epsilon: float
) -> Array:
    def formula(x: Number, g: Number) -> tuple[Number]:
        z, divisor = _standardized(xp, x, axis, epsilon)
        z *= mean(xp, g * z, axis)
        return ((g - mean(xp, g, axis) - z) / divisor,)

    shape = x.shape if eps.size == x.size else () if eps.size == 1 else eps.shape
    return run(xp, formula, axis, x, xp.broadcast_to(eps.reshape(shape), x.shape))


@formula_kernel(kernel, "reduce_variance_bp")
def reduce_variance_bp(
    run: Evaluate,
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    axis: Axes,
    bias_corrected: bool,
) -> Array:
    def formula(x: Number, g: Number) -> tuple[Number]:
        deviations = centered(xp, x, axis)
        deviations *= g / half
        return (deviations,)

    half = (reduced_count(orig_input.shape, axis) - bias_corrected) / 2
    kept = grad_at_output.reshape(reduced_shape(orig_input.shape, axis))
    return run(xp, formula, axis, orig_input, kept)


@formula_kernel(kernel, "reduce_stdev_bp")
def reduce_stdev_bp(
    run: Evaluate,
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    axis: Axes,
    bias_corrected: bool,
) -> Array:
    def formula(x: Number, g: Number) -> tuple[Number]:
        deviations = centered(xp, x, axis)
        deviation = sqrt(xp, mean(xp, deviations * deviations, axis, lost=bias_corrected))
        deviations *= g / count / nonzero(xp, deviation)
        return (deviations,)

    count = float(reduced_count(orig_input.shape, axis) - bias_corrected)
    kept = grad_at_output.reshape(reduced_shape(orig_input.shape, axis))
    return run(xp, formula, axis, orig_input, kept)
