"""Normalization by the statistics of a batch."""

import math
from typing import Annotated, Any, Literal

from opwire.composites.layers import channel_axis, per_channel
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Value, composite
from opwire.ir.attr import Codes
from opwire.ir.params import Axes, Flag, Floats, Scalar
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.arithmetic import maximum
from opwire.primitives.axes import reduced_axes, reduced_count
from opwire.primitives.creation import zeros_as
from opwire.primitives.exponential import sqrt
from opwire.primitives.norm import scaled_sum
from opwire.primitives.scaling import affine, product, sqrt_fma
from opwire.primitives.shape import matched, reshape_as
from opwire.primitives.statistics import statistics_of, with_epsilon

_LEAST_FUSED_EPSILON = 1.001e-5


@composite(name="batchnorm", example={"tensors": [[[1, 2], [3, 6]], [2, 4], [1, 4]]})
def batch_norm(
    x: Floats,
    mean: Floats,
    variance: Floats,
    gamma: Floats | None = None,
    beta: Floats | None = None,
    *,
    apply_gamma: Flag | None = None,
    apply_beta: Flag | None = None,
    axis: Axes = (),
    epsilon: Scalar = 1e-5,
) -> Value:
    """gamma (x - mean) / sqrt(variance + epsilon) + beta, where gamma and beta are optional.

    The parameters vary along the axes, by default the last. Each is a vector for one axis, or has
    the shape of x with a size of 1 along the other axes.
    """
    _check_flags(gamma=(gamma, apply_gamma), beta=(beta, apply_beta))
    mean, variance, gamma, beta = _broadcastable(x, axis, mean, variance, gamma, beta)
    gain, offset = 1 if gamma is None else gamma, -0.0 if beta is None else beta
    return affine(x, origin=mean, gain=gain, divisor=_deviation(variance, epsilon), offset=offset)


@composite(
    name="batchnorm_bp", example={"tensors": [[[1], [2], [6]], [3], [4.67], [[1], [0], [0]]]}
)
def batch_norm_bp(
    x: Floats,
    mean: Floats,
    variance: Floats,
    gamma: Floats | None,
    beta: Floats | None,
    gradient: Floats,
    *,
    apply_gamma: Flag | None = None,
    apply_beta: Flag | None = None,
    axis: Axes = (),
    epsilon: Scalar = 1e-5,
) -> list[Value]:
    """Gradients of BatchNorm in training, when the mean and variance are those of x.

    What passes through those two goes into the gradient of x, and their own are 0. In a graph,
    BatchNorm's gradients take its inputs to be independent, as any op's do.
    """
    _check_flags(gamma=(gamma, apply_gamma), beta=(beta, apply_beta))
    origin, spread, gain, _ = _broadcastable(x, axis, mean, variance, gamma, beta)
    g, deviation = matched("gradient", gradient, x, "x"), _deviation(spread, epsilon)
    standard = affine(x, origin=origin, divisor=deviation)
    others = [k for k in range(x.ndim) if k not in _axes(x, axis)]
    count = reduced_count(x, ()) / reduced_count(origin, ())

    def total_and_mean(terms: Value) -> tuple[Value, Value]:
        if not others:
            return terms, terms
        value, scale = scaled_sum.outputs(terms, axis=others, keep_dims=True)
        return value * scale, value / count * scale

    by_beta, mean_g = total_and_mean(g)
    by_gamma, correlation = total_and_mean(g * standard)
    by_variance = (standard - total_and_mean(standard)[1]) * correlation
    dx = product(g - mean_g - by_variance, *[gain] * (gain is not None), over=[deviation])
    pairs = (by_gamma, gamma), (by_beta, beta)
    learned = [reshape_as(total, parameter) for total, parameter in pairs if parameter is not None]
    return [dx, zeros_as(mean), zeros_as(variance), *learned]


@composite(example={"tensors": [[[[[1, 2], [3, 6]]]], [1, 1], [0, 10]]})
def fused_batch_norm(
    x: Floats,
    scale: Floats,
    offset: Floats,
    mean: Floats | None = None,
    variance: Floats | None = None,
    *,
    data_format: Annotated[Literal["nchw", "nhwc"], Codes((1, 0))] = "nhwc",
    is_training: Flag = True,
    epsilon: Scalar = 1e-3,
) -> list[Value]:
    """BatchNorm over the channels, and then the batch's mean and unbiased variance.

    In training it normalizes by the batch's own statistics. Otherwise it needs a mean and a
    variance, and gives zeros for the batch's. As in ND4J, `epsilon` is raised to 1.001e-5.
    """
    check_ndim("x", x, 2)
    axis, epsilon = channel_axis(x, data_format == "nchw"), max(epsilon, _LEAST_FUSED_EPSILON)
    gamma, beta = per_channel("scale", scale, x, axis), per_channel("offset", offset, x, axis)
    if not is_training:
        if mean is None or variance is None:
            raise InvalidArgumentError("mean and variance: expected both outside training")
        y = batch_norm(x, mean, variance, scale, offset, axis=axis, epsilon=epsilon)
        return [y, *[zeros_as(scale)] * 2]
    others = tuple([k for k in range(x.ndim) if k != axis])
    mean, centered, deviation, unit = statistics_of(x, others)
    y = affine(centered, gain=gamma, divisor=with_epsilon(deviation, unit, epsilon), offset=beta)
    count = reduced_count(x, others)
    unbiased = (deviation * unit) ** 2 * (count / maximum(count - 1, 1))
    return [y, mean.reshape(-1), unbiased.reshape(-1)]


def _check_flags(**parameters: tuple[Value | None, bool | None]) -> None:
    """ND4J has a flag for each optional parameter, which must agree with what was given."""
    for name, (given, flag) in parameters.items():
        if flag not in (None, given is not None):
            got = "none" if flag else "a tensor"
            raise InvalidArgumentError(f"{name}: apply_{name} is {flag}, but got {got}")


def _axes(x: Value, axis: Axes) -> tuple[int, ...]:
    check_ndim("x", x, 1)
    return reduced_axes(axis or (-1,), x.shape) or ()


def _broadcastable(x: Value, axis: Axes, *parameters: Value | None) -> list[Any]:
    """The mean, variance, gamma and beta, each shaped to broadcast against x, or None."""
    axes, shaped = _axes(x, axis), []
    shape = tuple([size if k in axes else 1 for k, size in enumerate(x.shape)])
    for name, given in zip(("mean", "variance", "gamma", "beta"), parameters, strict=True):
        if given is not None and given.ndim == len(axes) == 1:
            given = per_channel(name, given, x, axes[0])
        elif given is not None:
            match_shape(name, given, shape, "x along the axes")
        shaped.append(given)
    return shaped


def _deviation(variance: Value, epsilon: float) -> Value:
    """The root of variance + epsilon. Only a large epsilon can make that sum overflow."""
    if epsilon <= 1:
        return sqrt(variance + epsilon)
    return sqrt_fma(math.sqrt(epsilon), math.sqrt(epsilon), variance)
