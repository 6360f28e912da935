"""Smooth rectifiers, and their gradients."""

from opwire import ops
from opwire.declare.families import FloatUnary
from opwire.declare.op import Grads
from opwire.declare.op_type import OpType
from opwire.graph.variable import Variable


class SoftPlus(FloatUnary, name="softplus"):
    """ln(1 + e^x)."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 28
    tensorflow_names = onnx_names = ("Softplus",)

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [g * ops.Sigmoid(x).result]


class LogSigmoid(FloatUnary, name="logsigmoid"):
    """The logarithm of Sigmoid, which stays accurate where that has rounded to 0 or 1."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 49

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [g * ops.Sigmoid(-x).result]
