import cmath
from functools import partial

import numpy as np

from opwire_kernels.portable import lapack
from opwire_kernels.portable.matrices import CUBIC, converging, copies, cubic, screened, voided
from opwire_kernels.portable.schur import middle, schur, sylvester
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# How nearly a root's square must give the matrix back, for its largest entry.
_ROOT_ERROR = 1e-5
# The eigenvalues of a matrix that is not symmetric lose more than the last digit.
_EIGENVALUE_ERROR = 1e-13


@kernel("sqrtm", scratch=copies(10), cost=CUBIC, flops=cubic(40), on_host=True)
def sqrtm(xp: Namespace, x: Array) -> Array:
    """CuPy has no Schur form. SciPy's root holds the GIL, and warns of a singular matrix."""
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    if (x == x.mT).all():
        with converging():
            values, vectors = np.linalg.eigh(x.astype(float, copy=False))
        is_real = values[..., 0] >= -_rounding(x)
        root = vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ vectors.mT
    else:
        root, is_real = lapack.each(partial(_root, xp), x)
    return voided(xp, root, is_finite & is_real)


def _rounding(x: Array) -> Array:
    """How far below zero an eigenvalue of zero may come out."""
    error = max(4 * np.finfo(x.dtype).eps, _EIGENVALUE_ERROR)
    return x.shape[-1] * error * abs(x).max(axis=(-2, -1))


def _root(xp: Namespace, x: Array) -> tuple[Array, Array]:
    t, z = schur(x)
    square, rounding = t.copy(), _rounding(x)
    _take_root(xp, t, rounding)
    # A singular matrix may have no root at all.
    error = abs(t @ t - square).max()
    return z @ t @ z.T, error <= _ROOT_ERROR * abs(x).max() + 2 * rounding


def _take_root(xp: Namespace, t: Array, rounding: float) -> None:
    """Overwrite a matrix in Schur's form with its root, by halves."""
    if len(t) == 1:
        t[0, 0] = np.sqrt(abs(t[0, 0])) if t[0, 0] >= -rounding else np.nan
    elif len(t) == 2 and t[1, 0]:
        imaginary = np.sqrt(abs(t[0, 1])) * np.sqrt(abs(t[1, 0]))
        real = cmath.sqrt(complex(t[0, 0], imaginary)).real
        t /= 2 * real
        t[0, 0] = t[1, 1] = real
    else:
        k = middle(t)
        _take_root(xp, t[:k, :k], rounding)
        _take_root(xp, t[k:, k:], rounding)
        t[:k, k:], _ = sylvester(xp, t[:k, :k], t[k:, k:], t[:k, k:])


@kernel("sqrtm_bp", scratch=copies(6), cost=CUBIC, flops=cubic(40), on_host=True)
def sqrtm_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    result, is_unique = lapack.each(partial(_root_gradient, xp), x, gradient)
    return voided(xp, result, is_finite & is_unique)


def _root_gradient(xp: Namespace, root: Array, gradient: Array) -> tuple[Array, Array]:
    t, z = schur(root.T)
    solution, is_unique = sylvester(xp, t, t, z.T @ gradient @ z)
    return z @ solution @ z.T, np.bool_(is_unique)
