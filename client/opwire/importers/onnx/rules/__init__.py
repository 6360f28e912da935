"""The ops that ONNX does not define as functions, or for which we have an op of our own."""

from opwire.importers.onnx.rules import elementwise, indexing, layers, reduce, shape
from opwire.importers.onnx.rules.table import RULES

TAKE_NEWEST_FUNCTION = frozenset(
    {"DepthToSpace", "MeanVarianceNormalization", "PRelu", "SpaceToDepth"}
)
"""They mean the same in every opset, and their older functions are missing or too old."""

NEVER_FOLDED = frozenset({"Einsum", "Hardmax", "LogSoftmax", "QuantizeLinear", "Softmax"})
"""ONNX's evaluator ignores their opset, wraps where it should saturate, or may run for hours."""

__all__ = [
    "NEVER_FOLDED",
    "RULES",
    "TAKE_NEWEST_FUNCTION",
    "elementwise",
    "indexing",
    "layers",
    "reduce",
    "shape",
]
