from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g, n = draw.floats(), draw.floats(draw.side, 1), draw.side
    yield Pair(ops.ReduceVariance(x, axis=1), partial(np.var, axis=1))
    yield Pair(ops.ReduceStdev(x, axis=0), partial(np.std, axis=0))
    yield Pair(ops.VarianceBp(x, g, axis=1), lambda x, g: _centred(x) * (2 * g / n))
    yield Pair(
        ops.StandardDeviationBp(x, g, axis=1),
        lambda x, g: _centred(x) * (g / n / x.std(1, keepdims=True)),
    )
    yield Pair(ops.Moments(x, axis=1), lambda x: (x.mean(1), x.var(1)))
    yield Pair(ops.SufficientStatistics(x, 1), lambda x: (n, x.sum(1), (x * x).sum(1)))
    yield Pair(ops.NormalizeMoments(8, x, draw.floats(low=4, high=8)), _normalized)
    p = draw.floats(low=0.01, high=0.99)
    yield Pair(ops.Entropy(p, axis=1), lambda p: special.entr(p).sum(1))
    yield Pair(ops.LogEntropy(p, axis=1), lambda p: np.log(special.entr(p).sum(1)))
    yield Pair(ops.ShannonEntropy(p, axis=1), lambda p: special.entr(p).sum(1) / np.log(2))


def _centred(x):
    return x - x.mean(1, keepdims=True)


def _normalized(count, sums, squares):
    mean = sums / count
    return mean, squares / count - mean**2
