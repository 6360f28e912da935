from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, other = draw.floats(), draw.floats()
    yield Pair(ops.ClipByValue(x, -1, 1), lambda x: np.clip(x, -1, 1))
    yield Pair(ops.Stabilize(x, 4), lambda x: np.clip(x, -0.948244434, 0.948244434))
    yield Pair(ops.MaxOut(x, 1), lambda x: np.maximum(x, 1))
    yield Pair(ops.SetRange(x, min=-1), lambda x: np.where(np.abs(x) <= 1, x, np.floor(2 * x) - 1))
    yield Pair(ops.ClipByNorm(x, 2, axis=1), lambda x: _clipped(x, 2))
    yield Pair(ops.ClipByAvgNorm(x, 0.01, axis=1), lambda x: _clipped(x, 0.01 * len(x)))
    yield Pair(ops.ClipByNormBp(x, other, 2, axis=1), lambda x, g: _gradient(x, g, 2))
    yield Pair(
        ops.ClipByAvgNormBp(x, other, 0.01, axis=1), lambda x, g: _gradient(x, g, 0.01 * len(x))
    )
    yield Pair(ops.ClipByGlobalNorm([x, other], 2), _clipped_together)


def _clipped(x, limit):
    return x * (limit / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), limit))


def _gradient(x, g, limit):
    norm = np.linalg.norm(x, axis=1, keepdims=True)
    along = np.sum(x * g, axis=1, keepdims=True) / norm**2
    return np.where(norm > limit, limit / norm * (g - x * along), g)


def _clipped_together(*arrays):
    norm = np.sqrt(sum(np.sum(x * x) for x in arrays))
    return *(x * (2 / max(norm, 2)) for x in arrays), norm
