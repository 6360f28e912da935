# mypy: ignore-errors
# ruff: noqa
"""Nonlinearities that are straight above a kink, and their gradients."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Spec, spec_like
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._families import FloatUnary, Unary
from opwire.legacy._fields import AlsoNamed, Axes, Floats, IArg, OptionalNumber, TArg
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import check_ndim, check_scalar
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.activation import ActivationBp, Derivative, RuleBp
from opwire.legacy.create import element

SharedAxes: TypeAlias = Annotated[IArg[Axes], AlsoNamed("shared_axes")]

_HEEDS_CUTOFF = "It heeds its cutoff, as the gradient must, where ND4J always uses 0."


class WithCutoff(Unary):
    _: KW_ONLY
    cutoff: TArg[OptionalNumber] = 0

    def infer(self) -> Spec:
        check_scalar("cutoff", self.cutoff, self.x.dtype)
        return spec_like(self.x)


class WithFloor(WithCutoff):
    """The cutoff may become an element of the result."""

    def kernel_args(self) -> dict[str, Any]:
        return {"cutoff": element("cutoff", self.cutoff, self.x.dtype)}


class WithCutoffBp(ActivationBp):
    _: KW_ONLY
    cutoff: TArg[OptionalNumber] = 0


class RectifiedLinear(WithFloor, name="relu"):
    """The larger of x and the cutoff."""

    op_type, op_num = OpType.SCALAR, 39
    tensorflow_names = onnx_names = ("Relu",)

    def vjp(self, g: Variable) -> Grads:
        return RectifiedLinearDerivative(self.x, g, scalar=self.cutoff).results


class RectifiedLinearDerivative(ActivationBp, name="relu_bp"):
    """Gradient of RectifiedLinear, which is 0 up to and at its cutoff, `scalar`."""

    _: KW_ONLY
    scalar: Annotated[TArg[OptionalNumber], AlsoNamed("cutoff")] = 0

    aliases = tensorflow_names = ("ReluGrad",)
    differs = _HEEDS_CUTOFF


class Relu6(WithFloor, name="relu6"):
    """x, raised to the cutoff and then capped at 6."""

    op_type, op_num = OpType.SCALAR, 40
    tensorflow_names = ("Relu6",)

    def vjp(self, g: Variable) -> Grads:
        return Relu6Derivative(self.x, g, cutoff=self.cutoff).results


class Relu6Derivative(WithCutoffBp, name="relu6_bp"):
    """Gradient of Relu6, which is 0 but strictly between the cutoff and 6."""

    differs = _HEEDS_CUTOFF


class ThresholdRelu(WithCutoff, name="thresholdedrelu"):
    """x where it is above the cutoff, and 0 elsewhere."""

    onnx_names = ("ThresholdedRelu",)

    def vjp(self, g: Variable) -> Grads:
        return ThresholdReluBp(self.x, g, cutoff=self.cutoff).results


class ThresholdReluBp(WithCutoffBp, name="thresholdedrelu_bp"):
    """Gradient of ThresholdRelu, which is 0 up to and at the cutoff."""


class LeakyReLU(FloatUnary, name="leakyrelu"):
    """alpha x where x is negative, and x elsewhere."""

    _: KW_ONLY
    alpha: TArg[OptionalNumber] = 0.01

    op_type, op_num = OpType.SCALAR, 35
    tensorflow_names = onnx_names = ("LeakyRelu",)

    def vjp(self, g: Variable) -> Grads:
        return LeakyReLUBp(self.x, g, alpha=self.alpha).results


class Lrelu(LeakyReLU, name="lrelu"):
    """Another name for LeakyReLU."""


class LeakyReLUBp(ActivationBp, name="lrelu_bp"):
    """Gradient of LeakyReLU, whose slope at 0 is 1."""

    _: KW_ONLY
    alpha: TArg[OptionalNumber] = 0.01


class LeakyReLUDerivative(Derivative, name="leakyreluderivative"):
    """The derivative of LeakyReLU."""

    _: KW_ONLY
    alpha: TArg[OptionalNumber] = 0.01

    forward = LeakyReLU
    op_type, op_num = OpType.SCALAR, 36


class PRelu(Expansion, name="prelu"):
    """alpha x where x is negative, and x elsewhere, with an alpha for each feature.

    Axis 0 of x is the batch. It and the axes in `axis` share their alphas, so `alpha` has an
    element, in row-major order, for each place along the other axes. As in ND4J, `axis` counts
    back from 0, not from -1: 0 is the last axis, and -1 is the one before it.
    """

    x: Floats
    alpha: Floats
    _: KW_ONLY
    axis: SharedAxes = ()

    example = {"tensors": [[[-1, -2], [3, -4]], [0.1, 0.5]]}

    def expand(self, x: Variable, alpha: Variable) -> Results:
        check_ndim("x", x, 2)
        alpha = self._aligned(alpha, x)
        # An alpha of 0 must not meet an infinity.
        floor = ops.Select(alpha == 0, np.finfo(x.dtype).min, -math.inf).result
        return ops.Maximum(x, floor).result * ops.Select(x < 0, alpha, 1).result

    def _aligned(self, alpha: Variable, x: Variable) -> Variable:
        """alpha in a shape that broadcasts against x."""
        last = x.ndim - 1
        assert isinstance(self.axis, tuple)
        if not all(-last < axis <= last for axis in self.axis):
            raise mismatch(f"axes from {1 - last} to {last}", list(self.axis)).within("axis")
        shared = {0, *[axis if axis > 0 else axis + last for axis in self.axis]}
        sizes = [1 if axis in shared else n for axis, n in enumerate(x.shape)]
        known = [n for n in sizes if n is not None]
        if len(known) < x.ndim:
            is_shared = [axis in shared for axis in range(x.ndim)]
            return alpha.reshape(ops.Select(is_shared, 1, ops.Shape(x).result).result)
        if None not in alpha.shape and alpha.size != math.prod(known):
            raise InvalidArgumentError(
                f"alpha: expected the {math.prod(known)} element(s) of shape {known[1:]}, "
                f"got shape {list(alpha.shape)}"
            )
        return alpha.reshape(known)


class PReluBp(Backward, name="prelu_bp"):
    """Gradients of PRelu with respect to x and alpha. The slope at 0 is 1."""

    x: Floats
    alpha: Floats
    gradient: Floats
    _: KW_ONLY
    axis: SharedAxes = ()

    forward = PRelu
    example = {"tensors": [*PRelu.example["tensors"], [[1, 1], [1, 1]]]}


class CReLU(Expansion, name="crelu"):
    """relu(x) and relu(-x), joined along the last axis."""

    x: Floats

    example = {"tensors": [[-2, 3]]}

    def expand(self, x: Variable) -> Results:
        return ops.Concat([RectifiedLinear(x).result, RectifiedLinear(-x).result], axis=-1).result


class CReluBp(RuleBp, name="crelu_bp"):
    """Gradient of CReLU."""

    forward = CReLU
    example = {"tensors": [[-2, 3], [1, 2, 3, 4]]}


class ReluLayer(Expansion, name="relu_layer"):
    """relu(x @ weights + bias), for two matrices and a vector."""

    x: Floats
    weights: Floats
    bias: Floats
    _: KW_ONLY
    cutoff: TArg[OptionalNumber] = 0

    example = {"tensors": [[[1, 2]], [[1, -1], [3, -2]], [0.5, 0.5]]}

    def expand(self, x: Variable, weights: Variable, bias: Variable) -> Results:
        check_ndim("x", x, 2, 2)
        row = bias.reshape(-1) if bias.ndim == 2 and {1, None} & set(bias.shape) else bias
        return RectifiedLinear(ops.XwPlusB(x, weights, row).result, cutoff=self.cutoff).result


class ELU(FloatUnary, name="elu"):
    """alpha (e^x - 1) where x is negative, and x elsewhere."""

    _: KW_ONLY
    alpha: TArg[OptionalNumber] = 1

    tensorflow_names = onnx_names = ("Elu",)

    def vjp(self, g: Variable) -> Grads:
        return EluBp(self.x, g, alpha=self.alpha).results


class EluBp(ActivationBp, name="elu_bp"):
    """Gradient of ELU, whose slope at 0 is 1."""

    _: KW_ONLY
    alpha: TArg[OptionalNumber] = 1

    def bend(self, x: Variable) -> Variable:
        return x < 0


class SELU(FloatUnary, name="selu"):
    """About 1.0507 times ELU with an alpha of 1.6733, which keeps a variance of 1."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 42
    tensorflow_names = onnx_names = ("Selu",)

    def vjp(self, g: Variable) -> Grads:
        return SeluBp(self.x, g).results


class SeluBp(ActivationBp, name="selu_bp"):
    """Gradient of SELU, whose slope at 0 is that of its curved side."""

    def bend(self, x: Variable) -> Variable:
        return x <= 0


class SELUDerivative(Derivative, name="seluderivative"):
    """The derivative of SELU."""

    forward = SELU
    op_type, op_num = OpType.TRANSFORM_STRICT, 9
