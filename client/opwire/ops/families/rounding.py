"""Rounding to whole numbers. Integers pass unchanged."""

from opwire.ops.api import OpType, declare
from opwire.primitives.rounding import ceil, floor, rint, round_half_away

declare(
    "Floor", floor, OpType.TRANSFORM_SAME, 18, aliases="Floor", tensorflow="Floor", onnx="Floor"
)
declare("Ceil", ceil, OpType.TRANSFORM_SAME, 17, tensorflow="Ceil", onnx="Ceil")
declare("Round", round_half_away, OpType.TRANSFORM_SAME, 4)
declare("Rint", rint, OpType.TRANSFORM_STRICT, 48, tensorflow="Rint Round", onnx="Round")
