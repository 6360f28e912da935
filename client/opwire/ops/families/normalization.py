"""Layers that bring each example to a standard scale."""

from functools import partial

from opwire.ops.api.declare import declare
from opwire.primitives.normalization import rms_normalize, standardize, standardize_bp

_declare = partial(
    declare, differs="NaN propagates, where ND4J turns it into 0, and ND4J has no `epsilon`."
)

declare("RmsNormalize", rms_normalize)
_declare("Standardize", standardize)
_declare("StandardizeBp", standardize_bp, tensors="x axis eps")
