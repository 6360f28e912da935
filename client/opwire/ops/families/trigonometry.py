"""The circular and hyperbolic functions, and their inverses."""

from opwire.ir.definition import elementwise
from opwire.ir.node import Value
from opwire.ir.params import Floats
from opwire.ops.api.declare import declare
from opwire.ops.api.op_type import OpType
from opwire.primitives.trigonometry import (
    acos,
    acosh,
    asin,
    asin_bp,
    asinh,
    atan,
    atan2,
    atan_bp,
    atanh,
    atanh_bp,
    cos,
    cosh,
    sin,
    sinh,
    tan,
    tanh,
    tanh_bp,
)


@elementwise
def tanderivative(x: Floats) -> Value:
    """The derivative of Tan."""
    return 1 / cos(x) ** 2  # A cosine takes far less time than a tangent.


@elementwise(name="_tanhderivative")
def tanh_derivative(x: Floats) -> Value:
    """The derivative of Tanh."""
    return tanh_bp(x, 1)


declare("Sin", sin, OpType.TRANSFORM_STRICT, 27, tensorflow="Sin", onnx="Sin")
declare("Cos", cos, OpType.TRANSFORM_STRICT, 22, tensorflow="Cos", onnx="Cos")
declare("Tan", tan, OpType.TRANSFORM_STRICT, 41, tensorflow="Tan", onnx="Tan")
declare("TanDerivative", tanderivative, OpType.TRANSFORM_STRICT, 8)

declare("ASin", asin, OpType.TRANSFORM_STRICT, 31, tensorflow="Asin", onnx="Asin")
declare("ASinBp", asin_bp)
declare("ACos", acos, OpType.TRANSFORM_STRICT, 30, tensorflow="Acos", onnx="Acos")
declare("ATan", atan, OpType.TRANSFORM_STRICT, 32, tensorflow="Atan", onnx="Atan")
declare("ATanBp", atan_bp)
declare("ATan2", atan2, tensorflow="Atan2")

declare("Sinh", sinh, OpType.TRANSFORM_STRICT, 39, tensorflow="Sinh", onnx="Sinh")
declare("Cosh", cosh, OpType.TRANSFORM_STRICT, 40, tensorflow="Cosh", onnx="Cosh")
declare("Tanh", tanh, OpType.TRANSFORM_STRICT, 29, tensorflow="Tanh", onnx="Tanh")
declare("TanhBp", tanh_bp, aliases="TanhGrad", shared_name="TanhDerivative")
declare("Tanhderivative", tanh_derivative, OpType.TRANSFORM_STRICT, 4, shared_name="TanhDerivative")

declare("ASinh", asinh, OpType.TRANSFORM_STRICT, 47, tensorflow="Asinh", onnx="Asinh")
declare("ACosh", acosh, OpType.TRANSFORM_STRICT, 46, tensorflow="Acosh", onnx="Acosh")
declare("ATanh", atanh, OpType.TRANSFORM_STRICT, 52, tensorflow="Atanh", onnx="Atanh")
declare("ATanhBp", atanh_bp)
