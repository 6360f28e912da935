from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(low=0.1), draw.floats(low=0.1)
    for op, plain in [
        (ops.Dot, lambda x, y: (x * y).sum(1)),
        (ops.CosineSimilarity, _cosine),
        (ops.Cosine, _cosine),
        (ops.CosineDistance, lambda x, y: 1 - _cosine(x, y)),
        (ops.EuclideanDistance, lambda x, y: np.linalg.norm(x - y, axis=1)),
        (ops.ManhattanDistance, lambda x, y: abs(x - y).sum(1)),
        (ops.HammingDistance, lambda x, y: (x != y).mean(1)),
        (ops.Jaccard, _jaccard),
        (ops.JaccardDistance, _jaccard),
        (ops.EqualsWithEps, _unequal),
    ]:
        yield Pair(op(x, y, axis=1), plain)
    yield Pair(ops.IntegerDistance(draw.ints(high=99), 50), lambda x, y: abs(x - y).astype(float))
    counts = draw.ints(high=99), draw.ints(high=99)
    yield Pair(ops.IntegerDot(*counts, axis=1), lambda x, y: (x * y).sum(1).astype(float))
    points = draw.floats(draw.side // 4, 16), draw.floats(draw.side // 4, 16)
    yield Pair(ops.EuclideanDistance(*points, axis=1, all_distances=True), cdist)


def _cosine(x, y):
    return (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)


def _jaccard(x, y):
    return 1 - np.minimum(x, y).sum(1) / np.maximum(x, y).sum(1)


def _unequal(x, y):
    return (abs(x - y) > 1e-5 * np.maximum(np.maximum(abs(x), abs(y)), 1)).sum(1)
