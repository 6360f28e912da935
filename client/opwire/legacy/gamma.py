# mypy: ignore-errors
# ruff: noqa
"""The regularized incomplete gamma functions, and their derivatives."""

from opwire.legacy._adapter import ops
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Grads
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where


class IncompleteGamma(Elementwise):
    a: Floats
    x: Floats

    example = {"tensors": [2, [0.5, 1, 4]]}

    def _lower_vjp(self, g: Variable) -> Grads:
        return [g * op(*self.inputs).result for op in (IgammaDerivative, GammaDensity)]

    def _density_derivative(self) -> Variable:
        """In a. At an end where the density vanishes, it does so faster than a logarithm grows."""
        a, x = self.operands
        density = GammaDensity(a, x).result
        return density * (ops.Log(where(density == 0, 1, x)).result - ops.Digamma(a).result)


class Igamma(IncompleteGamma, name="igamma"):
    """The regularized lower incomplete gamma function, P(a, x)."""

    tensorflow_names = ("Igamma",)

    def vjp(self, g: Variable) -> Grads:
        return self._lower_vjp(g)


class Igammac(IncompleteGamma, name="igammac"):
    """1 - Igamma, accurate for large x."""

    tensorflow_names = ("Igammac",)

    def vjp(self, g: Variable) -> Grads:
        return self._lower_vjp(-g)


class IgammaDerivative(IncompleteGamma, name="igamma_derivative"):
    """The derivative of P(a, x) in a."""

    tensorflow_names = ("IgammaGradA",)

    def vjp(self, g: Variable) -> Grads:
        return [None, g * self._density_derivative()]


class GammaDensity(IncompleteGamma, name="gamma_density"):
    """x^(a-1) e^-x / Gamma(a), which is the derivative of P(a, x) in x."""

    def vjp(self, g: Variable) -> Grads:
        a, x = self.operands
        is_origin = (x == 0) & (a >= 1)
        slope = self.result * ((a - 1) / where(is_origin, 1, x) - 1)
        # There, density (a - 1) / x is the density with one power less.
        lowers = is_origin & (a > 1)
        lowered = where(lowers, GammaDensity(where(lowers, a - 1, 1), x).result, 0)
        return [g * self._density_derivative(), g * (slope + lowered)]
