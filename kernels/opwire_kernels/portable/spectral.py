"""Singular values and eigenvalues, with vectors of a fixed sign, and their gradients."""

from functools import cache

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable import grading, matrices, ties
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.matrices import factoring, finite_or_identity, nan_unless, transposed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# An entry within this ratio of the largest ties with it, so that rounding cannot change the sign.
_TIE = 0.999


def _svd_flops(x: Array, *, full_uv: bool, compute_uv: bool) -> int:
    flops = matrices.factoring_flops(x.shape, 16 if compute_uv else 6, full_uv and compute_uv)
    return flops * matrices.parts(x) ** 2


@kernel("svd", scratch=160, cost=matrices.CUBIC, flops=_svd_flops)
def svd(xp: Namespace, x: Array, *, full_uv: bool, compute_uv: bool) -> tuple[Array, ...]:
    *batch, rows, columns = x.shape
    least = min(rows, columns)
    if not x.size:
        lengths = (rows, columns) if compute_uv else ()
        bases = [identity(xp, (*batch, n, n if full_uv else least), x.dtype) for n in lengths]
        return xp.zeros((*batch, least), x.real.dtype), *bases
    x, is_finite = finite_or_identity(xp, x)
    if not compute_uv:
        return (nan_unless(xp, grading.singular_values(xp, x), is_finite),)
    u, s, vt = grading.svd(xp, x, full=full_uv)
    v = matrices.conjugated(transposed(xp, vt))
    signs = _to_positive(xp, u)
    u *= signs
    v[..., :least] *= signs[..., :least]
    if v.shape[-1] > least:
        v[..., least:] *= _to_positive(xp, v[..., least:])
    return tuple([nan_unless(xp, factor, is_finite) for factor in (s, u, v)])


def _gradient_flops(s: Array, u: Array, v: Array, *_: Array, eps: float) -> int:
    return int(12 * u.size * v.shape[-2])


@kernel("svd_gradient", scratch=96, cost=matrices.CUBIC, flops=_gradient_flops, splits=True)
def svd_gradient(
    xp: Namespace, s: Array, u: Array, v: Array, ds: Array, *incoming: Array, eps: float
) -> tuple[Array, Array, Array]:
    """`incoming` is the gradients of u and v, and perhaps their rates (see primitives/ties.py)."""
    n, (du, dv, *rates) = s.shape[-1], incoming
    is_limit = [xp.zeros((*s.shape, n), bool) for _ in range(2)]
    if not s.size:
        return xp.zeros((*u.shape[:-1], v.shape[-2]), s.dtype), *is_limit

    @cache
    def slopes() -> list[tuple[Array, Array]]:
        return _fractions(xp, xp.arange(1, n + 1, dtype=s.dtype), u, v, *rates)

    def quotient(k: int, x: Array, y: Array, is_tie: Array) -> tuple[Array, Array]:
        def limit_and_error() -> tuple[Array, Array]:
            return xp.divide(*slopes()[k]) if rates else 0, _error(du, eps) + _error(dv, eps)

        return ties.limit_quotient(xp, x, y, is_tie, limit_and_error)

    fractions, width = _fractions(xp, s, u, v, du, dv), ties.tie_width(abs(s), eps)[..., None, :]
    is_pair, middle = xp.arange(n) != xp.arange(n)[:, None], 0
    for k, (x, y) in enumerate(fractions[:2]):
        rotations, is_limit[k] = quotient(k, x, y, (abs(y) <= width) & is_pair)
        middle = middle + 0.25 * rotations
    left = xp.matmul(u, xp.where(is_pair, middle, ds[..., None, :]))
    if len(fractions) == 2:
        return xp.matmul(left, transposed(xp, v)), *is_limit
    x, y = fractions[2]
    outside, is_zero = quotient(2, x, y, y <= width)
    is_limit[1] |= is_zero.all(axis=-2, keepdims=True) & ~is_pair
    if u.shape[-2] > n:
        return xp.matmul(left + outside, transposed(xp, v)), *is_limit
    return xp.matmul(left, transposed(xp, v)) + xp.matmul(u, transposed(xp, outside)), *is_limit


def _fractions(
    xp: Namespace, s: Array, u: Array, v: Array, du: Array, dv: Array
) -> list[tuple[Array, Array]]:
    """Numerators and divisors for rotating u and v together, apart, and out of their span."""
    in_u, in_v = xp.matmul(transposed(xp, u), du), xp.matmul(transposed(xp, v), dv)
    row, column = 0.5 * s[..., None, :], 0.5 * s[..., None]  # Halved, or a sum could overflow.
    pairs = (in_u + in_v, row - column), (in_u - in_v, row + column)
    return [(x - transposed(xp, x), y) for x, y in pairs] + [
        (g - xp.matmul(basis, inner), s[..., None, :])
        for g, basis, inner in ((du, u, in_u), (dv, v, in_v))
        if basis.shape[-2] > basis.shape[-1]
    ]


def _largest_rows(xp: Namespace, vectors: Array) -> Array:
    sizes = abs(vectors)
    is_largest = sizes >= _TIE * sizes.max(axis=-2, keepdims=True)
    return is_largest.argmax(axis=-2)[..., None, :]


