# mypy: ignore-errors
# ruff: noqa
"""Layers that bring each example to a standard scale."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, NamedTuple

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Backward, Expansion, fitted
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    AlsoTensor,
    Axes,
    BArg,
    Flag,
    Floats,
    IArg,
    Maybe,
    OptionalNumber,
    Role,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_not_negative
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.layer import channel_axis, per_channel
from opwire.legacy.reduce import reduced_axes, reduced_count
from opwire.legacy.scaling import Fma, affine, product, scaled_norm


class Statistics(NamedTuple):
    """All keep the axes. `centered` and `deviation` are in units of `scale`, a power of two."""

    mean: Variable
    centered: Variable
    deviation: Variable
    scale: Variable


def statistics_of(x: Variable, axes: Axes) -> Statistics:
    _, scale = scaled_norm(x, axes)
    mean = x.mean(axes, keep_dims=True)
    centered = affine(x, origin=mean, divisor=scale)
    # The mean was rounded. Where x barely varies, that error would be most of the result.
    centered -= centered.mean(axes, keep_dims=True)
    norm = ops.Norm2(centered, axis=axes, keep_dims=True).result
    return Statistics(mean, centered, norm / ops.Sqrt(reduced_count(x, axes)).result, scale)


def padded(deviation: Variable, scale: Variable, epsilon: float) -> Variable:
    """The root of deviation^2 + epsilon in units of the scale, without a square out of range."""
    return ops.Norm2(ops.Stack([deviation, math.sqrt(epsilon) / scale]).result, axis=0).result


class Normalizing(Op):
    x: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()
    epsilon: TArg[OptionalNumber] = 0

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.x.shape), "epsilon": float(self.epsilon)}


class RmsNormalize(Normalizing, Fused, name="rms_normalize"):
    """x over the root of its mean square, along the axes or all. Zeros give 0.

    `epsilon` is added to the mean square.
    """

    example = {"args": {"axis": [1]}, "tensors": [[[1, 7], [0, 0]]]}

    def expand(self, x: Variable) -> Variable:
        check_not_negative("epsilon", self.epsilon)
        norm, scale = scaled_norm(x, self.axis)
        root = norm / ops.Sqrt(reduced_count(x, self.axis)).result
        divisor = padded(root, scale, self.epsilon) if self.epsilon else root
        return product(x, over=[where(divisor == 0, math.inf, divisor), scale])


class Standardizing(Normalizing):
    differs = "NaN propagates, where ND4J turns it into 0, and ND4J has no `epsilon`."

    def _standardized(self, x: Variable) -> tuple[Variable, Variable, Variable]:
        """And what the deviations were divided by, as a value and a scale."""
        check_not_negative("epsilon", self.epsilon)
        _, centered, deviation, scale = statistics_of(x, self.axis)
        divisor = padded(deviation, scale, self.epsilon) if self.epsilon else deviation
        divisor = where(divisor == 0, math.inf, divisor)
        return centered / divisor, divisor, scale


class Standardize(Standardizing, Fused, name="standardize"):
    """x less its mean, over its standard deviation, along the axes or all. Constants give 0.

    `epsilon` is added to the variance.
    """

    keeps_wide_integers = True
    example = {"args": {"axis": [1]}, "tensors": [[[1, 3], [5, 5]]]}

    def expand(self, x: Variable) -> Variable:
        return self._standardized(x.astype(self.operand_dtype) if x.dtype.kind in "iu" else x)[0]

    def vjp(self, g: Variable) -> Grads:
        return StandardizeBp(self.x, g, **self.args).results


class StandardizeBp(Standardizing, Fused, name="standardize_bp"):
    """Gradient of Standardize."""

    eps: Floats

    example = {"tensors": [[1, 2, 6], [1, 0, 0]]}

    def expand(self, x: Variable, eps: Variable) -> Variable:
        z, divisor, scale = self._standardized(x)
        g = fitted("eps", eps, z)
        mean_g, correlation = (v.mean(self.axis, keep_dims=True) for v in (g, g * z))
        return product(g - mean_g - z * correlation, over=[divisor, scale])


class Layerwise(Op):
    x: Floats
    gain: Floats
    _: KW_ONLY
    axis: IArg[Axes] = ()
    channels_first: Annotated[BArg[Flag], AlsoNamed("is_nchw")] = True
    epsilon: TArg[OptionalNumber] = 0

    differs = Standardizing.differs


class LayerNorm(Layerwise, Expansion, name="layer_norm"):
    """Standardize along the axes, then a gain and a bias for each channel.

    Channels are axis 1, or the last axis without `channels_first`. With no axes given, it
    standardizes along the channels.
    """

    bias: Annotated[Maybe, Role.FLOATS] = ABSENT

    example = {"tensors": [[[1, 3], [5, 2]], [1, 2], [0, 10]]}

    def expand(self, x: Variable, gain: Variable, bias: Variable | None) -> Variable:
        channels = channel_axis(x, self.channels_first)
        standard = Standardize(x, axis=self.axis or channels, epsilon=self.epsilon).result
        gain = per_channel("gain", gain, x, channels)
        if bias is None:
            return standard * gain
        return Fma(standard, gain, per_channel("bias", bias, x, channels)).result


class LayerNormBp(Layerwise, Backward, name="layer_norm_bp"):
    """Gradients of LayerNorm: for x, the gain and, unless it is None, the bias."""

    bias: Annotated[Maybe, Role.FLOATS]
    gradient: Floats

    forward = LayerNorm
    example = {"tensors": [[[1, 2, 6]], [1, 2, 3], [[1, 0, 0]]]}
