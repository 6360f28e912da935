# mypy: ignore-errors
# ruff: noqa
"""Smooth rectifiers, and their gradients."""

import math

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64
from opwire.legacy._families import FloatUnary
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.activation import ActivationBp


class SoftPlus(FloatUnary, name="softplus"):
    """ln(1 + e^x)."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 28
    tensorflow_names = onnx_names = ("Softplus",)

    def vjp(self, g: Variable) -> Grads:
        return SoftPlusBp(self.x, g).results


class SoftPlusBp(ActivationBp, name="softplus_bp"):
    """Gradient of SoftPlus."""

    aliases = ("SoftplusGrad",)

    def bend(self, x: Variable) -> Variable:
        return ops.Sigmoid(-x).result


class LogSigmoid(FloatUnary, name="logsigmoid"):
    """The logarithm of Sigmoid, which stays accurate where that has rounded to 0 or 1."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 49

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return SoftPlusBp(-x, g).results


class GatedDerivative(FloatUnary):
    """The derivative of x times a gate that opens as x grows."""

    def slope(self, x: Variable) -> Variable:
        raise NotImplementedError

    def vjp(self, g: Variable) -> Grads:
        # Past the bounds the slope is 0, and must not meet an infinity.
        (x,) = self.operands
        return [g * self.slope(ops.ClipByValue(x.astype(FLOAT64), -1000, 1000).result)]


def _curvature(x: Variable, linear: float, cubic: float = 0) -> Variable:
    """The second derivative of x sigmoid(linear x + cubic x^3)."""
    logit, rate = x * (linear + cubic * x**2), linear + 3 * cubic * x**2
    factor = 2 * rate + 6 * cubic * x**2 - x * rate**2 * ops.Tanh(logit / 2).result
    return ops.SigmoidBp(logit, factor).result


class Swish(FloatUnary, name="swish"):
    """x sigmoid(x), also known as SiLU."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 43

    def vjp(self, g: Variable) -> Grads:
        return [g * SwishDerivative(self.x).result]


class SwishDerivative(GatedDerivative, name="_swishderivative"):
    """The derivative of Swish."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 13

    def slope(self, x: Variable) -> Variable:
        return _curvature(x, 1)


class GELU(FloatUnary, name="gelu"):
    """x sigmoid(1.702 x), which is within 0.021 of the Gaussian error linear unit."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 53

    def vjp(self, g: Variable) -> Grads:
        return [g * GELUDerivative(self.x).result]


class GELUDerivative(GatedDerivative, name="_geluderivative"):
    """The derivative of GELU."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 54

    def slope(self, x: Variable) -> Variable:
        return _curvature(x, 1.702)


class PreciseGELU(FloatUnary, name="precise_gelu"):
    """The tanh form of the Gaussian error linear unit, which is within 0.0005 of it.

    It is x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
    """

    op_type, op_num = OpType.TRANSFORM_STRICT, 55
    differs = "ND4J cubes 0.044715 along with x, which puts it up to 0.034 from the true unit."

    def vjp(self, g: Variable) -> Grads:
        return [g * PreciseGELUDerivative(self.x).result]


class PreciseGELUDerivative(GatedDerivative, name="_precise_geluderivative"):
    """The derivative of PreciseGELU."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 56
    differs = "ND4J cubes the coefficients along with x, as it does in `precise_gelu`."

    def slope(self, x: Variable) -> Variable:
        linear = 2 * math.sqrt(2 / math.pi)
        return _curvature(x, linear, 0.044715 * linear)


class Mish(FloatUnary, name="mish"):
    """x tanh(softplus(x))."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 57
    onnx_names = ("Mish",)

    def vjp(self, g: Variable) -> Grads:
        return [g * MishDerivative(self.x).result]


class MishDerivative(GatedDerivative, name="_mishderivative"):
    """The derivative of Mish."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 58

    def slope(self, x: Variable) -> Variable:
        soft, rate = SoftPlus(x).result, ops.Sigmoid(x).result
        bend = ops.Sigmoid(-x).result - 2 * rate * ops.Tanh(soft).result
        return ops.TanhBp(soft, rate * (2 + x * bend)).result
