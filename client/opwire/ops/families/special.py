"""Special functions."""

from opwire.ops.api.declare import declare
from opwire.ops.api.op_type import OpType
from opwire.primitives.special import erf, erfc

declare("Erf", erf, OpType.TRANSFORM_STRICT, 45, tensorflow="Erf", onnx="Erf")
declare("Erfc", erfc, OpType.TRANSFORM_STRICT, 50, tensorflow="Erfc")
