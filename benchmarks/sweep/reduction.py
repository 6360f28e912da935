from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    for op, plain in [(ops.Sum, np.sum), (ops.ReduceMax, np.max), (ops.ArgMax, np.argmax)]:
        for axis in (None, 0, 1):
            yield Pair(op(x, axis=axis), partial(plain, axis=axis))
    for op, plain in [
        (ops.Mean, np.mean),
        (ops.ReduceMin, np.min),
        (ops.ArgMin, np.argmin),
        (ops.LogSumExp, special.logsumexp),
    ]:
        yield Pair(op(x, axis=1), partial(plain, axis=1))
    yield Pair(ops.Prod(draw.floats(low=0.99, high=1.01), axis=1), partial(np.prod, axis=1))
    yield Pair(ops.IsMax(x, axis=1), lambda x: is_at(x, x.argmax(1)).astype(x.dtype))


def is_at(x, places):
    """A mask with one place set in each row."""
    return np.arange(x.shape[1]) == places[:, None]
