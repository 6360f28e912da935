from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    n, dtype = draw.side, draw.dtype
    x, g, vector = draw.floats(), draw.floats(), draw.floats(n)
    stack = x.reshape(-1, 4, 4)
    yield Pair(ops.Diag(vector), np.diag)
    yield Pair(ops.DiagPart(x), np.diagonal)
    yield Pair(ops.MatrixDiag(stack[:, 0].copy()), lambda d: d[..., None] * np.eye(4, dtype=dtype))
    yield Pair(ops.MatrixDiagPart(stack), np.linalg.diagonal)
    yield Pair(ops.MatrixSetDiag(x, vector), _with_diagonal)
    yield Pair(ops.Trace(stack), np.linalg.trace)
    yield Pair(ops.MatrixBandPart(x, 3, 5), lambda x: np.triu(np.tril(x, 5), -3))
    yield Pair(ops.Triu(x), np.triu)
    yield Pair(ops.TriuBp(x, g), lambda x, g: np.triu(g))
    yield Pair(ops.Tri(n, data_type=dtype), lambda: np.tri(n, dtype=dtype))
    yield Pair(ops.Eye(n, data_type=dtype), lambda: np.eye(n, dtype=dtype))


def _with_diagonal(x, diagonal):
    x = x.copy()
    np.fill_diagonal(x, diagonal)
    return x