def _largest_entries(xp: Namespace, vectors: Array) -> Array:
    """The largest entry of each column, as a row."""
    return xp.take_along_axis(vectors, _largest_rows(xp, vectors), axis=-2)


def _to_positive(xp: Namespace, vectors: Array) -> Array:
    """For each column, the factor of size 1 that makes its largest entry positive."""
    largest = _largest_entries(xp, vectors)
    return matrices.conjugated(largest) / abs(largest)


@factoring("eigh", copies=8, weight=10)
def eigh(xp: Namespace, x: Array, *, compute_v: bool) -> tuple[Array, ...]:
    if not x.size:
        return (xp.zeros(x.shape[:-1], x.real.dtype), x.copy())[: 1 + compute_v]
    x, is_finite = finite_or_identity(xp, x)
    values, *vectors = matrices.eigh(xp, matrices.hermitian_part(xp, x), vectors=compute_v)
    for columns in vectors:
        columns *= _to_positive(xp, columns)
    return tuple([nan_unless(xp, part, is_finite) for part in (values, *vectors)])


@factoring("eig", copies=24, weight=40, on_host=True)
def eig(xp: Namespace, x: Array) -> tuple[Array, ...]:
    """On the host, since CuPy's eig needs a recent cuSOLVER, and promises no order."""
    if not x.size:
        return np.zeros((*x.shape[:-1], 2), x.real.dtype), np.zeros((*x.shape, 2), x.real.dtype)
    x, is_finite = finite_or_identity(xp, x)
    parts = [np.stack([z.real, z.imag], -1) for z in _eigenpairs(x)]
    return tuple([nan_unless(xp, part, is_finite) for part in parts])


def _eigenpairs(x: Array) -> tuple[Array, Array]:
    values, vectors = grading.eig(matrices.widened(x))
    phases = np.where(values.imag == 0, 1, 1j * np.sign(values.imag))
    vectors *= phases[..., None, :] * _to_positive(np, vectors)
    return values, vectors


@factoring("eig_bp", copies=30, weight=60, on_host=True)
def eig_bp(
    xp: Namespace,
    x: Array,
    grad_values: Array,
    grad_vectors: Array = None,
    rates: Array = None,
    *,
    nonlinear: bool,
) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = finite_or_identity(xp, x)
    values, vectors = _eigenpairs(x)
    adjoint = vectors.mT.conj()
    if grad_vectors is None:
        mixed = np.zeros_like(vectors)
    else:
        mixed = _rotations(values, vectors, _complex(grad_vectors), rates, np.finfo(x.dtype).eps)
    places = np.arange(x.shape[-1])
    mixed[..., places, places] = _complex(grad_values)
    result = matrices.solve(xp, adjoint, mixed @ adjoint).real.copy()
    if (is_defective := ties.defective_eigenvalues(values, vectors)) is not None:
        for at in map(tuple, np.argwhere(is_defective.any(axis=-1))):
            checkpoint()
            parts = x[at], values[at], vectors[at], _complex(grad_values[at]), is_defective[at]
            uses_vectors = grad_vectors is not None and grad_vectors[at].any()
            result[at] = np.nan if uses_vectors else ties.gradient_at_defect(*parts, nonlinear)
    return nan_unless(xp, result, is_finite)


def _rotations(values: Array, vectors: Array, gradient: Array, rates: Array, eps: float) -> Array:
    """For each pair of eigenvalues, the vectors' gradient over the gap. The diagonal is unused."""
    adjoint, n = vectors.mT.conj(), values.shape[-1]
    halves = values.conj() / 2  # Halved, or a gap could overflow.
    gaps, steps = halves[..., None, :] - halves[..., None], np.arange(n) - np.arange(n)[:, None]

    def limit_and_error() -> tuple[Array, Array]:
        limit = 0 if rates is None else adjoint @ _tangential(vectors, _complex(rates)) / steps
        return limit, _error(gradient, eps)

    is_tie = (abs(gaps) <= ties.tie_width(abs(halves), eps)[..., None]) & (steps != 0)
    numerators = adjoint @ _tangential(vectors, gradient) / 2
    return ties.limit_quotient(np, numerators, gaps, is_tie, limit_and_error)[0]


def _error(gradient: Array, eps: float) -> Array:
    """The rounding error in the inner products of the gradient's columns with unit vectors."""
    return 8 * gradient.shape[-2] ** 0.5 * eps * abs(gradient).max(axis=(-2, -1), keepdims=True)


def _tangential(vectors: Array, gradient: Array) -> Array:
    """The gradient carried back through fixing each column's length and largest entry's phase."""
    along = (gradient.conj() * vectors).sum(axis=-2, keepdims=True)
    is_largest = np.arange(vectors.shape[-2])[:, None] == _largest_rows(np, vectors)
    turn = 1j * along.imag / _largest_entries(np, vectors).conj()
    return gradient - along.real * vectors + is_largest * turn


def _complex(parts: Array) -> Array:
    return parts[..., 0] + 1j * parts[..., 1]
