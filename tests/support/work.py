"""Ops that between them take every path of the CPU kernels."""

import numpy as np

from opwire import ops

SHAPES = [
    (5,),
    (3, 2),
    (40, 64),
    (1_500_001,),
    (200_003, 3),
    (30_001, 40),
    (1101, 2100),
    (4001, 300),
]


def float_work(shapes=SHAPES):
    rng = np.random.default_rng(3)
    for dtype in ("float32", "float64"):
        for shape in shapes:
            x = rng.uniform(0.99, 1.01, shape).astype(dtype)
            column = x[(..., *[slice(1)] * (x.ndim - 1))]
            yield ops.ScalarReverseSubtraction(x, 1)
            yield ops.CumSum(x, axis=0, exclusive=True)
            yield ops.CumSumBp(x, x, axis=-1)
            for exponent in (x, x[0], column, 2.5):
                yield ops.PowBp(x, exponent, x)
            yield ops.PowBp(x[0], x, 1)
            yield ops.BetaInc(3 * x[:70_001], 2, x[:70_001] - 0.5)
            ids = rng.integers(-1, 50, shape[0])
            crowded = np.where(rng.random(shape[0]) < 0.9, 7, ids)
            yield ops.UnsortedSegmentProd(x, crowded, 51)
            yield ops.UnsortedSegmentProd(x, ids.astype("int32"), 51)
            yield ops.UnsortedSegmentProd(x, rng.integers(-1, len(x), len(x)), len(x))
            yield ops.UnsortedSegmentProdBp(x, ids, np.ones((51, *shape[1:]), dtype), 51)
