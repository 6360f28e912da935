"""Layers that bring each example to a standard scale."""

from opwire.autodiff.pullback import pullback
from opwire.composites.normalization import layer_norm
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Axes, Flag, Floats, Scalar
from opwire.ops.api.declare import declare
from opwire.primitives.normalization import rms_normalize, standardize, standardize_bp


@composite(example={"tensors": [[[1, 2, 6]], [1, 2, 3], [[1, 0, 0]]]})
def layer_norm_bp(
    x: Floats,
    gain: Floats,
    bias: Floats | None,
    gradient: Floats,
    *,
    axis: Axes = (),
    channels_first: Flag = True,
    epsilon: Scalar = 0,
) -> list[Value]:
    """Gradients of LayerNorm: for x, the gain and, unless it is None, the bias."""
    y = layer_norm(x, gain, bias, axis=axis, channels_first=channels_first, epsilon=epsilon)
    return pullback(y, [x, gain, bias], gradient=gradient)


_DIFFERS = "NaN propagates, where ND4J turns it into 0, and ND4J has no `epsilon`."
_NCHW = {"channels_first": "is_nchw"}

declare("RmsNormalize", rms_normalize)
declare("Standardize", standardize, differs=_DIFFERS)
declare("StandardizeBp", standardize_bp, tensors="x axis eps", differs=_DIFFERS)
declare("LayerNorm", layer_norm, also_named=_NCHW, differs=_DIFFERS)
declare("LayerNormBp", layer_norm_bp, also_named=_NCHW, differs=_DIFFERS)
