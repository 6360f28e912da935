"""Scores turned into probabilities, and their gradients."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

from opwire import ops
from opwire.declare.families import FloatUnary
from opwire.declare.fields import AlsoNamed, Axis, IArg
from opwire.declare.op import Grads
from opwire.declare.rules import position
from opwire.graph.variable import Variable
from opwire.ops.activation import RuleBp
from opwire.tensors.spec import Spec, spec_of

Dimension: TypeAlias = Annotated[IArg[Axis], AlsoNamed("dimension")]


class Normalizer(FloatUnary):
    _: KW_ONLY
    axis: Dimension = -1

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


class NormalizerBp(RuleBp):
    _: KW_ONLY
    axis: Dimension = -1

    example = {"tensors": [[-1, 0, 2], [1, 0, 0]]}


class SoftmaxBp(NormalizerBp, name="softmax_bp"):
    """Gradient of SoftMax."""

    forward = SoftMax


class LogSoftMaxDerivative(NormalizerBp, name="log_softmax_bp"):
    """Gradient of LogSoftMax."""

    forward = LogSoftMax
    differs = "It is g - softmax(x) sum(g), since ND4J's g - sum(softmax(x) g) is not the gradient."
