"""The gamma function's logarithm and its derivatives, zeta, and the incomplete gamma functions."""

from opwire.autodiff.backward import Grads
from opwire.ir import KernelCall, Value, primitive, spec_of
from opwire.ir.params import Floats
from opwire.ir.rules import broadcast
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log
from opwire.primitives.scaling import product

_ZETA = {"tensors": [2, [0.5, 1, 2]]}
_INCOMPLETE = {"tensors": [2, [0.5, 1, 4]]}


@primitive(elementwise=True)
def lgamma(x: Floats) -> None:
    """ln |Gamma(x)|."""


@primitive(elementwise=True)
def digamma(x: Floats) -> None:
    """The derivative of Lgamma."""


lgamma.defvjp(lambda g, out, x: g * digamma(x))


@digamma.defvjp
def _(g: Value, out: Value, x: Value) -> Value:
    """Next to 0 the slope is 1 / x^2, which may overflow."""
    is_near = (abs(x) < 2.0**-30) & (x != 0)
    near, far = where(is_near, x, 1), where(is_near, 1, x)
    return where(is_near, product(g, over=[near, near]), g * polygamma(1, far))


@primitive(elementwise=True, example={"tensors": [1, [0.5, 1, 2]]})
def polygamma(n: Floats, x: Floats) -> None:
    """The nth derivative of Digamma, for any whole n from 0 up."""


polygamma.defvjp(lambda g, out, n, x: [None, g * polygamma(n + 1, x)])


@primitive(elementwise=True, example=_ZETA)
def zeta(x: Floats, q: Floats) -> None:
    """Hurwitz's zeta function: the sum of (q + k)^-x over k = 0, 1, 2..., for x > 1.

    q may be negative if x is whole.
    """


@primitive(elementwise=True, example=_ZETA)
def zeta_derivative(x: Floats, q: Floats) -> None:
    """The derivative of Zeta in x."""


zeta.defvjp(lambda g, out, x, q: [g * zeta_derivative(x, q), -g * x * zeta(x + 1, q)])


@zeta_derivative.defvjp
def _(g: Value, out: Value, x: Value, q: Value) -> Grads:
    return [None, -g * (zeta(x + 1, q) + x * zeta_derivative(x + 1, q))]


@primitive(elementwise=True, example=_INCOMPLETE)
def igamma(a: Floats, x: Floats) -> KernelCall:
    """The regularized lower incomplete gamma function, P(a, x)."""
    return KernelCall(spec_of(broadcast(a=a, x=x), x.dtype), upper=False)


@primitive(elementwise=True, example=_INCOMPLETE, kernel="igamma")
def igammac(a: Floats, x: Floats) -> KernelCall:
    """1 - Igamma, accurate for large x."""
    return KernelCall(spec_of(broadcast(a=a, x=x), x.dtype), upper=True)


@igamma.defvjp
def _igamma_vjp(g: Value, out: Value, a: Value, x: Value) -> Grads:
    return [g * igamma_derivative(a, x), g * gamma_density(a, x)]


igammac.defvjp(lambda g, out, a, x: _igamma_vjp(-g, out, a, x))


@primitive(elementwise=True, example=_INCOMPLETE)
def igamma_derivative(a: Floats, x: Floats) -> None:
    """The derivative of P(a, x) in a."""


igamma_derivative.defvjp(lambda g, out, a, x: [None, g * _density_slope(a, x)])


@primitive(elementwise=True, example=_INCOMPLETE)
def gamma_density(a: Floats, x: Floats) -> None:
    """x^(a-1) e^-x / Gamma(a), which is the derivative of P(a, x) in x."""


@gamma_density.defvjp
def _(g: Value, density: Value, a: Value, x: Value) -> Grads:
    is_origin = (x == 0) & (a >= 1)
    slope = density * ((a - 1) / where(is_origin, 1, x) - 1)
    # At the origin, density (a - 1) / x is the density with one power less.
    lowers = is_origin & (a > 1)
    lowered = where(lowers, gamma_density(where(lowers, a - 1, 1), x), 0)
    return [g * _density_slope(a, x), g * (slope + lowered)]


def _density_slope(a: Value, x: Value) -> Value:
    """The density's derivative in a. It is 0 wherever the density is, though ln x is infinite."""
    density = gamma_density(a, x)
    return density * (log(where(density == 0, 1, x)) - digamma(a))
