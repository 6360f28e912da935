from collections.abc import Iterator

import numpy as np
import scipy.linalg

from benchmarks.sweep.pair import Draw, Pair
from benchmarks.sweep.solving import near_identity
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, regular = draw.floats(), near_identity(draw, draw.side)
    yield Pair(ops.Svd(x), _svd)
    yield Pair(ops.Svd(x, compute_uv=False), np.linalg.svdvals)
    values = np.geomspace(4, 0.25, draw.side).astype(draw.dtype)
    yield Pair(ops.SvdBp(values, regular, regular, values, x, draw.floats()), _svd_bp)
    yield Pair(ops.Eig(x), _eig)
    yield Pair(ops.Eigh(x + x.T), _eigh)
    yield Pair(ops.EigBp(x, draw.floats(draw.side, 2)), _eig_bp)
    yield Pair(ops.Sqrtm(regular), scipy.linalg.sqrtm)
    yield Pair(ops.SqrtmBp(regular, x), lambda s, g: scipy.linalg.solve_sylvester(s.T, s.T, g))


def _phases(vectors):
    """Of each column's largest entry, or the first that is nearly as large."""
    sizes = abs(vectors)
    rows = np.argmax(sizes >= 0.999 * sizes.max(0), 0)
    return np.sign(vectors[rows, np.arange(len(rows))])


def _svd(x):
    u, s, vt = np.linalg.svd(x)
    signs = _phases(u)
    return s, u * signs, vt.T * signs


def _svd_bp(s, u, v, ds, du, dv):
    in_u, in_v, eye = u.T @ du, v.T @ dv, np.eye(len(s), dtype=s.dtype)
    pairs = (in_u + in_v, s - s[:, None]), (in_u - in_v, s + s[:, None])
    turns = sum((x - x.T) / (y + eye) for x, y in pairs)
    return u @ (turns / 2 + eye * ds) @ v.T, eye > 1, eye > 1


def _eig(x):
    values, vectors = np.linalg.eig(x)
    vectors = vectors / _phases(vectors) * np.where(values.imag, 1j * np.sign(values.imag), 1)
    return [np.stack([z.real, z.imag], -1) for z in (values, vectors)]


def _eigh(x):
    values, vectors = np.linalg.eigh(x)
    return values, vectors * _phases(vectors)


def _eig_bp(x, g):
    adjoint = np.linalg.eig(x).eigenvectors.conj().T
    return np.linalg.solve(adjoint, (g[:, :1] + 1j * g[:, 1:]) * adjoint).real
