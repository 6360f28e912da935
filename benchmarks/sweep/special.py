from collections.abc import Iterator

from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, positive = draw.floats(), draw.floats(low=0.1, high=9)
    exponent = draw.floats(low=1.5, high=9)
    yield Pair(ops.Erf(x), special.erf)
    yield Pair(ops.Erfc(x), special.erfc)
    yield Pair(ops.Lgamma(positive), special.gammaln)
    yield Pair(ops.SpecialFunction([positive], "gamma"), special.gamma)
    yield Pair(ops.Stdtr(exponent, x), special.stdtr)
    yield Pair(ops.Digamma(positive), special.digamma)
    yield Pair(ops.Polygamma(2, positive), special.polygamma)
    yield Pair(ops.Zeta(exponent, positive), special.zeta)
    yield Pair(ops.ZetaDerivative(exponent, positive), differenced(special.zeta))


def differenced(function):
    """The derivative in the first argument, which SciPy lacks."""

    def derivative(first, second):
        first = first.astype(float)
        return (function(first + 1e-5, second) - function(first - 1e-5, second)) / 2e-5

    return derivative
