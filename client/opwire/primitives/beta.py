"""The regularized incomplete beta function, and its derivatives."""

from opwire.autodiff.backward import Grads
from opwire.core.errors import InvalidArgumentError, excerpt
from opwire.ir import Value, primitive
from opwire.ir.params import Count, Floats
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log, log1p
from opwire.primitives.gamma import digamma, polygamma

_EXAMPLE = {"tensors": [2, 3, [0.25, 0.5, 0.75]]}


@primitive(elementwise=True, example=_EXAMPLE)
def betainc(a: Floats, b: Floats, x: Floats) -> None:
    """The regularized incomplete beta function, I_x(a, b)."""


@primitive(elementwise=True, example=_EXAMPLE)
def betaincc(a: Floats, b: Floats, x: Floats) -> None:
    """1 - I_x(a, b), accurate where that is small."""


@betainc.defvjp
def _betainc_vjp(g: Value, out: Value, a: Value, b: Value, x: Value) -> Grads:
    by_a, by_b = betainc_derivative(a, b, x, a_order=1), betainc_derivative(a, b, x, b_order=1)
    return [g * by_a, g * by_b, g * beta_density(a, b, x)]


betaincc.defvjp(lambda g, out, a, b, x: _betainc_vjp(-g, out, a, b, x))


@primitive(elementwise=True, example={"args": {"a_order": 1}, **_EXAMPLE})
def betainc_derivative(
    a: Floats, b: Floats, x: Floats, *, a_order: Count = 0, b_order: Count = 0
) -> None:
    """A first or second partial derivative of I_x(a, b): a_order times in a, and b_order in b."""
    if a_order + b_order not in (1, 2):
        raise InvalidArgumentError(
            f"expected a_order and b_order that sum to 1 or 2, got {excerpt([a_order, b_order])}"
        )


@betainc_derivative.defvjp
def _(g: Value, out: Value, a: Value, b: Value, x: Value, *, a_order: int, b_order: int) -> Grads:
    dx = g * _density_derivative(a, b, x, a_order, b_order)
    if a_order + b_order == 2:
        return [None, None, dx]
    by_a = betainc_derivative(a, b, x, a_order=a_order + 1, b_order=b_order)
    by_b = betainc_derivative(a, b, x, a_order=a_order, b_order=b_order + 1)
    return [g * by_a, g * by_b, dx]


@primitive(elementwise=True, example=_EXAMPLE)
def beta_density(a: Floats, b: Floats, x: Floats) -> None:
    """x^(a-1) (1-x)^(b-1) / B(a, b), which is the derivative of I_x(a, b) in x."""


@beta_density.defvjp
def _(g: Value, density: Value, a: Value, b: Value, x: Value) -> Grads:
    def factor(own: Value, distance: Value) -> tuple[Value, Value]:
        """The logarithmic slope of distance^(own - 1), and a mask of where the density is 0."""
        vanishes = (density == 0) & (own > 1)
        is_flat = vanishes | ((distance == 0) & (own == 1))
        return where(vanishes, 0, own - 1) / where(is_flat, 1, distance), vanishes

    def lowered(mask: Value, a_step: int, b_step: int) -> Value:
        """Where the density is 0, a factor's term is the density with that exponent less 1."""
        point = where(mask, a - a_step, 1), where(mask, b - b_step, 1), x
        return where(mask, (a + b - 1) * beta_density(*point), 0)

    (left, at_left), (right, at_right) = factor(a, x), factor(b, 1 - x)
    dx = g * (density * (left - right) + lowered(at_left, 1, 0) - lowered(at_right, 0, 1))
    return [g * _density_derivative(a, b, x, 1, 0), g * _density_derivative(a, b, x, 0, 1), dx]


def _density_derivative(a: Value, b: Value, x: Value, a_order: int, b_order: int) -> Value:
    """The density's derivative in a and b: the density, times its logarithm's derivatives."""
    density = beta_density(a, b, x)
    # At an end where the density vanishes, it does so faster than a logarithm grows.
    x = where(density == 0, 0.5, x)
    logs, shared = [(a, log(x))] * a_order + [(b, log1p(-x))] * b_order, digamma(a + b)
    slopes = [logarithm + (shared - digamma(own)) for own, logarithm in logs]
    if len(slopes) == 1:
        return density * slopes[0]
    curvature = polygamma(1, a + b)
    if a_order != b_order:
        curvature -= polygamma(1, a if a_order else b)
    return density * (slopes[0] * slopes[1] + curvature)
