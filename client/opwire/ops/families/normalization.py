"""Layers that bring each example to a standard scale."""

from opwire.composites.normalization import layer_norm
from opwire.ops.api import declare, gradient_op
from opwire.primitives.normalization import standardize, standardize_bp

layer_norm_bp = gradient_op(
    layer_norm,
    "x gain bias gradient",
    "Gradients of LayerNorm: for x, the gain and, unless it is None, the bias.",
    example={"tensors": [[[1, 2, 6]], [1, 2, 3], [[1, 0, 0]]]},
)

_DIFFERS = "NaN propagates, where ND4J turns it into 0, and ND4J has no `epsilon`."
_NCHW = {"channels_first": "is_nchw"}

declare("Standardize", standardize, differs=_DIFFERS)
declare("StandardizeBp", standardize_bp, tensors="x axis eps", differs=_DIFFERS)
declare("LayerNorm", layer_norm, also_named=_NCHW, differs=_DIFFERS)
declare("LayerNormBp", layer_norm_bp, also_named=_NCHW, differs=_DIFFERS)
