from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from benchmarks.sweep.reduction import is_at
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, g = draw.floats(), draw.floats(draw.side, 1)
    for op, reduce in [
        (ops.Norm1, np.sum),
        (ops.ASum, np.sum),
        (ops.AMean, np.mean),
        (ops.ReduceNormMax, np.max),
        (ops.Amax, np.max),
        (ops.Amin, np.min),
        (ops.ArgAmax, np.argmax),
        (ops.ArgAmin, np.argmin),
    ]:
        yield Pair(op(x, axis=1), lambda x, reduce=reduce: reduce(abs(x), axis=1))
    norm = partial(np.linalg.norm, axis=1)
    yield Pair(ops.Norm2(x, axis=1), norm)
    yield Pair(ops.ReduceNormP(x, 3, axis=1), partial(norm, ord=3))
    yield Pair(ops.Norm(x, "l2", axis=1), norm)
    yield Pair(ops.SquaredNorm(x, axis=1), lambda x: (x * x).sum(1))
    yield Pair(ops.Norm1Bp(x, g, axis=1), lambda x, g: np.sign(x) * g)
    yield Pair(ops.Norm2Bp(x, g, axis=1), lambda x, g: x / norm(x, keepdims=True) * g)
    yield Pair(ops.SquaredNormBp(x, g, axis=1), lambda x, g: 2 * g * x)
    yield Pair(
        ops.NormMaxBp(x, g, axis=1),
        lambda x, g: np.sign(x) * np.where(is_at(x, abs(x).argmax(1)), g, 0),
    )
