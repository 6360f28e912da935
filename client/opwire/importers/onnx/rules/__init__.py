"""The ops that ONNX does not define as functions, or for which we have an op of our own."""

from opwire.importers.onnx.rules import elementwise, indexing, layers, norms, reduce, shape
from opwire.importers.onnx.rules.table import RULES

TAKE_NEWEST_FUNCTION = frozenset({"DepthToSpace", "PRelu", "SpaceToDepth"})
"""They mean the same in every opset, and their older functions are missing or too old."""

ROUND_ONCE_AS_THEY_ARE = frozenset(
    {"CastLike", "CenterCropPad", "DepthToSpace", "PRelu", "Pack", "SpaceToDepth", "Unpack"}
)
"""Every other function of ONNX's takes half types as float32, and narrows its results."""

FOLDED_ON_FLOATS = frozenset(
    [
        "Abs",
        "Add",
        "BitCast",
        "Ceil",
        "Concat",
        "ConstantOfShape",
        "DequantizeLinear",
        "Div",
        "Equal",
        "Expand",
        "EyeLike",
        "Flatten",
        "Floor",
        "Gather",
        "Greater",
        "GreaterOrEqual",
        "IsInf",
        "IsNaN",
        "Less",
        "LessOrEqual",
        "Max",
        "Min",
        "Mul",
        "Neg",
        "Pad",
        "Reciprocal",
        "Reshape",
        "Round",
        "Slice",
        "Split",
        "Sqrt",
        "Squeeze",
        "Sub",
        "Tile",
        "Transpose",
        "Trilu",
        "Unsqueeze",
        "Where",
    ]
)
"""IEEE 754 leaves one answer for these. For the rest, ONNX's evaluator is less accurate."""

NEVER_FOLDED = frozenset(
    [
        "Cast",
        "Einsum",
        "Erf",
        "Gemm",
        "Pow",
        "ReduceL2",
        "ReduceLogSum",
        "ReduceLogSumExp",
        "ReduceMean",
        "Shrink",
    ]
)
"""On integers, ONNX's evaluator goes through floats, wraps on the way, or may run for hours."""

__all__ = [
    "FOLDED_ON_FLOATS",
    "NEVER_FOLDED",
    "ROUND_ONCE_AS_THEY_ARE",
    "RULES",
    "TAKE_NEWEST_FUNCTION",
    "elementwise",
    "indexing",
    "layers",
    "norms",
    "reduce",
    "shape",
]
