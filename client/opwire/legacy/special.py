# mypy: ignore-errors
# ruff: noqa
"""The error function, the gamma function's logarithm and its derivatives, and zeta."""

import math

from opwire.legacy._families import Elementwise, FloatUnary
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.elementwise import Exp
from opwire.legacy.scaling import product


class Erf(FloatUnary, name="erf"):
    """The error function."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 45
    tensorflow_names = onnx_names = ("Erf",)

    def vjp(self, g: Variable) -> Grads:
        return [2 / math.sqrt(math.pi) * _times_bell(g, *self.operands)]


class Erfc(FloatUnary, name="erfc"):
    """1 - Erf, accurate for large x."""

    op_type, op_num = OpType.TRANSFORM_STRICT, 50
    tensorflow_names = ("Erfc",)

    def vjp(self, g: Variable) -> Grads:
        return [-2 / math.sqrt(math.pi) * _times_bell(g, *self.operands)]


def _times_bell(g: Variable, x: Variable) -> Variable:
    """g times e^(-x^2), in two steps since that may underflow where the product does not."""
    root = Exp(x**2 * -0.5).result
    return g * root * root


class Lgamma(FloatUnary, name="lgamma"):
    """ln |Gamma(x)|."""

    tensorflow_names = ("Lgamma",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Digamma(self.x).result]


class Digamma(FloatUnary, name="digamma"):
    """The derivative of Lgamma."""

    tensorflow_names = ("Digamma",)

    def vjp(self, g: Variable) -> Grads:
        """Next to 0 the slope is 1 / x^2, which may overflow."""
        (x,) = self.operands
        is_near = (abs(x) < 2.0**-30) & (x != 0)
        near, far = where(is_near, x, 1), where(is_near, 1, x)
        return [where(is_near, product(g, over=[near, near]), g * Polygamma(1, far).result)]


class Polygamma(Elementwise, name="polygamma"):
    """The nth derivative of Digamma, for any whole n from 0 up."""

    n: Floats
    x: Floats

    aliases = ("PolyGamma", "polyGamma")
    tensorflow_names = ("Polygamma",)
    differs = "x may be negative too, since the function is defined there."
    example = {"tensors": [1, [0.5, 1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        n, x = self.operands
        return [None, g * Polygamma(n + 1, x).result]


class Hurwitz(Elementwise):
    x: Floats
    q: Floats

    example = {"tensors": [2, [0.5, 1, 2]]}


class Zeta(Hurwitz, name="zeta"):
    """Hurwitz's zeta function: the sum of (q + k)^-x over k = 0, 1, 2..., for x > 1.

    q may be negative if x is whole.
    """

    aliases = tensorflow_names = ("Zeta",)

    def vjp(self, g: Variable) -> Grads:
        x, q = self.operands
        return [g * ZetaDerivative(x, q).result, -g * x * Zeta(x + 1, q).result]


class ZetaDerivative(Hurwitz, name="zeta_derivative"):
    """The derivative of Zeta in x."""

    def vjp(self, g: Variable) -> Grads:
        x, q = self.operands
        return [None, -g * (Zeta(x + 1, q).result + x * ZetaDerivative(x + 1, q).result)]
