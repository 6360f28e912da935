from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    rng, dtype, shape = draw.rng, draw.dtype, (draw.side, draw.side)
    row, seeded = draw.floats(draw.side, low=0.5, high=20), {"dtype": dtype, "seed": 1}
    for op, plain in [
        (ops.DistributionUniform(shape, **seeded), lambda: rng.random(shape).astype(dtype)),
        (ops.RandomNormal(shape, **seeded), lambda: rng.normal(size=shape).astype(dtype)),
        (
            ops.BernoulliDistribution(shape, 0.3, **seeded),
            lambda: (rng.random(shape) < 0.3).astype(dtype),
        ),
        (ops.RandomGamma(shape[:1], row, seed=1), lambda a: rng.gamma(a, 1, shape).astype(dtype)),
        (ops.RandomPoisson(shape[:1], row, seed=1), lambda m: rng.poisson(m, shape).astype(dtype)),
        (
            ops.BinomialDistributionEx(shape, 50, 0.3, **seeded),
            lambda: rng.binomial(50, 0.3, shape).astype(dtype),
        ),
        (
            ops.DropOut(draw.floats(), 0.8, seed=1),
            lambda x: np.where(rng.random(shape) < 0.8, x / 0.8, 0),
        ),
    ]:
        yield Pair(op, plain, is_random=True)
