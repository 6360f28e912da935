# mypy: ignore-errors
# ruff: noqa
"""A neural network's S-shaped nonlinearities and the cube, with their gradients."""

from dataclasses import replace

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64
from opwire.legacy._adapter import Backward
from opwire.legacy._families import Elementwise, FloatUnary, Unary
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant


class ActivationBp(Elementwise):
    """A gradient with a kernel, which the activation's own rule calls."""

    x: Floats
    gradient: Floats

    example = {"tensors": [[-1, 0, 2], [1, 1, 1]]}

    def bend(self, x: Variable) -> Variable | None:
        """The second derivative over the first, or None where the pieces are straight."""
        return None

    def vjp(self, g: Variable) -> Grads:
        x, gradient = self.operands
        slope, bend = type(self)(x, g, **self.args).result, self.bend(x)
        return [0 if bend is None else slope * gradient * bend, slope]


class RuleBp(Backward):
    """A gradient that follows from the activation's own rule."""

    x: Floats
    gradient: Floats

    example = ActivationBp.example


class Derivative(Backward):
    x: Floats

    example = {"tensors": [[-2, 0.5, 3]]}


class Cube(Unary, name="cube"):
    """x times x times x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 6

    def vjp(self, g: Variable) -> Grads:
        return [g * self.x * self.x * 3]


class CubeBp(RuleBp, name="cube_bp"):
    """Gradient of Cube."""

    forward = Cube


class CubeDerivative(Derivative, name="cubederivative"):
    """The derivative of Cube."""

    forward = Cube
    op_type, op_num = OpType.TRANSFORM_STRICT, 21


class Sigmoid(FloatUnary, name="sigmoid"):
    """1 / (1 + e^-x)."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 26
    tensorflow_names = onnx_names = ("Sigmoid",)

    def vjp(self, g: Variable) -> Grads:
        return SigmoidBp(self.x, g).results


class SigmoidBp(ActivationBp, name="sigmoid_bp"):
    """Gradient of Sigmoid, which stays accurate where that has rounded to 1."""

    shared_name = "SigmoidDerivative"

    def bend(self, x: Variable) -> Variable:
        return Tanh(x / -2).result


class Sigmoidderivative(Derivative, name="_sigmoidderivative"):
    """The derivative of Sigmoid."""

    forward = Sigmoid
    shared_name = "SigmoidDerivative"
    op_type, op_num = OpType.TRANSFORM_STRICT, 6


class HardSigmoid(FloatUnary, name="hard_sigmoid"):
    """x / 5 + 1 / 2, kept between 0 and 1."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 36
    onnx_names = ("HardSigmoid",)

    def vjp(self, g: Variable) -> Grads:
        return HardSigmoidBp(self.x, g).results


class Hardsigmoid(HardSigmoid, name="hardsigmoid"):
    """Another name for HardSigmoid."""


class HardSigmoidBp(ActivationBp, name="hardsigmoid_bp"):
    """Gradient of HardSigmoid, whose slope is 1 / 5 from -2.5 to 2.5, ends included."""


class HardSigmoidDerivative(Derivative, name="hard_sigmoidderivative"):
    """The derivative of HardSigmoid."""

    forward = HardSigmoid
    op_type, op_num = OpType.TRANSFORM_STRICT, 10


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

    def bend(self, x: Variable) -> Variable:
        return -2 * Tanh(x).result


class HardTanh(FloatUnary, name="hardtanh"):
    """x, kept between -1 and 1."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 33

    def vjp(self, g: Variable) -> Grads:
        return HardTanhBp(self.x, g).results


class HardTanhBp(ActivationBp, name="hardtanh_bp"):
    """Gradient of HardTanh, whose slope is 1 from -1 to 1, ends included."""


class HardTanhDerivative(Derivative, name="hardtanhderivative"):
    """The derivative of HardTanh."""

    forward = HardTanh
    op_type, op_num = OpType.TRANSFORM_STRICT, 5


class RationalTanh(FloatUnary, name="rational_tanh"):
    """A rational function that is close to 1.7159 tanh(2x / 3).

    It is 1.7159 sign(x) (1 - 1 / (1 + y + y^2 + 1.41645 y^4)), where y = 2|x| / 3.
    """

    op_type, op_num = OpType.TRANSFORM_STRICT, 37

    def vjp(self, g: Variable) -> Grads:
        return RationalTanhBp(self.x, g).results


class Rationaltanh(RationalTanh, name="rationaltanh"):
    """Another name for RationalTanh."""


class RationalTanhBp(ActivationBp, name="rationaltanh_bp"):
    """Gradient of RationalTanh."""

    def bend(self, x: Variable) -> Variable:
        # The second derivative has underflowed by this bound, and y^5 has not overflowed.
        signed = ops.ClipByValue(x.astype(FLOAT64), -1e60, 1e60).result * (2 / 3)
        y, q = abs(signed), 1.41645
        denominator = 1 + y * (1 + y * (1 + q * y**2))
        growth = 1 + y * (2 + 4 * q * y**2)
        # The bend is growth' / growth - 2 growth / denominator. Both are 2 at y = 0, so they are
        # subtracted on paper, which leaves y times this over both divisors.
        rest = -6 + y * (12 * q - 6 - q * y * (4 + y * (18 + 20 * q * y**2)))
        return signed * (rest / growth / denominator) * (2 / 3)


class RationalTanhDerivative(Derivative, name="rational_tanh_derivative"):
    """The derivative of RationalTanh."""

    forward = RationalTanh
    op_type, op_num = OpType.TRANSFORM_STRICT, 11


class RectifiedTanh(FloatUnary, name="rectified_tanh"):
    """The larger of tanh(x) and 0."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 38

    def vjp(self, g: Variable) -> Grads:
        return RectifiedTanhBp(self.x, g).results


class Rectifiedtanh(RectifiedTanh, name="rectifiedtanh"):
    """Another name for RectifiedTanh."""


class RectifiedTanhBp(ActivationBp, name="rectifiedtanh_bp"):
    """Gradient of RectifiedTanh, which is 0 up to and at 0."""

    def bend(self, x: Variable) -> Variable:
        return -2 * Tanh(x).result


class RectifiedTanhDerivative(Derivative, name="rectified_tanh_derivative"):
    """The derivative of RectifiedTanh."""

    forward = RectifiedTanh
    op_type, op_num = OpType.TRANSFORM_STRICT, 12


class SoftSign(FloatUnary, name="softsign"):
    """x / (1 + |x|)."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 34
    tensorflow_names = onnx_names = ("Softsign",)

    def vjp(self, g: Variable) -> Grads:
        return SoftSignBp(self.x, g).results


class SoftSignBp(ActivationBp, name="softsign_bp"):
    """Gradient of SoftSign."""

    aliases = ("SoftsignGrad",)

    def bend(self, x: Variable) -> Variable:
        return -2 * ops.Sign(x).result / (1 + abs(x))


class SoftSignDerivative(Derivative, name="softsignderivative"):
    """The derivative of SoftSign."""

    forward = SoftSign
    op_type, op_num = OpType.TRANSFORM_STRICT, 7
