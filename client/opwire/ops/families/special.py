"""Special functions."""

from opwire.ops.api import OpType, declare
from opwire.primitives.special import erf, erfc

declare("Erf", erf, OpType.TRANSFORM_STRICT, 45, tensorflow="Erf", onnx="Erf")
declare("Erfc", erfc, OpType.TRANSFORM_STRICT, 50, tensorflow="Erfc")
