"""The Cholesky, LU and QR factorizations, for matrices of any scale."""

import math

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.extended import Extended, shifted
from opwire_kernels.portable import grading, lapack, matrices
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.equilibration import (
    exponents,
    has_moderate_pivots,
    is_moderate,
    normalized,
    row_column_range,
    smallest,
)
from opwire_kernels.portable.matrices import factoring, finite_or_identity, nan_unless, transposed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@factoring("cholesky", copies=7, weight=1)
def cholesky(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = finite_or_identity(xp, x)
    diagonal = x.diagonal(0, -2, -1).real
    if smallest(diagonal) > np.finfo(x.dtype).tiny * 2.0**32:
        return nan_unless(xp, _cholesky(xp, x), is_finite)
    rows = (exponents(xp, diagonal) // 2)[..., None]  # Unscaled, squares would be subnormal.
    x, is_bounded = finite_or_identity(xp, shifted(xp, x, -rows - transposed(xp, rows)))
    return nan_unless(xp, shifted(xp, _cholesky(xp, x), rows), is_finite & is_bounded)


def _cholesky(xp: Namespace, x: Array) -> Array:
    return matrices.cholesky(xp, matrices.hermitian_part(xp, x))


@factoring("lu", copies=16, weight=1, on_host=True)
def lu(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """On the host, since CuPy's LU takes no batches, and warns of a singular matrix."""
    if not x.size:
        return x.copy(), np.zeros(x.shape[:-1], np.int64)
    x, is_finite = finite_or_identity(xp, x)
    packed, order = lapack.lu(xp, x)
    if not has_moderate_pivots(packed):
        if x.dtype == np.float32:
            packed, order = lapack.lu(xp, x.astype(float))
        elif (is_extreme := _is_extreme(x, packed)).any():
            packed[is_extreme], order[is_extreme] = lapack.map_batch(_extended_lu, x[is_extreme])
    return nan_unless(xp, packed, is_finite), order


def _is_extreme(x: Array, packed: Array) -> Array:
    """Whether a sum overflowed, or a multiplier or a product may have underflowed and mattered."""
    low, top = row_column_range(np, x)
    return ~np.isfinite(packed).all(axis=(-2, -1)) | (low < np.maximum(top, 1) * 2.0**-960)


def _extended_lu(a: Array) -> tuple[Array, Array]:
    packed, order = Extended(np, a), np.arange(len(a))
    for k in range(len(a) - 1):
        checkpoint()
        column, rest = packed[k:, k], slice(k + 1, None)
        best = k + abs(column.rounded(column.exponent.max())).argmax()
        packed[[k, best]], order[[k, best]] = packed[[best, k]], order[[best, k]]
        if packed.mantissa[k, k]:
            packed[rest, k] = packed[rest, k] / packed[k, k]
            packed[rest, rest] = packed[rest, rest] - packed[rest, k, None] * packed[k, rest]
    return packed.rounded(), order


def _qr_scratch(x: Array, *, full_matrices: bool) -> int:
    square_q = math.prod((*x.shape[:-1], x.shape[-2])) if full_matrices else 0
    return int(96 * x.size + 48 * square_q) * matrices.parts(x)


def _qr_flops(x: Array, *, full_matrices: bool) -> int:
    is_full = full_matrices and x.shape[-2] > x.shape[-1]
    return matrices.factoring_flops(x.shape, 4, is_full) * matrices.parts(x) ** 2


@kernel("qr", scratch=_qr_scratch, cost=matrices.CUBIC, flops=_qr_flops)
def qr(xp: Namespace, x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    *batch, rows, columns = x.shape
    least = min(rows, columns)
    if not x.size:
        inner = rows if full_matrices else least
        q = identity(xp, (*batch, rows, inner), x.dtype)
        return q, xp.zeros((*batch, inner, columns), x.dtype)
    x, is_finite = finite_or_identity(xp, x)
    if is_moderate(x):
        q, r = grading.qr(xp, x, full=full_matrices)
    else:  # The scale of a column does not change Q.
        x, exponent = normalized(xp, x, -2, highest=512)
        q, r = grading.qr(xp, x, full=full_matrices)
        r = shifted(xp, r, exponent)
    signs = xp.where(xp.diagonal(r, 0, -2, -1).real < 0, -1, 1).astype(r.dtype)
    q[..., :least] *= signs[..., None, :]
    r[..., :least, :] *= signs[..., None]
    return nan_unless(xp, q + 0.0, is_finite), nan_unless(xp, r + 0.0, is_finite)  # + 0 clears -0.
