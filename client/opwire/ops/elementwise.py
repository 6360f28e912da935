"""Functions of one tensor, element by element."""

from typing import Annotated, Any

from opwire.declare.families import FloatUnary, Unary
from opwire.declare.fields import AlsoNamed, ArgList, DTypeName, IArg, Lists, Values
from opwire.declare.op import Grads, Op
from opwire.declare.op_type import OpType
from opwire.graph.variable import Variable
from opwire.tensors.spec import Spec, spec_of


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


class Exp(FloatUnary, name="exp"):
    """e raised to x."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 23
    tensorflow_names = onnx_names = ("Exp",)

    def vjp(self, g: Variable) -> Grads:
        return [g * self.result]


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


class Cast(Op, name="cast"):
    """x in another dtype. Floats become integers by truncating and saturating, and NaN gives 0."""

    x: Values
    dst: Annotated[IArg[DTypeName], AlsoNamed("dtype")]

    aliases = tensorflow_names = onnx_names = ("Cast",)
    example = {"args": {"dst": "int32"}, "tensors": [[-1.5, 2.5]]}

    def infer(self) -> Spec:
        return spec_of(self.x.shape, self.dst)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        codes = lists.get(ArgList.I_ARGS) or lists.get(ArgList.D_ARGS, ())
        return super().read_lists({ArgList.I_ARGS: codes})

    def vjp(self, g: Variable) -> Grads:
        return [g]
