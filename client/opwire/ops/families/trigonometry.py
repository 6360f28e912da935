"""The circular and hyperbolic functions, and their inverses."""

from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Floats
from opwire.ops.api.declare import declare
from opwire.ops.api.op_type import OpType
from opwire.primitives.trigonometry import cos, sin, tan


@composite(elementwise=True)
def tanderivative(x: Floats) -> Value:
    """The derivative of Tan."""
    return 1 / cos(x) ** 2  # A cosine takes far less time than a tangent.


declare("Sin", sin, OpType.TRANSFORM_STRICT, 27, tensorflow="Sin", onnx="Sin")
declare("Cos", cos, OpType.TRANSFORM_STRICT, 22, tensorflow="Cos", onnx="Cos")
declare("Tan", tan, OpType.TRANSFORM_STRICT, 41, tensorflow="Tan", onnx="Tan")
declare("TanDerivative", tanderivative, OpType.TRANSFORM_STRICT, 8)
