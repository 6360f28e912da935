"""The circular and hyperbolic functions, and their inverses."""

from opwire.ir import Value, elementwise
from opwire.ir.params import Floats
from opwire.ops.api import OpType, declare
from opwire.primitives import trigonometry


@elementwise
def tanderivative(x: Floats) -> Value:
    """The derivative of Tan."""
    return 1 / trigonometry.cos(x) ** 2  # A cosine takes far less time than a tangent.


@elementwise(name="_tanhderivative")
def tanh_derivative(x: Floats) -> Value:
    """The derivative of Tanh."""
    return trigonometry.tanh_bp(x, 1)


declare("Sin", trigonometry.sin, OpType.TRANSFORM_STRICT, 27, tensorflow="Sin", onnx="Sin")
declare("Cos", trigonometry.cos, OpType.TRANSFORM_STRICT, 22, tensorflow="Cos", onnx="Cos")
declare("Tan", trigonometry.tan, OpType.TRANSFORM_STRICT, 41, tensorflow="Tan", onnx="Tan")
declare("TanDerivative", tanderivative, OpType.TRANSFORM_STRICT, 8)

declare("ASin", trigonometry.asin, OpType.TRANSFORM_STRICT, 31, tensorflow="Asin", onnx="Asin")
declare("ASinBp", trigonometry.asin_bp)
declare("ACos", trigonometry.acos, OpType.TRANSFORM_STRICT, 30, tensorflow="Acos", onnx="Acos")
declare("ATan", trigonometry.atan, OpType.TRANSFORM_STRICT, 32, tensorflow="Atan", onnx="Atan")
declare("ATanBp", trigonometry.atan_bp)
declare("ATan2", trigonometry.atan2, tensorflow="Atan2")

declare("Sinh", trigonometry.sinh, OpType.TRANSFORM_STRICT, 39, tensorflow="Sinh", onnx="Sinh")
declare("Cosh", trigonometry.cosh, OpType.TRANSFORM_STRICT, 40, tensorflow="Cosh", onnx="Cosh")
declare("Tanh", trigonometry.tanh, OpType.TRANSFORM_STRICT, 29, tensorflow="Tanh", onnx="Tanh")
declare("TanhBp", trigonometry.tanh_bp, aliases="TanhGrad", shared_name="TanhDerivative")
declare("Tanhderivative", tanh_derivative, OpType.TRANSFORM_STRICT, 4, shared_name="TanhDerivative")

declare("ASinh", trigonometry.asinh, OpType.TRANSFORM_STRICT, 47, tensorflow="Asinh", onnx="Asinh")
declare("ACosh", trigonometry.acosh, OpType.TRANSFORM_STRICT, 46, tensorflow="Acosh", onnx="Acosh")
declare("ATanh", trigonometry.atanh, OpType.TRANSFORM_STRICT, 52, tensorflow="Atanh", onnx="Atanh")
declare("ATanhBp", trigonometry.atanh_bp)
