"""Bringing each example to a standard scale."""

import math
from typing import Any

from opwire.autodiff.pullback import fitted
from opwire.ir import KernelCall, Value, primitive, spec_of
from opwire.ir.params import Axes, Dynamic, Floats, Scalar
from opwire.ir.rules import check_not_negative
from opwire.primitives.axes import float_dtype, reduced_axes, reduced_count, reduced_shape
from opwire.primitives.comparison import where
from opwire.primitives.exponential import sqrt
from opwire.primitives.norm import norm_and_scale
from opwire.primitives.scaling import product
from opwire.primitives.statistics import statistics_of, with_epsilon


def _call(x: Value, axis: Dynamic[Axes], epsilon: float, **attrs: Any) -> KernelCall:
    check_not_negative("epsilon", epsilon)
    reduced_shape(x.shape, axis, keep_dims=True)  # It checks the axes, known or not.
    spec = spec_of(x.shape, float_dtype(x))
    return KernelCall(spec, axis=reduced_axes(axis, x.shape), epsilon=float(epsilon), **attrs)


def _divisor(deviation: Value, scale: Value, epsilon: float) -> Value:
    """Infinity in place of 0, so that what is divided by it gives 0."""
    divisor = with_epsilon(deviation, scale, epsilon)
    return where(divisor == 0, math.inf, divisor)


@primitive(kernel="normalize", example={"args": {"axis": [1]}, "tensors": [[[1, 7], [0, 0]]]})
def rms_normalize(x: Floats, *, axis: Dynamic[Axes] = (), epsilon: Scalar = 0) -> KernelCall:
    """x over the root of its mean square, along the axes or all. Zeros give 0.

    `epsilon` is added to the mean square.
    """
    return _call(x, axis, epsilon, centers=False)


@rms_normalize.defformula
def _(x: Value, *, axis: Dynamic[Axes], epsilon: float) -> Value:
    norm, scale = norm_and_scale(x, axis)
    return product(x, over=[_divisor(norm / sqrt(reduced_count(x, axis)), scale, epsilon), scale])


@primitive(
    kernel="normalize",
    exact_integers=8,
    example={"args": {"axis": [1]}, "tensors": [[[1, 3], [5, 5]]]},
)
def standardize(x: Floats, *, axis: Dynamic[Axes] = (), epsilon: Scalar = 0) -> KernelCall:
    """x less its mean, over its standard deviation, along the axes or all. Constants give 0.

    `epsilon` is added to the variance.
    """
    return _call(x, axis, epsilon, centers=True)


@primitive(example={"tensors": [[1, 2, 6], [1, 0, 0]]})
def standardize_bp(
    x: Floats, eps: Floats, *, axis: Dynamic[Axes] = (), epsilon: Scalar = 0
) -> KernelCall:
    """Gradient of Standardize."""
    fitted("eps", eps, x)  # It checks the shape.
    return _call(x, axis, epsilon)


standardize.defvjp(lambda g, out, x, **attrs: standardize_bp(x, g, **attrs))


@standardize_bp.defformula
def _(x: Value, eps: Value, *, axis: Dynamic[Axes], epsilon: float) -> Value:
    _, centered, deviation, scale = statistics_of(x, axis)
    divisor = _divisor(deviation, scale, epsilon)
    z = centered / divisor
    g = fitted("eps", eps, z)
    mean_g, correlation = (v.mean(axis, keep_dims=True) for v in (g, g * z))
    return product(g - mean_g - z * correlation, over=[divisor, scale])
