from collections.abc import Iterator

from scipy import special, stats

from benchmarks.sweep.pair import Draw, Pair
from benchmarks.sweep.special import differenced
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    a, x = draw.floats(low=0.5, high=20), draw.floats(low=0.1, high=20)
    yield Pair(ops.Igamma(a, x), special.gammainc)
    yield Pair(ops.Igammac(a, x), special.gammaincc)
    yield Pair(ops.IgammaDerivative(a, x), differenced(special.gammainc))
    yield Pair(ops.GammaDensity(a, x), lambda a, x: stats.gamma.pdf(x, a))
