from collections.abc import Iterator

from scipy import special, stats

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    a, b = draw.floats(low=0.5, high=50), draw.floats(low=0.5, high=50)
    x = draw.floats(low=0.01, high=0.99)
    yield Pair(ops.BetaInc(a, b, x), special.betainc)
    yield Pair(ops.BetaIncComplement(a, b, x), special.betaincc)
    yield Pair(ops.BetaDensity(a, b, x), lambda a, b, x: stats.beta.pdf(x, a, b))
    yield Pair(ops.BetaIncDerivative(a, b, x, a_order=1), _differenced)


def _differenced(a, b, x):
    """SciPy has no derivative in a."""
    a = a.astype(float)
    return (special.betainc(a + 1e-5, b, x) - special.betainc(a - 1e-5, b, x)) / 2e-5
