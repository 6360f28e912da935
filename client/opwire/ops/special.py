"""The gamma function's logarithm, and its derivatives."""

from opwire.declare.families import Elementwise, FloatUnary
from opwire.declare.fields import Floats
from opwire.declare.op import Grads
from opwire.graph.variable import Variable


class Lgamma(FloatUnary, name="lgamma"):
    """ln |Gamma(x)|."""

    tensorflow_names = ("Lgamma",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Digamma(self.x).result]


class Digamma(FloatUnary, name="digamma"):
    """The derivative of Lgamma."""

    tensorflow_names = ("Digamma",)

    def vjp(self, g: Variable) -> Grads:
        return [g * Polygamma(1, self.x).result]


class Polygamma(Elementwise, name="polygamma"):
    """The nth derivative of Digamma, for a whole n from 0 to 170."""

    n: Floats
    x: Floats

    aliases = ("PolyGamma", "polyGamma")
    tensorflow_names = ("Polygamma",)
    example = {"tensors": [1, [0.5, 1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        n, x = self.operands
        return [None, g * Polygamma(n + 1, x).result]
