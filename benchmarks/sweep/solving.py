from collections.abc import Iterator

import numpy as np
import scipy.linalg

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    for n in (draw.side, 4):
        a, b = near_identity(draw, n), draw.floats(*batch(draw, n), n, n)
        yield Pair(ops.LinearSolve(a, b), np.linalg.solve)
        yield Pair(ops.TriangularSolve(a, b), _substituted if n > 4 else _solved_as_any)
        yield Pair(ops.MatrixInverse(a), np.linalg.inv)
        yield Pair(ops.MatrixDeterminant(a), np.linalg.det)
        yield Pair(ops.Slogdet(a), np.linalg.slogdet)
        yield Pair(ops.Cofactors(a), _cofactors)
        yield Pair(ops.CofactorsBp(a, b), _cofactors_bp)
    tall = draw.floats(4 * draw.side, draw.side // 4)
    yield Pair(ops.Lstsq(tall, draw.floats(len(tall), 4)), lambda a, b: np.linalg.lstsq(a, b)[0])


def batch(draw: Draw, n: int) -> tuple[int, ...]:
    return () if n == draw.side else (draw.size // n**2,)


def near_identity(draw: Draw, n: int) -> np.ndarray:
    """Well-conditioned matrices of this side, whose determinants are near 1."""
    return np.eye(n, dtype=draw.dtype) + draw.floats(*batch(draw, n), n, n) / (4 * n)


def _substituted(a, b):
    return scipy.linalg.solve_triangular(a, b, lower=True)


def _solved_as_any(a, b):
    return np.linalg.solve(np.tril(a), b)


def _cofactors(a):
    return np.linalg.det(a)[..., None, None] * np.linalg.inv(a).mT


def _cofactors_bp(a, g):
    inverse = np.linalg.inv(a).mT
    weight = (g * inverse).sum((-2, -1), keepdims=True)
    return np.linalg.det(a)[..., None, None] * (weight * inverse - inverse @ g.mT @ inverse)
