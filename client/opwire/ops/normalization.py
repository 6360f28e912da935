"""Layers that bring each example to a standard scale."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, NamedTuple

from opwire import ops
from opwire.declare.expansion import Backward, Expansion
from opwire.declare.fields import (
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
from opwire.declare.op import Op
from opwire.declare.rules import check_not_negative
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.layer import channel_axis, per_channel
from opwire.ops.reduce import reduced_count
from opwire.ops.scaling import affine, scaled_norm
from opwire.tensors.dtypes import FLOAT64, is_float


class Statistics(NamedTuple):
    """All keep the axes. `centered` and `deviation` are in units of `scale`, a power of two."""

    mean: Variable
    centered: Variable
    deviation: Variable
    scale: Variable

    def padded(self, epsilon: float) -> Variable:
        """The root of deviation^2 + epsilon in those units, without a square out of range."""
        floor = math.sqrt(epsilon) / self.scale
        return ops.Norm2(ops.Stack([self.deviation, floor]).result, axis=0).result


def statistics_of(x: Variable, axes: Axes) -> Statistics:
    _, scale = scaled_norm(x, axes)
    mean = x.mean(axes, keep_dims=True)
    centered = affine(x, origin=mean, divisor=scale)
    # The mean was rounded. Where x barely varies, that error would be most of the result.
    centered -= centered.mean(axes, keep_dims=True)
    norm = ops.Norm2(centered, axis=axes, keep_dims=True).result
    return Statistics(mean, centered, norm / ops.Sqrt(reduced_count(x, axes)).result, scale)


class Standardizing(Op):
    x: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()
    epsilon: TArg[OptionalNumber] = 0

    differs = "NaN propagates, where ND4J turns it into 0, and ND4J has no `epsilon`."


class Standardize(Standardizing, Expansion, name="standardize"):
    """x less its mean, over its standard deviation, along the axes or all. Constants give 0.

    `epsilon` is added to the variance.
    """

    keeps_wide_integers = True
    example = {"args": {"axis": [1]}, "tensors": [[[1, 3], [5, 5]]]}

    def expand(self, x: Variable) -> Variable:
        check_not_negative("epsilon", self.epsilon)
        if not is_float(x.dtype):  # Only the distances from the least are rounded.
            x = ops.BitCast(x - x.min(self.axis, keep_dims=True), "uint64").result.astype(FLOAT64)
        _, centered, deviation, _ = statistics = statistics_of(x, self.axis)
        if self.epsilon:
            return centered / statistics.padded(self.epsilon)
        return centered / where(deviation == 0, math.inf, deviation)


class StandardizeBp(Standardizing, Backward, name="standardize_bp"):
    """Gradient of Standardize."""

    eps: Floats

    forward = Standardize
    example = {"tensors": [[1, 2, 6], [1, 0, 0]]}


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
        return affine(standard, gain=gain, offset=per_channel("bias", bias, x, channels))


class LayerNormBp(Layerwise, Backward, name="layer_norm_bp"):
    """Gradients of LayerNorm: for x, the gain and, unless it is None, the bias."""

    bias: Annotated[Maybe, Role.FLOATS]
    gradient: Floats

    forward = LayerNorm
    example = {"tensors": [[[1, 2, 6]], [1, 2, 3], [[1, 0, 0]]]}
