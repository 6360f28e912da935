import math
from collections.abc import Callable

import numpy as np

from opwire_kernels.portable import matrices
from opwire_kernels.portable.diagonal import identity, matrix_band_part
from opwire_kernels.portable.matrices import CUBIC, copies, cubic, screened, transposed, voided
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# Past this condition number, a determinant times an inverse has lost too many digits.
_WELL_CONDITIONED = 1e4


def _solving(weight: int) -> Callable[..., int]:
    """The flops of factoring a, once for each system, and of applying the factors to b."""

    def flops(a: Array, b: Array, **_: object) -> int:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:])
        columns = math.prod(shape[:-2]) * b.shape[-1]
        applying = 3 * columns * max(shape[-2:]) * (min(shape[-2:]) + 100)
        return int(matrices.factoring_flops(shape, weight) + applying)

    return flops


@kernel("solve", scratch=56, cost=CUBIC, flops=_solving(1))
def solve(xp: Namespace, a: Array, b: Array, *, adjoint: bool) -> Array:
    if not (a.size and b.size):
        return _no_solutions(xp, a, b)
    a, is_finite = screened(xp, a)
    return _checked(xp, matrices.solve(xp, transposed(xp, a) if adjoint else a, b), is_finite)


@kernel("triangular_solve", scratch=64, cost=CUBIC, flops=_solving(0), splits=True)
def triangular_solve(xp: Namespace, a: Array, b: Array, *, lower: bool, adjoint: bool) -> Array:
    if not (a.size and b.size):
        return _no_solutions(xp, a, b)
    if adjoint:
        a, lower = transposed(xp, a), not lower
    is_valid = (xp.diagonal(a, 0, -2, -1) != 0).all(axis=-1)
    if not xp.isfinite(a).all():
        below, above = (-1, 0) if lower else (0, -1)
        a, is_finite = screened(xp, matrix_band_part(xp, a, min_lower=below, max_upper=above))
        is_valid = is_valid & is_finite
    return _checked(xp, matrices.solve_triangular(xp, a, b, lower=lower), is_valid)


@kernel("lstsq", scratch=128, cost=CUBIC, flops=_solving(20))
def lstsq(xp: Namespace, a: Array, b: Array, *, ridge: float) -> Array:
    if not (a.size and b.size):
        return _no_solutions(xp, a, b)
    a, is_finite = screened(xp, a)
    u, s, vt = matrices.svd(xp, a.astype(xp.float64, copy=False))
    # The input's own rounding, and then the factorization's.
    noise = np.finfo(a.dtype).eps * s.shape[-1] ** 0.5 + np.finfo(float).eps * max(a.shape[-2:])
    weights = xp.where(s <= noise * s[..., :1], 0, 1 / (s + ridge / s))
    projected = transposed(xp, u) @ b.astype(xp.float64, copy=False)
    x = transposed(xp, vt) @ (weights[..., None] * projected)
    return _checked(xp, x.astype(a.dtype, copy=False), is_finite & xp.isfinite(s[..., 0]))


def _no_solutions(xp: Namespace, a: Array, b: Array) -> Array:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return xp.zeros((*batch, a.shape[-1], b.shape[-1]), a.dtype)


def _checked(xp: Namespace, x: Array, is_valid: Array) -> Array:
    """How far a NaN or a zero pivot spreads depends on the library, so make it the whole column."""
    is_valid = xp.isfinite(x).all(axis=-2) & is_valid[..., None]
    return voided(xp, x, is_valid[..., None, :])


@kernel("matrix_inverse", scratch=copies(7), cost=CUBIC, flops=cubic(3))
def matrix_inverse(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return x.copy()
    return solve(xp, x, identity(xp, x.shape[-2:], x.dtype), adjoint=False)


@kernel("matrix_determinant", scratch=copies(6), cost=CUBIC, flops=cubic(1))
def matrix_determinant(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return xp.ones(x.shape[:-2], x.dtype)
    x, is_finite = screened(xp, x)
    sign, logarithm = matrices.slogdet(xp, x)
    return voided(xp, sign * xp.exp(logarithm), is_finite)


@kernel("log_matrix_determinant", scratch=copies(6), cost=CUBIC, flops=cubic(1))
def log_matrix_determinant(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return xp.zeros(x.shape[:-2], x.dtype)
    x, is_finite = screened(xp, x)
    return voided(xp, matrices.slogdet(xp, x)[1], is_finite)


@kernel("cofactors", scratch=copies(16), cost=CUBIC, flops=cubic(30))
def cofactors(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return x.copy()
    x, is_finite = screened(xp, x.astype(xp.float64, copy=False))
    inverse, determinant = matrix_inverse(xp, x), matrix_determinant(xp, x)
    result = determinant[..., None, None] * transposed(xp, inverse)
    condition = abs(x).max(axis=(-2, -1)) * abs(inverse).max(axis=(-2, -1))
    is_in_range = xp.isfinite(determinant) & (abs(determinant) >= np.finfo(float).tiny)
    is_sound = (condition < _WELL_CONDITIONED) & is_in_range
    if not is_sound.all():
        result = xp.where(is_sound[..., None, None], result, _cofactors_by_svd(xp, x))
    return voided(xp, result, is_finite)


def _cofactors_by_svd(xp: Namespace, x: Array) -> Array:
    """Each singular value gives way to the product of the others, with nothing divided."""
    u, s, vt = matrices.svd(xp, x)
    logarithms, others = xp.log(s), xp.zeros_like(s)
    others[..., 1:] = xp.cumsum(logarithms[..., :-1], axis=-1)
    others[..., :-1] += xp.cumsum(logarithms[..., :0:-1], axis=-1)[..., ::-1]
    sign = matrices.slogdet(xp, u @ vt)[0]
    return (u * (sign[..., None] * xp.exp(others))[..., None, :]) @ vt
