import math
from functools import partial

import numpy as np

from opwire_kernels.portable import lapack, matrices
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.matrices import CUBIC, copies, cubic, screened, transposed, voided
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("cholesky", scratch=copies(7), cost=CUBIC, flops=cubic(1))
def cholesky(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x)
    half = 0.5 * x
    return voided(xp, matrices.cholesky(xp, half + transposed(xp, half)), is_finite)


@kernel("lu", scratch=copies(4), cost=CUBIC, flops=cubic(1), on_host=True)
def lu(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """CuPy's takes no batches, and warns of a singular matrix."""
    if not x.size:
        return x.copy(), np.zeros(x.shape[:-1], np.int64)
    x, is_finite = screened(xp, x)
    packed, order = lapack.each(partial(lapack.lu, xp), x)
    return voided(xp, packed, is_finite), order


def _qr_scratch(x: Array, *, full_matrices: bool) -> int:
    square_q = math.prod((*x.shape[:-1], x.shape[-2])) if full_matrices else 0
    return int(64 * x.size + 32 * square_q)


def _qr_flops(x: Array, *, full_matrices: bool) -> int:
    return matrices.factoring_flops(x.shape, 4, full_matrices and x.shape[-2] > x.shape[-1])


@kernel("qr", scratch=_qr_scratch, cost=CUBIC, flops=_qr_flops)
def qr(xp: Namespace, x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    *batch, rows, columns = x.shape
    least = min(rows, columns)
    if not x.size:
        inner = rows if full_matrices else least
        q = identity(xp, (*batch, rows, inner), x.dtype)
        return q, xp.zeros((*batch, inner, columns), x.dtype)
    x, is_finite = screened(xp, x)
    q, r = matrices.qr(xp, x, full=full_matrices)
    signs = xp.where(xp.diagonal(r, 0, -2, -1) < 0, -1, 1).astype(r.dtype)
    q[..., :least] *= signs[..., None, :]
    r[..., :least, :] *= signs[..., None]
    return voided(xp, q + 0.0, is_finite), voided(xp, r + 0.0, is_finite)  # With no -0.
