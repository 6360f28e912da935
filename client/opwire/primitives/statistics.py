"""Variances and standard deviations, and their gradients."""

import math
from typing import NamedTuple

from opwire.ir import Definition, KernelCall, Value, primitive
from opwire.ir.params import Axes, Dynamic, Flag, Floats
from opwire.primitives.axes import float_dtype, reduced_count, reduction_call
from opwire.primitives.exponential import sqrt
from opwire.primitives.joining import stack
from opwire.primitives.norm import norm2, norm2_bp, norm_and_scale
from opwire.primitives.reduction import check_gradient, with_axes_kept
from opwire.primitives.scaling import affine, product


class Statistics(NamedTuple):
    """All keep the axes. `centered` and `deviation` are in units of `scale`, a power of two."""

    mean: Value
    centered: Value
    deviation: Value
    scale: Value


def statistics_of(x: Value, axes: Dynamic[Axes]) -> Statistics:
    """The statistics in differentiable ops, none of which overflows or underflows."""
    _, scale = norm_and_scale(x, axes)
    mean = x.mean(axes, keep_dims=True)
    centered = affine(x, origin=mean, divisor=scale)
    # The mean was rounded. Where x barely varies, that error would be most of the result.
    centered -= centered.mean(axes, keep_dims=True)
    deviation = norm2(centered, axis=axes, keep_dims=True) / sqrt(reduced_count(x, axes))
    return Statistics(mean, centered, deviation, scale)


def with_epsilon(deviation: Value, scale: Value, epsilon: float) -> Value:
    """The root of deviation^2 + epsilon in units of the scale, without a square out of range."""
    return norm2(stack([deviation, math.sqrt(epsilon) / scale]), axis=0) if epsilon else deviation


def _dispersion_ops(name: str, doc: str) -> tuple[Definition, Definition]:
    """The variance or its root, and that op's gradient, whose formula gives its own gradients."""
    root = name == "stdev"

    def dispersion(
        x: Floats,
        *,
        keep_dims: Flag = False,
        axis: Dynamic[Axes] = (),
        bias_corrected: Flag = False,
    ) -> KernelCall:
        dtype = float_dtype(x)
        return reduction_call(x.shape, dtype, axis, keep_dims, ddof=int(bias_corrected), root=root)

    def gradient(
        orig_input: Floats,
        grad_at_output: Floats,
        *,
        keep_dims: Flag = False,
        axis: Dynamic[Axes] = (),
        bias_corrected: Flag = False,
    ) -> KernelCall:
        return check_gradient(orig_input, grad_at_output, axis, ddof=int(bias_corrected), root=root)

    op = primitive(dispersion, name=f"reduce_{name}", kernel="variance", doc=doc, exact_integers=8)
    doc = f"Gradient of Reduce{name.title()}."
    bp = primitive(gradient, name=f"{op.name}_bp", kernel="variance_bp", doc=doc)
    op.defvjp(lambda g, out, x, **attrs: bp(x, g, **attrs))

    @bp.defformula
    def _(orig_input: Value, grad_at_output: Value, axis: Dynamic[Axes], **flags: bool) -> Value:
        divisor = reduced_count(orig_input, axis) - int(flags["bias_corrected"])
        formula = _stdev_gradient if root else _variance_gradient
        return formula(orig_input, grad_at_output, axis, divisor)

    return op, bp


def _variance_gradient(x: Value, g: Value, axis: Dynamic[Axes], divisor: Value) -> Value:
    _, centered, _, scale = statistics_of(x, axis)
    return product(centered, scale, with_axes_kept(g, x, axis), 2, over=[divisor])


def _stdev_gradient(x: Value, g: Value, axis: Dynamic[Axes], divisor: Value) -> Value:
    return norm2_bp(statistics_of(x, axis).centered, g / sqrt(divisor), axis=axis)


variance, variance_bp = _dispersion_ops(
    "variance", "The variance along the axes. It divides by n, or with `bias_corrected` by n - 1."
)
stdev, stdev_bp = _dispersion_ops(
    "stdev", "The standard deviation along the axes, which is the root of ReduceVariance."
)
