"""Linear systems and least squares, for matrices of any scale."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opwire_kernels.extended import Extended, shifted
from opwire_kernels.portable import equilibration, grading, matrices
from opwire_kernels.portable.equilibration import (
    Equilibrated,
    equilibrated,
    has_moderate_pivots,
    is_moderate,
    normalized,
)
from opwire_kernels.portable.matrices import CUBIC, finite_or_identity, nan_unless, transposed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# A right-hand side is scaled down only to 2 to this power, so its small entries don't underflow.
_HIGHEST = 512


def _solve_flops(weight: int) -> Callable[..., int]:
    """The flops of factoring a, once for each system, and of applying the factors to b."""

    def flops(a: Array, b: Array, **_: object) -> int:
        if not (a.size and b.size):
            return 0
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:])
        columns = math.prod(shape[:-2]) * b.shape[-1]
        applying = 3 * columns * max(shape[-2:]) * (min(shape[-2:]) + 100)
        return int(matrices.factoring_flops(shape, weight) + applying) * matrices.parts(a) ** 2

    return flops


@kernel("solve", scratch=104, cost=CUBIC, flops=_solve_flops(1))
def solve(xp: Namespace, a: Array, b: Array, *, adjoint: bool) -> Array:
    if not (a.size and b.size):
        return _zero_solution(xp, a, b)
    scaled = equilibrated(xp, matrices.conjugated(transposed(xp, a)) if adjoint else a)
    return _solved(xp, partial(equilibration.solve, xp), scaled, b)


@kernel("triangular_solve", scratch=112, cost=CUBIC, flops=_solve_flops(0), splits=True)
def triangular_solve(xp: Namespace, a: Array, b: Array, *, lower: bool, adjoint: bool) -> Array:
    if not (a.size and b.size):
        return _zero_solution(xp, a, b)
    if adjoint:
        a, lower = transposed(xp, a), not lower
    if has_moderate_pivots(a):
        scaled = Equilibrated(a, np.True_)
    else:
        mask = xp.tri(a.shape[-1], dtype=bool)
        scaled = equilibrated(xp, xp.where(mask if lower else mask.T, a, xp.zeros((), a.dtype)))
        scaled = scaled._replace(is_finite=(a.diagonal(0, -2, -1) != 0).all(-1) & scaled.is_finite)
    return _solved(
        xp, lambda a, b: matrices.solve_triangular(xp, a.matrix, b, lower=lower), scaled, b
    )


def _solved(xp: Namespace, solver: Callable[..., Array], a: Equilibrated, b: Array) -> Array:
    if a.rows is None and is_moderate(b):
        return _with_nan_columns(xp, solver(a, b), a.is_finite)
    rows, columns = (0, 0) if a.rows is None else (a.rows, transposed(xp, a.columns))
    b, exponent = normalized(xp, b, -2, -rows, _HIGHEST)
    x = solver(a._replace(matrix=matrices.widened(a.matrix)), b)
    return shifted(xp, _with_nan_columns(xp, x, a.is_finite), exponent - columns)


@kernel("lstsq", scratch=144, cost=CUBIC, flops=_solve_flops(20))
def lstsq(xp: Namespace, a: Array, b: Array, *, ridge: float) -> Array:
    if not (a.size and b.size):
        return _zero_solution(xp, a, b)
    # The input's own rounding, and then the factorization's.
    noise = np.finfo(a.dtype).eps * min(a.shape[-2:]) ** 0.5
    noise += np.finfo(float).eps * max(a.shape[-2:])
    a, b = a.astype(xp.float64, copy=False), b.astype(xp.float64, copy=False)
    if is_moderate(a) and is_moderate(b) and ridge < 2.0**_HIGHEST:
        u, s, vt = grading.svd(xp, a)
        if (s[..., 0] > 2.0**-_HIGHEST).all():
            weights = xp.where(s <= noise * s[..., :1], 0, 1 / (s + ridge / s))
            return _with_nan_columns(xp, _apply_inverse(xp, u, weights, vt, b), np.True_)

    a, is_finite = finite_or_identity(xp, a)
    (a, a_exponent), (b, b_exponent) = normalized(xp, a, (-2, -1)), normalized(xp, b, -2)
    u, s, vt = grading.svd(xp, a)
    is_zero = s <= noise * s[..., :1]
    values = Extended(xp, s, a_exponent[..., 0])
    inverses = 1 / (values + ridge / values)
    weights, weight_exponent = normalized(
        xp, xp.where(is_zero, 0, inverses.mantissa), -1, xp.where(is_zero, 0, inverses.exponent)
    )
    x = _with_nan_columns(xp, _apply_inverse(xp, u, weights, vt, b), is_finite)
    return shifted(xp, x, weight_exponent[..., None] + b_exponent)


def _apply_inverse(xp: Namespace, u: Array, weights: Array, vt: Array, b: Array) -> Array:
    return transposed(xp, vt) @ (weights[..., None] * (transposed(xp, u) @ b))


def _zero_solution(xp: Namespace, a: Array, b: Array) -> Array:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return xp.zeros((*batch, a.shape[-1], b.shape[-1]), a.dtype)


def _with_nan_columns(xp: Namespace, x: Array, is_valid: Array) -> Array:
    """Makes a column all NaN if any of it is not finite, since libraries spread NaN differently."""
    is_finite = xp.isfinite(x)
    if not is_finite.all():
        x = nan_unless(xp, x, is_finite.all(axis=-2, keepdims=True))
    return x if is_valid.all() else nan_unless(xp, x, is_valid[..., None, None])
