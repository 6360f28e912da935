"""The ops that ONNX does not define as functions, or for which we have an op of our own."""

from opwire.importers.onnx.rules import elementwise, indexing, layers, reduce, shape
from opwire.importers.onnx.rules.table import RULES

TAKE_NEWEST_FUNCTION = frozenset({"DepthToSpace", "SpaceToDepth"})
"""Ops that became functions later, and mean the same in every opset."""

__all__ = ["RULES", "TAKE_NEWEST_FUNCTION", "elementwise", "indexing", "layers", "reduce", "shape"]
