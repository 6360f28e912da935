import cmath

import numpy as np

from opwire_kernels.portable import lapack, matrices
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.matrices import CUBIC, GUFUNCS, copies, screened, transposed, voided
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# Entries this near to the largest count as a tie, which rounding must not be left to break.
_TIE = 0.999
# How nearly a root's square must give the matrix back, for its largest entry.
_ROOT_ERROR = 1e-5
# The eigenvalues of a matrix that is not symmetric lose more than the last digit.
_EIGENVALUE_ERROR = 1e-13


@kernel("svd", scratch=128, cost=CUBIC)
def svd(xp: Namespace, x: Array, *, full_uv: bool, compute_uv: bool) -> tuple[Array, ...]:
    *batch, rows, columns = x.shape
    least = min(rows, columns)
    if not x.size:
        lengths = (rows, columns) if compute_uv else ()
        bases = [identity(xp, (*batch, n, n if full_uv else least), x.dtype) for n in lengths]
        return xp.zeros((*batch, least), x.dtype), *bases
    x, is_finite = screened(xp, x)
    if not compute_uv:
        return (voided(xp, matrices.singular_values(xp, x), is_finite),)
    u, s, vt = matrices.svd(xp, x, full=full_uv)
    v = transposed(xp, vt)
    signs = xp.sign(_largest_entries(xp, u))
    u *= signs
    v[..., :least] *= signs[..., :least]
    if v.shape[-1] > least:
        v[..., least:] *= xp.sign(_largest_entries(xp, v[..., least:]))
    return tuple([voided(xp, factor, is_finite) for factor in (s, u, v)])


def _largest_rows(xp: Namespace, vectors: Array) -> Array:
    sizes = abs(vectors)
    is_largest = sizes >= _TIE * sizes.max(axis=-2, keepdims=True)
    return is_largest.argmax(axis=-2)[..., None, :]


def _largest_entries(xp: Namespace, vectors: Array) -> Array:
    """Of each column, as a row."""
    return xp.take_along_axis(vectors, _largest_rows(xp, vectors), axis=-2)


@kernel("eig", scratch=copies(16), cost=CUBIC, on_host=True)
def eig(xp: Namespace, x: Array) -> tuple[Array, ...]:
    """CuPy's needs a recent cuSOLVER, and promises no order."""
    if not x.size:
        return np.zeros((*x.shape[:-1], 2), x.dtype), np.zeros((*x.shape, 2), x.dtype)
    x, is_finite = screened(xp, x)
    return tuple([voided(xp, np.stack([z.real, z.imag], -1), is_finite) for z in _eigenpairs(x)])


def _eigenpairs(x: Array) -> tuple[Array, Array]:
    values, vectors = GUFUNCS.eig(x, signature="d->DD")
    largest = _largest_entries(np, vectors)
    phases = np.where(values.imag == 0, 1, 1j * np.sign(values.imag))
    vectors *= phases[..., None, :] * largest.conj() / abs(largest)
    return values, vectors


@kernel("eig_bp", scratch=copies(24), cost=CUBIC, on_host=True)
def eig_bp(xp: Namespace, x: Array, grad_values: Array, grad_vectors: Array = None) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    values, vectors = _eigenpairs(x)
    adjoint = vectors.mT.conj()
    if grad_vectors is None:
        mixed = np.zeros_like(vectors)
    else:
        gaps = values[..., None, :] - values[..., None]
        mixed = adjoint @ _tangential(vectors, _complex(grad_vectors)) / gaps.conj()
    places = np.arange(x.shape[-1])
    mixed[..., places, places] = _complex(grad_values)
    return voided(xp, GUFUNCS.solve(adjoint, mixed @ adjoint).real.copy(), is_finite)


def _tangential(vectors: Array, gradient: Array) -> Array:
    """The gradient from before each column's length, and its largest entry's phase, were fixed."""
    along = (gradient.conj() * vectors).sum(axis=-2, keepdims=True)
    is_largest = np.arange(vectors.shape[-2])[:, None] == _largest_rows(np, vectors)
    turn = 1j * along.imag / _largest_entries(np, vectors).conj()
    return gradient - along.real * vectors + is_largest * turn


def _complex(parts: Array) -> Array:
    return parts[..., 0] + 1j * parts[..., 1]


@kernel("sqrtm", scratch=copies(10), cost=CUBIC, on_host=True)
def sqrtm(xp: Namespace, x: Array) -> Array:
    """CuPy has no Schur form. SciPy's root holds the GIL, and warns of a singular matrix."""
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    if (x == x.mT).all():
        values, vectors = GUFUNCS.eigh_lo(x, signature="d->dd")
        is_real = values[..., 0] >= -_rounding(x)
        root = vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ vectors.mT
    else:
        root, is_real = lapack.each(_root, x)
    return voided(xp, root, is_finite & is_real)


def _rounding(x: Array) -> Array:
    """How far below zero an eigenvalue of zero may come out."""
    error = max(4 * np.finfo(x.dtype).eps, _EIGENVALUE_ERROR)
    return x.shape[-1] * error * abs(x).max(axis=(-2, -1))


def _root(x: Array) -> tuple[Array, Array]:
    t, z = lapack.schur(x)
    square, rounding = t.copy(), _rounding(x)
    _take_root(t, rounding)
    # A singular matrix may have no root at all.
    error = abs(t @ t - square).max()
    return z @ t @ z.T, error <= _ROOT_ERROR * abs(x).max() + 2 * rounding


def _take_root(t: Array, rounding: float) -> None:
    """Overwrite a matrix in Schur's form with its root, by halves."""
    if len(t) == 1:
        t[0, 0] = np.sqrt(abs(t[0, 0])) if t[0, 0] >= -rounding else np.nan
    elif len(t) == 2 and t[1, 0]:
        imaginary = np.sqrt(abs(t[0, 1])) * np.sqrt(abs(t[1, 0]))
        real = cmath.sqrt(complex(t[0, 0], imaginary)).real
        t /= 2 * real
        t[0, 0] = t[1, 1] = real
    else:
        k = len(t) // 2
        k += bool(t[k, k - 1])  # A block stays whole.
        _take_root(t[:k, :k], rounding)
        _take_root(t[k:, k:], rounding)
        t[:k, k:], _ = lapack.sylvester(t[:k, :k], t[k:, k:], t[:k, k:])


@kernel("sqrtm_bp", scratch=copies(5), cost=CUBIC, on_host=True)
def sqrtm_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    result, is_unique = lapack.each(_root_gradient, x, gradient)
    return voided(xp, result, is_finite & is_unique)


def _root_gradient(root: Array, gradient: Array) -> tuple[Array, Array]:
    t, z = lapack.schur(root.T)
    solution, is_unique = lapack.sylvester(t, t, z.T @ gradient @ z)
    return z @ solution @ z.T, np.bool_(is_unique)
