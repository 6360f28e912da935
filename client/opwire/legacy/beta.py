# mypy: ignore-errors
# ruff: noqa
"""The regularized incomplete beta function, and its derivatives."""

from dataclasses import KW_ONLY

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, excerpt
from opwire.core.spec import Spec
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Count, Floats, IArg
from opwire.legacy._adapter import Grads
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where

_ORDERS = ([1, 0], [0, 1], [2, 0], [1, 1], [0, 2])


class Beta(Elementwise):
    a: Floats
    b: Floats
    x: Floats

    example = {"tensors": [2, 3, [0.25, 0.5, 0.75]]}

    def _derivative(self, a_order: int, b_order: int) -> Variable:
        return BetaIncDerivative(*self.inputs, a_order=a_order, b_order=b_order).result

    def _density_derivative(self, a_order: int, b_order: int) -> Variable:
        """The density's derivative in a and b: itself, times its logarithm's derivatives."""
        a, b, x = self.operands
        density = BetaDensity(a, b, x).result
        # At an end where the density vanishes, it does so faster than a logarithm grows.
        x = where(density == 0, 0.5, x)
        logs = [(a, ops.Log(x).result)] * a_order + [(b, ops.Log1p(-x).result)] * b_order
        shared = ops.Digamma(a + b).result
        slopes = [log + (shared - ops.Digamma(own).result) for own, log in logs]
        if len(slopes) == 1:
            return density * slopes[0]
        curvature = ops.Polygamma(1, a + b).result
        if a_order != b_order:
            curvature -= ops.Polygamma(1, a if a_order else b).result
        return density * (slopes[0] * slopes[1] + curvature)


class BetaInc(Beta, name="betainc"):
    """The regularized incomplete beta function, I_x(a, b)."""

    aliases = ("BetaInc", "betaInc")
    tensorflow_names = ("Betainc",)
    differs = (
        "Inputs broadcast and values outside the domain give NaN, where ND4J refuses both. It "
        "answers for any a and b, where ND4J gives infinity if its fraction does not converge."
    )

    def vjp(self, g: Variable) -> Grads:
        density = BetaDensity(*self.inputs).result
        return [g * self._derivative(1, 0), g * self._derivative(0, 1), g * density]


class BetaIncDerivative(Beta, name="betainc_derivative"):
    """A first or second partial derivative of I_x(a, b): a_order times in a, and b_order in b."""

    _: KW_ONLY
    a_order: IArg[Count] = 0
    b_order: IArg[Count] = 0

    example = {"args": {"a_order": 1}, "tensors": [2, 3, [0.25, 0.5, 0.75]]}

    def infer(self) -> Spec:
        orders = [self.a_order, self.b_order]
        if orders not in _ORDERS:
            raise InvalidArgumentError(
                f"expected a_order and b_order that sum to 1 or 2, got {excerpt(orders)}"
            )
        return super().infer()

    def vjp(self, g: Variable) -> Grads:
        i, j = self.i_args
        dx = g * self._density_derivative(i, j)
        if i + j == 2:
            return [None, None, dx]
        return [g * self._derivative(i + 1, j), g * self._derivative(i, j + 1), dx]


class BetaDensity(Beta, name="beta_density"):
    """x^(a-1) (1-x)^(b-1) / B(a, b), which is the derivative of I_x(a, b) in x."""

    def vjp(self, g: Variable) -> Grads:
        a, b, x = self.operands
        density = self.result

        def factor(own: Variable, distance: Variable) -> tuple[Variable, Variable]:
            """The logarithmic slope of distance^(own - 1), and where that cannot be used."""
            vanishes = (density == 0) & (own > 1)
            is_flat = vanishes | ((distance == 0) & (own == 1))
            return where(vanishes, 0, own - 1) / where(is_flat, 1, distance), vanishes

        def lowered(mask: Variable, a_step: int, b_step: int) -> Variable:
            """There the factor's share of the derivative is the density with one power less."""
            point = where(mask, a - a_step, 1), where(mask, b - b_step, 1), x
            return where(mask, (a + b - 1) * BetaDensity(*point).result, 0)

        (left, at_left), (right, at_right) = factor(a, x), factor(b, 1 - x)
        dx = g * (density * (left - right) + lowered(at_left, 1, 0) - lowered(at_right, 0, 1))
        return [g * self._density_derivative(1, 0), g * self._density_derivative(0, 1), dx]
