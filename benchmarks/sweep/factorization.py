from collections.abc import Iterator

import numpy as np
import scipy.linalg

from benchmarks.sweep.pair import Draw, Pair
from benchmarks.sweep.solving import near_identity
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    for n in (draw.side, 4):
        x = near_identity(draw, n)
        yield Pair(ops.Cholesky(x + x.mT), np.linalg.cholesky)
        yield Pair(ops.Logdet(x + x.mT), lambda x: np.linalg.slogdet(x).logabsdet)
        yield Pair(ops.Qr(x), _qr)
    yield Pair(ops.Lu(draw.floats()), _lu)


def _qr(x):
    q, r = np.linalg.qr(x)
    signs = np.sign(np.linalg.diagonal(r))
    return q * signs[..., None, :], r * signs[..., None]


def _lu(x):
    order, lower, upper = scipy.linalg.lu(x, p_indices=True)
    return np.tril(lower, -1) + upper, np.argsort(order)
