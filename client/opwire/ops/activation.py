"""A neural network's nonlinearities, and their gradients."""

from dataclasses import KW_ONLY
from typing import Any

from opwire import ops
from opwire.declare.families import Elementwise, FloatUnary, Unary
from opwire.declare.fields import Axis, Floats, IArg, OptionalNumber, TArg, Values
from opwire.declare.op import Grads
from opwire.declare.op_type import OpType
from opwire.declare.rules import check_scalar, position
from opwire.graph.variable import Variable
from opwire.tensors.spec import Spec, spec_like, spec_of


class Identity(Elementwise, name="identity"):
    """x itself."""

    x: Values

    aliases = ("linear",)
    tensorflow_names = ("Identity", "DeepCopy", "CopyHost")
    onnx_names = ("Identity",)
    example = {"tensors": [[1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        return [g]


class StopGradient(Elementwise, name="stop_gradient"):
    """x itself, which gradients then take for a constant."""

    x: Values

    aliases = tensorflow_names = ("StopGradient",)
    example = {"tensors": [[1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        return [0]


class ActivationBp(Elementwise):
    x: Floats
    gradient: Floats

    example = {"tensors": [[-1, 0, 2], [1, 1, 1]]}


class Sigmoid(FloatUnary, name="sigmoid"):
    """1 / (1 + e^-x)."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 26
    tensorflow_names = onnx_names = ("Sigmoid",)

    def vjp(self, g: Variable) -> Grads:
        return SigmoidBp(self.x, g).results


class SigmoidBp(ActivationBp, name="sigmoid_bp"):
    """Gradient of Sigmoid, which stays accurate where that has rounded to 1."""

    shared_name = "SigmoidDerivative"

    def vjp(self, g: Variable) -> Grads:
        x, gradient = self.operands
        slope = SigmoidBp(x, g).result
        return [slope * gradient * Tanh(x / -2).result, slope]


class Tanh(FloatUnary, name="tanh"):
    """The hyperbolic tangent."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 29
    tensorflow_names = onnx_names = ("Tanh",)

    def vjp(self, g: Variable) -> Grads:
        return TanhBp(self.x, g).results


class TanhBp(ActivationBp, name="tanh_bp"):
    """Gradient of Tanh, which stays accurate where that has rounded to 1."""

    shared_name = "TanhDerivative"
    aliases = ("TanhGrad",)

    def vjp(self, g: Variable) -> Grads:
        x, gradient = self.operands
        slope = TanhBp(x, g).result
        return [slope * gradient * (-2 * Tanh(x).result), slope]


class RectifiedLinear(Unary, name="relu"):
    """The larger of x and the cutoff."""

    _: KW_ONLY
    cutoff: TArg[OptionalNumber] = 0

    op_type, op_num = OpType.SCALAR, 39
    tensorflow_names = onnx_names = ("Relu",)

    def infer(self) -> Spec:
        check_scalar("cutoff", self.cutoff, self.x.dtype)
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return RectifiedLinearDerivative(self.x, g, scalar=self.cutoff).results


class RectifiedLinearDerivative(ActivationBp, name="relu_bp"):
    """Gradient of RectifiedLinear, which is 0 up to and at its cutoff, `scalar`."""

    _: KW_ONLY
    scalar: TArg[OptionalNumber] = 0

    aliases = tensorflow_names = ("ReluGrad",)

    def vjp(self, g: Variable) -> Grads:
        return [0, RectifiedLinearDerivative(self.x, g, scalar=self.scalar).result]


class Normalizer(FloatUnary):
    _: KW_ONLY
    axis: IArg[Axis] = -1

    def infer(self) -> Spec:
        position(self.axis, self.x.shape or (1,))
        return spec_of(self.x.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": self._axes}

    @property
    def _axes(self) -> tuple[Any, ...]:
        return (self.axis,) if self.x.shape else ()

    def _total(self, terms: Variable) -> Variable:
        return ops.Sum(terms, axis=self._axes, keep_dims=True).result


class SoftMax(Normalizer, name="softmax"):
    """e^x, scaled to add up to 1 along the axis."""

    tensorflow_names = onnx_names = ("Softmax",)

    def vjp(self, g: Variable) -> Grads:
        return [self.result * (g - self._total(g * self.result))]


class LogSoftMax(Normalizer, name="log_softmax"):
    """The logarithm of SoftMax, which stays finite where that has rounded to 0."""

    tensorflow_names = onnx_names = ("LogSoftmax",)

    def vjp(self, g: Variable) -> Grads:
        return [g - ops.Exp(self.result).result * self._total(g)]
