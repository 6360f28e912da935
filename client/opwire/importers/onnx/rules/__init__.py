"""The rules for ONNX's ops. An op with no rule is inlined from ONNX's own function for it."""

from opwire.importers.base import op_names
from opwire.importers.onnx.rules import (  # noqa: F401 - Importing them registers their rules.
    convolution,
    elementwise,
    image,
    indexing,
    layers,
    microsoft,
    microsoft_attention,
    normalization,
    random,
    recurrent,
    reduction,
    shape,
    unique,
)
from opwire.importers.onnx.rules.table import RULES as RULES

TAKE_NEWEST_FUNCTION = op_names("DepthToSpace PRelu SpaceToDepth")
"""These mean the same in every opset, but older opsets have no usable function for them."""

KEEP_HALF_TYPES = op_names("CastLike CenterCropPad DepthToSpace PRelu Pack SpaceToDepth Unpack")
"""These functions round at most once. All others compute half types in float32."""

FOLDED_ON_FLOATS = op_names("""
    Abs Add BitCast Ceil Concat ConstantOfShape DequantizeLinear Div Equal Expand EyeLike Flatten
    Floor Gather Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Max Min Mul Neg Pad Reciprocal
    Reshape Round Slice Split Sqrt Squeeze Sub Tile Transpose Trilu Unsqueeze Where
""")
"""IEEE 754 allows only one result for these. For other ops, ONNX's evaluator is less accurate."""

NEVER_FOLDED = op_names("""
    Cast Einsum Erf Gemm Pow ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean Shrink
""")
"""Even on integers, ONNX's evaluator rounds these through floats, overflows, or runs for hours."""
NEVER_FOLDED |= op_names("RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
