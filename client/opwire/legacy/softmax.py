# mypy: ignore-errors
# ruff: noqa
"""Scores turned into probabilities, and their gradients."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

from opwire.legacy._adapter import ops
from opwire.core.spec import Spec, spec_of
from opwire.legacy._families import FloatUnary
from opwire.legacy._fields import AlsoNamed, Axis, Floats, IArg
from opwire.legacy._adapter import Grads
from opwire.ir.rules import match_shape, position
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.activation import RuleBp
from opwire.legacy.compare import where
from opwire.legacy.weights import clear_masked

Dimension: TypeAlias = Annotated[IArg[Axis], AlsoNamed("dimension")]


class Normalizer(FloatUnary):
    _: KW_ONLY
    axis: Dimension = -1

    is_pointwise = False

    def infer(self) -> Spec:
        position(self.axis, self.x.shape or (1,))
        return spec_of(self.x.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": self._axes}

    @property
    def _axes(self) -> tuple[Any, ...]:
        return (self.axis,) if self.x.shape else ()


class SoftMax(Normalizer, name="softmax"):
    """e^x, scaled to add up to 1 along the axis."""

    tensorflow_names = onnx_names = ("Softmax",)

    def vjp(self, g: Variable) -> Grads:
        return SoftmaxGrad(self.result, g, axis=self.axis).results


class LogSoftMax(Normalizer, name="log_softmax"):
    """The logarithm of SoftMax, which stays finite where that has rounded to 0."""

    tensorflow_names = onnx_names = ("LogSoftmax",)

    def vjp(self, g: Variable) -> Grads:
        return LogSoftmaxGrad(ops.Exp(self.result).result, g, axis=self.axis).results


class FromProbabilities(Normalizer):
    """x holds the probabilities. Where one has rounded to 1, the usual formulas cancel to 0."""

    gradient: Floats

    example = {"tensors": [[0.25, 0.25, 0.5], [1, 0, 0]]}

    def infer(self) -> Spec:
        match_shape("gradient", self.gradient, self.x.shape, "x")
        return super().infer()

    def _total(self, terms: Variable) -> Variable:
        return terms.sum(self._axes, keep_dims=True)

    def _centered(self, g: Variable) -> Variable:
        """g less its value at the dominant probability. The rules below ignore such a shift."""
        x, _ = self.operands
        return g - ops.StopGradient(self._total(where(x > 0.75, g, 0))).result


class SoftmaxGrad(FromProbabilities, name="softmax_grad"):
    """Gradient of SoftMax from its output x: x (gradient sum(x) - sum(gradient x)).

    It keeps its relative accuracy where x has rounded to 1. An x of 0 masks its gradient, and
    gradients that are all 0 mask x.
    """

    def vjp(self, g: Variable) -> Grads:
        x, gradient = self.operands
        u, v = (self._centered(clear_masked(each, x)) for each in (gradient, g))
        xu, xv = x * u, x * v
        dx = u * (v * self._total(x) - self._total(xv)) - v * self._total(xu) + self._total(xu * v)
        return [dx, SoftmaxGrad(x, g, axis=self.axis).result]


class LogSoftmaxGrad(FromProbabilities, name="log_softmax_grad"):
    """Gradient of LogSoftMax from e to its output, x: gradient sum(x) - x sum(gradient).

    It keeps its relative accuracy where x has rounded to 1. Gradients that are all 0 mask x.
    """

    def vjp(self, g: Variable) -> Grads:
        (x, gradient), u = self.operands, self._centered(g)
        return [
            self._total(u * gradient) - u * self._total(gradient),
            u * self._total(x) - self._total(u * x),
        ]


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
