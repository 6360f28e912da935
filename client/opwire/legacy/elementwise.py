# mypy: ignore-errors
# ruff: noqa
"""Functions of one tensor, element by element."""

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Expansion
from opwire.legacy._families import Elementwise, FloatUnary, Unary
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant


class Negative(Unary, name="neg"):
    """-x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 3
    tensorflow_names = onnx_names = ("Neg",)

    def vjp(self, g: Variable) -> Grads:
        return [-g]


class Abs(Unary, name="abs"):
    """The absolute value."""

    op_type, op_num = OpType.TRANSFORM_SAME, 0
    tensorflow_names = onnx_names = ("Abs",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Sign(self.x).result]


class Sign(Unary, name="sign"):
    """-1, 0 or 1."""

    op_type, op_num = OpType.TRANSFORM_SAME, 1
    tensorflow_names = onnx_names = ("Sign",)

    def vjp(self, g: Variable) -> Grads:
        return [0]


class Rounding(Unary):
    """Integers pass unchanged."""

    example = {"tensors": [[-1.5, 0.2, 2.5]]}

    def vjp(self, g: Variable) -> Grads:
        return [0]


class Floor(Rounding, name="floor"):
    """x, rounded down."""

    op_type, op_num = OpType.TRANSFORM_SAME, 18
    aliases = tensorflow_names = onnx_names = ("Floor",)


class Ceil(Rounding, name="ceil"):
    """x, rounded up."""

    op_type, op_num = OpType.TRANSFORM_SAME, 17
    tensorflow_names = onnx_names = ("Ceil",)


class Round(Rounding, name="round"):
    """The nearest whole number. Halves go away from zero."""

    op_type, op_num = OpType.TRANSFORM_SAME, 4


class Rint(Rounding, name="rint"):
    """The nearest whole number. Halves go to the even one."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 48
    tensorflow_names = ("Rint", "Round")
    onnx_names = ("Round",)


class OneMinus(Expansion, Unary, name="oneminus"):
    """1 - x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 7
    widens = False

    def expand(self, x: Variable) -> Variable:
        return ops.ScalarReverseSubtraction(x, 1).result


class TimesOneMinus(Expansion, Unary, name="timesoneminus"):
    """x (1 - x)."""

    op_type, op_num = OpType.TRANSFORM_SAME, 5

    def expand(self, x: Variable) -> Variable:
        return x * (1 - x)


class Reciprocal(FloatUnary, name="Reciprocal"):
    """1 / x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 11
    tensorflow_names = ("Reciprocal", "Inv")
    onnx_names = ("Reciprocal",)
    differs = "Integers give float64, since a truncated reciprocal is nearly always 0."

    def vjp(self, g: Variable) -> Grads:
        return [-g * self.result * self.result]


class Square(Unary, name="square"):
    """x times x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 12
    tensorflow_names = ("Square",)

    def vjp(self, g: Variable) -> Grads:
        return [g * self.x * 2]


class Sqrt(FloatUnary, name="sqrt"):
    """The square root."""

    op_type, op_num = OpType.TRANSFORM_FLOAT, 1
    tensorflow_names = onnx_names = ("Sqrt",)

    def vjp(self, g: Variable) -> Grads:
        return [g / (2 * self.result)]


class RSqrt(FloatUnary, name="rsqrt"):
    """1 over the square root."""

    op_type, op_num = OpType.TRANSFORM_FLOAT, 3
    tensorflow_names = ("Rsqrt",)

    def vjp(self, g: Variable) -> Grads:
        return [-0.5 * g * self.result / self.x]


class Exp(FloatUnary, name="exp"):
    """e raised to x."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 23
    tensorflow_names = onnx_names = ("Exp",)

    def vjp(self, g: Variable) -> Grads:
        return ExpBp(self.x, self.result, g).results


class ExpBp(Elementwise, name="exp_bp"):
    """Gradient of Exp, given its result y. Where y is out of range, it is worked out from x."""

    x: Floats
    y: Floats
    gradient: Floats

    example = {"tensors": [[0, -800], [1, 0], [2, 1e300]]}

    def vjp(self, g: Variable) -> Grads:
        """All that depends on x is credited to y."""
        x, y, gradient = self.operands
        return [0, g * gradient, ExpBp(x, y, g).result]


class Expm1(FloatUnary, name="expm1"):
    """e^x - 1, accurate for small x."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 51
    tensorflow_names = ("Expm1",)

    def vjp(self, g: Variable) -> Grads:
        return ExpBp(self.x, Exp(self.x).result, g).results


class Log(FloatUnary, name="log"):
    """The natural logarithm."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 24
    tensorflow_names = onnx_names = ("Log",)

    def vjp(self, g: Variable) -> Grads:
        return [g / self.x]


class Log1p(FloatUnary, name="log1p"):
    """ln(1 + x), accurate for small x."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 44
    aliases = ("Log1p",)
    tensorflow_names = ("Log1p",)

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [g / (1 + x)]
