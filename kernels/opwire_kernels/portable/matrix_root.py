"""The square root of a matrix, by way of its Schur form, and that root's gradient."""

import cmath
from functools import partial

import numpy as np

from opwire_kernels.extended import shifted
from opwire_kernels.portable import lapack, matrices
from opwire_kernels.portable.equilibration import (
    is_moderate,
    largest,
    normalized,
    reachable,
    smallest,
)
from opwire_kernels.portable.grading import permuted, sorted_by_diagonal
from opwire_kernels.portable.matrices import factoring, finite_or_identity, nan_unless
from opwire_kernels.portable.schur import eigenvalue_sizes, is_block, middle, schur, sylvester
from opwire_kernels.table import Array, Namespace

# How far the root's square may be from the matrix, relative to the matrix's largest entry.
_ROOT_ERROR = 1e-5
# The eigenvalues of a matrix that is not symmetric lose more than the last digit.
_EIGENVALUE_ERROR = 1e-13
_EPS = np.finfo(float).eps
# The matrix is balanced and sorted if its diagonal, or the balancing scales, span this ratio.
_GRADED_FROM = 2.0**12


@factoring("sqrtm", copies=14, weight=40, on_host=True)
def sqrtm(xp: Namespace, x: Array) -> Array:
    """Runs on the host, as CuPy has no Schur form. SciPy's root holds the GIL, and may warn."""
    if not x.size:
        return x.copy()
    x, is_finite = finite_or_identity(xp, x)
    error = x.shape[-1] * max(4 * float(np.finfo(x.dtype).eps), _EIGENVALUE_ERROR)
    x, half = x.astype(float, copy=False), None
    if not is_moderate(x):
        half = normalized(xp, x, (-2, -1), highest=1000)[1] // 2
        x = shifted(xp, x, -2 * half)
    if (x == x.mT).all():
        root, is_real = _symmetric_roots(x, error)
    else:
        root, is_real = lapack.map_batch(partial(_root, xp, error), x)
    return nan_unless(xp, root if half is None else shifted(xp, root, half), is_finite & is_real)


def _symmetric_roots(x: Array, error: float) -> tuple[Array, Array]:
    """An eigenvalue of zero may come out below zero, by `error` times the largest entry."""
    order, diagonal = None, x.diagonal(0, -2, -1)
    if _is_graded(diagonal):
        x, order = sorted_by_diagonal(x)
    with matrices.convergence_errors():
        values, vectors = np.linalg.eigh(x)
    top = abs(x).max(axis=(-2, -1))
    is_real = values[..., 0] >= -error * top
    if is_singular := (values[..., 0] <= error * top).any():
        values = np.where(values <= _noise(x, top)[..., None], 0, values)
    root = vectors * np.sqrt(values)[..., None, :] @ vectors.mT
    root = _with_zeros_of(x, root) if is_singular else root
    return root if order is None else permuted(root, order.argsort(axis=-1)), is_real


def _with_zeros_of(x: Array, root: Array) -> Array:
    """A root is a polynomial in x with no constant term, so it is 0 where every power of x is."""
    return np.where(reachable(x != 0), root, 0)


def _is_graded(values: Array) -> bool:
    return smallest(abs(values)) < largest(values) / _GRADED_FROM


def _noise(x: Array, top: Array) -> Array:
    """How large an eigenvalue of zero may come out in float64, given the largest entry.

    It is 0 for a matrix with entries nearly that small on its diagonal, whose small eigenvalues
    are found accurately.
    """
    noise, diagonal = 4 * x.shape[-1] * _EPS * top, abs(x.diagonal(0, -2, -1))
    is_tiny = (diagonal > 0) & (diagonal < _GRADED_FROM * np.expand_dims(noise, -1))
    return np.where(is_tiny.any(axis=-1), 0, noise)


