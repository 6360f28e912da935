# mypy: ignore-errors
# ruff: noqa
"""The circular and hyperbolic functions, and their inverses. Tanh is among the activations."""

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Backward, Expansion
from opwire.legacy._families import FloatUnary
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.activation import ActivationBp, Tanh
from opwire.legacy.compare import where
from opwire.legacy.elementwise import Sqrt, Square

_WITHIN_ONE = {"tensors": [[-0.5, 0, 0.6], [1, 1, 1]]}


class Sin(FloatUnary, name="sin"):
    """The sine."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 27
    tensorflow_names = onnx_names = ("Sin",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Cos(self.x).result]


class Cos(FloatUnary, name="cos"):
    """The cosine."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 22
    tensorflow_names = onnx_names = ("Cos",)

    def vjp(self, g: Variable) -> Grads:
        return [-g * Sin(self.x).result]


class Tan(FloatUnary, name="tan"):
    """The tangent."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 41
    tensorflow_names = onnx_names = ("Tan",)

    def vjp(self, g: Variable) -> Grads:
        return [g * (1 + self.result**2)]


class ASin(FloatUnary, name="asin"):
    """The inverse sine, from -pi/2 to pi/2."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 31
    tensorflow_names = onnx_names = ("Asin",)
    example = {"tensors": [[-1, 0, 0.5]]}

    def vjp(self, g: Variable) -> Grads:
        return ASinBp(self.x, g).results


class ASinBp(ActivationBp, name="asin_bp"):
    """Gradient of ASin."""

    example = _WITHIN_ONE

    def bend(self, x: Variable) -> Variable:
        return ATanhBp(x, x).result


class ACos(FloatUnary, name="acos"):
    """The inverse cosine, from 0 to pi."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 30
    tensorflow_names = onnx_names = ("Acos",)
    example = {"tensors": [[-1, 0, 0.5]]}

    def vjp(self, g: Variable) -> Grads:
        return ASinBp(self.x, -g).results


class ATan(FloatUnary, name="atan"):
    """The inverse tangent, from -pi/2 to pi/2."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 32
    tensorflow_names = onnx_names = ("Atan",)

    def vjp(self, g: Variable) -> Grads:
        return ATanBp(self.x, g).results


class ATanBp(ActivationBp, name="atan_bp"):
    """Gradient of ATan."""

    def bend(self, x: Variable) -> Variable:
        return -2 * ATanBp(x, where(ops.IsInf(x).result, 0, x)).result


class Sinh(FloatUnary, name="sinh"):
    """The hyperbolic sine."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 39
    tensorflow_names = onnx_names = ("Sinh",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Cosh(self.x).result]


class Cosh(FloatUnary, name="cosh"):
    """The hyperbolic cosine."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 40
    tensorflow_names = onnx_names = ("Cosh",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Sinh(self.x).result]


class ASinh(FloatUnary, name="asinh"):
    """The inverse hyperbolic sine."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 47
    tensorflow_names = onnx_names = ("Asinh",)

    def vjp(self, g: Variable) -> Grads:
        return [g / Cosh(self.result).result]  # The root of 1 + x^2, which would overflow.


class ACosh(FloatUnary, name="acosh"):
    """The inverse hyperbolic cosine, which is not negative."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 46
    tensorflow_names = onnx_names = ("Acosh",)
    example = {"tensors": [[1, 2, 3]]}

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [g / (Sqrt(x - 1).result * Sqrt(x + 1).result)]


class ATanh(FloatUnary, name="atanh"):
    """The inverse hyperbolic tangent."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 52
    tensorflow_names = onnx_names = ("Atanh",)
    example = {"tensors": [[-0.5, 0, 0.5]]}

    def vjp(self, g: Variable) -> Grads:
        return ATanhBp(self.x, g).results


class ATanhBp(ActivationBp, name="atanh_bp"):
    """Gradient of ATanh."""

    example = _WITHIN_ONE

    def bend(self, x: Variable) -> Variable:
        return 2 * ATanhBp(x, x).result


class TanDerivative(Expansion, FloatUnary, name="tanderivative"):
    """The derivative of Tan."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 8

    def expand(self, x: Variable) -> Variable:
        return 1 / Square(Cos(x).result).result  # A cosine takes far less time than a tangent.


class Tanhderivative(Backward, FloatUnary, name="_tanhderivative"):
    """The derivative of Tanh."""

    forward = Tanh
    op_type, op_num = OpType.TRANSFORM_STRICT, 4
    shared_name = "TanhDerivative"
