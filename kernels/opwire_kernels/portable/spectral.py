import numpy as np

from opwire_kernels.portable import matrices
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.matrices import (
    CUBIC,
    converging,
    copies,
    cubic,
    screened,
    transposed,
    voided,
)
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# Entries this near to the largest count as a tie, which rounding must not be left to break.
_TIE = 0.999


def _svd_flops(x: Array, *, full_uv: bool, compute_uv: bool) -> int:
    return matrices.factoring_flops(x.shape, 16 if compute_uv else 6, full_uv and compute_uv)


@kernel("svd", scratch=128, cost=CUBIC, flops=_svd_flops)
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


@kernel("eig", scratch=copies(16), cost=CUBIC, flops=cubic(40), on_host=True)
def eig(xp: Namespace, x: Array) -> tuple[Array, ...]:
    """CuPy's needs a recent cuSOLVER, and promises no order."""
    if not x.size:
        return np.zeros((*x.shape[:-1], 2), x.dtype), np.zeros((*x.shape, 2), x.dtype)
    x, is_finite = screened(xp, x)
    return tuple([voided(xp, np.stack([z.real, z.imag], -1), is_finite) for z in _eigenpairs(x)])


def _eigenpairs(x: Array) -> tuple[Array, Array]:
    with converging():
        values, vectors = (z.astype(complex, copy=False) for z in np.linalg.eig(x.astype(float)))
    largest = _largest_entries(np, vectors)
    phases = np.where(values.imag == 0, 1, 1j * np.sign(values.imag))
    vectors *= phases[..., None, :] * largest.conj() / abs(largest)
    return values, vectors


@kernel("eig_bp", scratch=copies(24), cost=CUBIC, flops=cubic(60), on_host=True)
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
    return voided(xp, matrices.solve(xp, adjoint, mixed @ adjoint).real.copy(), is_finite)


def _tangential(vectors: Array, gradient: Array) -> Array:
    """The gradient from before each column's length, and its largest entry's phase, were fixed."""
    along = (gradient.conj() * vectors).sum(axis=-2, keepdims=True)
    is_largest = np.arange(vectors.shape[-2])[:, None] == _largest_rows(np, vectors)
    turn = 1j * along.imag / _largest_entries(np, vectors).conj()
    return gradient - along.real * vectors + is_largest * turn


def _complex(parts: Array) -> Array:
    return parts[..., 0] + 1j * parts[..., 1]