def _decomposed(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    """T in Schur form, and Z and W for which x is Z @ T @ W.T and W.T is the inverse of Z."""
    balanced, _, _, scales, _ = xp.scipy_linalg.lapack.dgebal(x, scale=1)
    if not (_is_graded(scales) or _is_graded(x.diagonal())):
        t, z = schur(x)
        return t, z, z
    balanced, order = sorted_by_diagonal(balanced)
    t, z = schur(balanced)
    z = z[order.argsort()]
    return t, z * scales[:, None], z / scales[:, None]


def _root(xp: Namespace, error: float, x: Array) -> tuple[Array, Array]:
    t, z, w = _decomposed(xp, x)
    top = largest(t)
    rounding, rank = error * top, len(t)
    if is_singular := smallest(abs(t.diagonal())) <= rounding:
        is_large = eigenvalue_sizes(t) > rounding
        # Move the large eigenvalues to the front.
        t, rotation, *_ = xp.scipy_linalg.lapack.dtrsen(is_large, t, np.eye(len(t)), job="N")
        z, w, rank = z @ rotation, w @ rotation, int(is_large.sum())
    if 0 < rank < len(t) and abs(t[rank:, rank:]).max() <= rounding:
        _take_root_near_zero(xp, t[rank:, rank:], rounding, _noise(x, top))
        _take_root(xp, t[:rank, :rank], rounding)
        _join_roots(xp, t, rank)
    else:
        _take_root(xp, t, rounding)
    root = _with_zeros_of(x, z @ t @ w.T) if is_singular else z @ t @ w.T
    # A singular matrix may have no root at all.
    return root, np.bool_(largest(root @ root - x) <= _ROOT_ERROR * largest(x) + 2 * rounding)


def _take_root_near_zero(xp: Namespace, t: Array, rounding: float, noise: float) -> None:
    """Overwrites a block that is within rounding error of zero with its root.

    A block of rounding errors may have no root, or a huge one. The root is then taken to be 0.
    """
    if abs(t).max() > noise:
        _take_root(xp, t, 0)
        if abs(t).max() <= 4 * np.sqrt(rounding):
            return
    t[...] = 0


def _take_root(xp: Namespace, t: Array, rounding: float) -> None:
    """Overwrites a matrix in Schur form with its root, by recursion on its two halves."""
    if len(t) == 1:
        t[0, 0] = np.sqrt(abs(t[0, 0])) if t[0, 0] >= -rounding else np.nan
    elif is_block(t):
        imaginary = np.sqrt(abs(t[0, 1])) * np.sqrt(abs(t[1, 0]))
        real = cmath.sqrt(complex(t[0, 0], imaginary)).real
        t /= 2 * real
        t[0, 0] = t[1, 1] = real
    else:
        k = middle(t)
        _take_root(xp, t[:k, :k], rounding)
        _take_root(xp, t[k:, k:], rounding)
        _join_roots(xp, t, k)


def _join_roots(xp: Namespace, t: Array, k: int) -> None:
    t[:k, k:], _ = sylvester(xp, t[:k, :k], t[k:, k:], t[:k, k:])


@factoring("sqrtm_bp", copies=9, weight=40, on_host=True)
def sqrtm_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = finite_or_identity(xp, x)
    exponent = None
    if not (is_moderate(x) and is_moderate(gradient)):
        (x, of_x), (gradient, of_g) = (normalized(xp, v, (-2, -1)) for v in (x, gradient))
        exponent = of_g - of_x
    result, is_unique = lapack.map_batch(partial(_root_gradient, xp), x, gradient)
    result = result if exponent is None else shifted(xp, result, exponent)
    return nan_unless(xp, result, is_finite & is_unique)


def _root_gradient(xp: Namespace, root: Array, gradient: Array) -> tuple[Array, Array]:
    t, z, w = _decomposed(xp, root.T)
    solution, is_unique = sylvester(xp, t, t, w.T @ gradient @ z)
    if _is_graded(t.diagonal()):
        is_unique &= eigenvalue_sizes(t).min() > _noise(root, abs(t).max())
    return z @ solution @ w.T, np.bool_(is_unique)
