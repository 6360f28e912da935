"""The ops that ONNX does not define as functions, or for which we have an op of our own."""

from opwire.importers.onnx.rules import elementwise, indexing, layers, reduce, shape
from opwire.importers.onnx.rules.table import RULES

TAKE_NEWEST_FUNCTION = frozenset({"DepthToSpace", "SpaceToDepth"})
"""Ops that became functions later, and mean the same in every opset."""

ROUND_AS_DEFINED = frozenset({"Softmax"})
"""In float16, ONNX's function for these rounds at each step, and its tests expect that."""

__all__ = [
    "ROUND_AS_DEFINED",
    "RULES",
    "TAKE_NEWEST_FUNCTION",
    "elementwise",
    "indexing",
    "layers",
    "reduce",
    "shape",
]
