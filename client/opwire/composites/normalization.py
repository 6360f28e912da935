"""Layer normalization."""

from opwire.composites.layers import channel_axis, per_channel
from opwire.ir import Value, composite
from opwire.ir.params import Axes, Flag, Floats, Scalar
from opwire.primitives.normalization import standardize
from opwire.primitives.scaling import fma


@composite(example={"tensors": [[[1, 3], [5, 2]], [1, 2], [0, 10]]})
def layer_norm(
    x: Floats,
    gain: Floats,
    bias: Floats | None = None,
    *,
    axis: Axes = (),
    channels_first: Flag = True,
    epsilon: Scalar = 0,
) -> Value:
    """Standardize along the axes, then a gain and a bias for each channel.

    Channels are axis 1, or the last axis without `channels_first`. With no axes given, it
    standardizes along the channels.
    """
    channels = channel_axis(x, channels_first)
    standard = standardize(x, axis=axis or channels, epsilon=epsilon)
    gain = per_channel("gain", gain, x, channels)
    if bias is None:
        return standard * gain
    return fma(standard, gain, per_channel("bias", bias, x, channels))
