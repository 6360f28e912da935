"""Determinants, and their first two derivatives, which hold for a singular matrix too."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.extended import Number, evaluate, shifted
from opwire_kernels.portable import equilibration, matrices
from opwire_kernels.portable.diagonal import identity
from opwire_kernels.portable.equilibration import (
    Equilibrated,
    equilibrated,
    is_moderate,
    normalized,
)
from opwire_kernels.portable.matrices import factoring, finite_or_identity, nan_unless, transposed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

# Past this condition number, a determinant times an inverse has lost too many digits.
_WELL_CONDITIONED = 1e4
# Up to this many rows, a minor is one entry or the difference of two products.
_CLOSED_FORM_UP_TO = 3
# Elimination keeps zeros and small entries exact, but past this size an SVD is much faster.
_ELIMINATION_UP_TO = 32
# Up to this size, badly scaled cofactors are differentiated in one entry at a time.
_BY_ENTRIES_UP_TO = 8
# e to this power is still far from overflowing.
_LARGEST_LOGARITHM = 400
# Pivots with a larger mean logarithm are scaled. Rounding a logarithm of k costs about k ulps.
_SHORT_LOGARITHM = 8
_LN_2 = math.log(2)


@factoring("matrix_determinant", copies=13, weight=1)
def matrix_determinant(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return xp.ones(x.shape[:-2], x.dtype)
    if x.shape[-1] <= 2 and x.dtype.kind != "c":
        x, is_finite = finite_or_identity(xp, x.astype(xp.float64))
        return nan_unless(xp, _small_determinant(xp, x), is_finite)
    scaled = equilibrated(xp, x)
    sign, logarithm = matrices.slogdet(xp, scaled.matrix)
    exponent = None if scaled.rows is None else _total_exponent(scaled)[..., 0, 0]
    is_long = x.dtype.char in "dD" and (abs(logarithm) > _SHORT_LOGARITHM * x.shape[-1]).any()
    if is_long and (shift := _pivot_exponent(xp, logarithm / x.shape[-1])).any():
        sign, logarithm = matrices.slogdet(xp, shifted(xp, scaled.matrix, -shift[..., None, None]))
        exponent = shift * x.shape[-1] + (0 if exponent is None else exponent)
    if exponent is None:
        return nan_unless(xp, sign * xp.exp(logarithm), scaled.is_finite)
    return nan_unless(xp, _times_exp(xp, sign, logarithm, exponent), scaled.is_finite)


def _small_determinant(xp: Namespace, x: Array) -> Array:
    if x.shape[-1] == 1:
        return x[..., 0, 0]
    entries = [x[..., i, j] for i in (0, 1) for j in (0, 1)]
    return evaluate(xp, lambda a, b, c, d: a * d - b * c, *entries)


def _pivot_exponent(xp: Namespace, logarithm: Array) -> Array:
    """The power of two that takes a typical pivot to about 1, or 0 if it is near enough."""
    is_far = xp.isfinite(logarithm) & (abs(logarithm) > _SHORT_LOGARITHM)
    bounded = xp.maximum(xp.minimum(logarithm, _LARGEST_LOGARITHM), -_LARGEST_LOGARITHM)
    return xp.asarray(xp.rint(xp.where(is_far, bounded, 0) / _LN_2)).astype(xp.int64)


@factoring("slogdet", copies=13, weight=1)
def slogdet(xp: Namespace, x: Array) -> tuple[Array, Array]:
    if not x.size:
        return xp.ones(x.shape[:-2], x.dtype), xp.zeros(x.shape[:-2], x.real.dtype)
    scaled = equilibrated(xp, x)
    sign, logarithm = matrices.slogdet(xp, scaled.matrix)
    if scaled.rows is not None:
        logarithm = logarithm + _LN_2 * _total_exponent(scaled)[..., 0, 0]
    return nan_unless(xp, sign + 0.0, scaled.is_finite), nan_unless(xp, logarithm, scaled.is_finite)


@factoring("cofactors", copies=22, weight=30)
def cofactors(xp: Namespace, x: Array) -> Array:
    if not x.size:
        return x.copy()
    x = x.astype(xp.float64, copy=False)
    if x.shape[-1] <= _CLOSED_FORM_UP_TO:
        x, is_finite = finite_or_identity(xp, x)
        return nan_unless(xp, _small_cofactors(xp, x), is_finite)
    scaled = equilibrated(xp, x)
    left, pivots, right, sign, logarithm = _diagonalized(xp, scaled, omitted=1)
    if right is not None:
        left = right * _ratios(xp, pivots, -1)[..., None, :] @ left
    values = _times_exp(xp, sign * transposed(xp, left), logarithm, _minor_exponents(scaled))
    return nan_unless(xp, values, scaled.is_finite)


def _slopes_flops(x: Array, gradient: Array) -> int:
    n = x.shape[-1]
    by_entries = _CLOSED_FORM_UP_TO < n <= _BY_ENTRIES_UP_TO
    return matrices.factoring_flops(x.shape, 50 + 4 * n * n * by_entries)


@kernel("cofactors_bp", scratch=320, cost=matrices.CUBIC, flops=_slopes_flops)
def cofactors_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    """The Hessian is symmetric, so this is also the cofactors' derivative along `gradient`."""
    if not x.size:
        return x.copy()
    x, gradient = (v.astype(xp.float64, copy=False) for v in (x, gradient))
    if x.shape[-1] <= _CLOSED_FORM_UP_TO:
        x, is_finite = finite_or_identity(xp, x)
        return nan_unless(xp, _small_slopes(xp, x, gradient), is_finite)
    scaled = equilibrated(xp, x)
    form, direction, exponent = _diagonalized(xp, scaled, omitted=2), gradient, None
    if scaled.rows is not None:
        direction, excess = normalized(xp, gradient, (-2, -1), -scaled.rows - scaled.columns)
        exponent = _minor_exponents(scaled) + excess
    elif not is_moderate(gradient):
        direction, exponent = normalized(xp, gradient, (-2, -1))
    slopes = _times_exp(xp, _slopes(xp, form, direction), form.logarithm, exponent)
    if scaled.rows is not None and x.shape[-1] <= _BY_ENTRIES_UP_TO:
        which = (scaled.rows + scaled.columns != 0).any(axis=(-2, -1))
        if which.any():
            better = _slopes_by_entries(xp, x[which], gradient[which])
            slopes[which] = xp.where(xp.isnan(better), slopes[which], better)
    return nan_unless(xp, slopes, scaled.is_finite)


def _slopes_by_entries(xp: Namespace, x: Array, direction: Array) -> Array:
    """Takes one entry of the direction at a time, since after scaling the largest hide the rest."""
    total, units = xp.zeros_like(x), xp.eye(x.shape[-1])
    for i, j in np.ndindex(x.shape[-2:]):
        checkpoint()
        is_row = units[:, i, None] == 1
        slopes = xp.where(is_row | (units[j] == 1), 0, cofactors(xp, xp.where(is_row, units[j], x)))
        total += direction[..., i, j, None, None] * slopes
    return total


def _total_exponent(scaled: Equilibrated) -> Array:
    """The exponent that scaling took out of the determinant."""
    return scaled.rows.sum(axis=-2, keepdims=True) + scaled.columns.sum(axis=-1, keepdims=True)


def _minor_exponents(scaled: Equilibrated) -> Array:
    return None if scaled.rows is None else _total_exponent(scaled) - scaled.rows - scaled.columns


def _times_exp(xp: Namespace, values: Array, logarithm: Array, exponent: Array) -> Array:
    """values e^logarithm 2^exponent, of which only the whole has to be in range."""
    if exponent is None and (abs(logarithm) < _LARGEST_LOGARITHM).all():
        return values * xp.exp(logarithm)
    whole = xp.rint(xp.where(xp.isfinite(logarithm), logarithm, 0) / _LN_2)
    exponent = whole if exponent is None else whole + exponent
    return shifted(xp, values * xp.exp(logarithm - whole * _LN_2), exponent)


def _small_cofactors(xp: Namespace, x: Array) -> Array:
    if x.shape[-1] == 1:
        return xp.ones_like(x)
    if x.shape[-1] == 2:
        return x[..., ::-1, ::-1] * xp.asarray([[1.0, -1.0], [-1.0, 1.0]]) + 0.0  # Clears -0.
    return evaluate(xp, lambda a, b, c, d: a * d - b * c, *_corners(xp, x))


def _small_slopes(xp: Namespace, x: Array, g: Array) -> Array:
    def product_rule(*corners: Number) -> Number:
        a, b, c, d, da, db, dc, dd = corners
        return (da * d + a * dd) - (db * c + b * dc)

    if x.shape[-1] == 3:
        return evaluate(xp, product_rule, *_corners(xp, x), *_corners(xp, g))
    return _small_cofactors(xp, g) if x.shape[-1] == 2 else xp.zeros_like(g)


def _corners(xp: Namespace, x: Array) -> list[Array]:
    """The four entries of each minor of a 3 by 3 matrix, in a cyclic order that gives its sign."""
    wrapped = xp.concatenate([x[..., 1:, :], x[..., :2, :]], axis=-2)
    wrapped = xp.concatenate([wrapped[..., 1:], wrapped[..., :2]], axis=-1)
    return [wrapped[..., i : i + 3, j : j + 3] for i in (0, 1) for j in (0, 1)]


class _Diagonalized(NamedTuple):
    """left @ x @ right is a diagonal of pivots, which are not negative and roughly decrease.

    `pivots` and `right` are None if `left` is the inverse. With the last few pivots taken as 1,
    the determinant of x is sign e^logarithm.
    """

    left: Array
    pivots: Array
    right: Array
    sign: Array
    logarithm: Array


def _diagonalized(xp: Namespace, scaled: Equilibrated, omitted: int) -> _Diagonalized:
    x = scaled.matrix
    left = equilibration.solve(xp, scaled, identity(xp, x.shape[-2:], x.dtype))
    sign, logarithm = (xp.asarray(part) for part in matrices.slogdet(xp, x))
    is_ill = ~(abs(x).max(axis=(-2, -1)) * abs(left).max(axis=(-2, -1)) < _WELL_CONDITIONED)
    pivots = right = None
    if is_ill.any():
        method = _by_elimination if x.shape[-1] <= _ELIMINATION_UP_TO else _by_svd
        found = method(xp, x[is_ill])
        pivots, right = xp.ones(x.shape[:-1]), identity(xp, x.shape, x.dtype)
        left[is_ill], pivots[is_ill], right[is_ill] = found
        sign[is_ill] = matrices.slogdet(xp, found[0])[0] * matrices.slogdet(xp, found[2])[0]
        logarithm[is_ill] = xp.log(found[1][..., :-omitted]).sum(axis=-1)
    return _Diagonalized(left, pivots, right, sign[..., None, None], logarithm[..., None, None])


def _by_svd(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    u, s, vt = matrices.svd(xp, x)
    return transposed(xp, u), s, transposed(xp, vt)


def _by_elimination(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    """Diagonalizes x with complete pivoting, which leaves any zeros for last.

    x is bordered by two identities, which record what is done to its rows and to its columns.
    """
    count, n, _ = x.shape
    work, each = xp.zeros((count, 2 * n, 2 * n)), xp.arange(count)
    work[:, :n, :n], work[:, :n, n:], work[:, n:, :n] = x, xp.eye(n), xp.eye(n)
    for k in range(n - 1):
        checkpoint()
        place = abs(work[:, k:n, k:n]).reshape(count, -1).argmax(axis=-1)
        sides = (work, k + place // (n - k)), (transposed(xp, work), k + place % (n - k))
        for lines, best in sides:
            lines[each, best], lines[:, k] = lines[:, k].copy(), lines[each, best]
        pivot = xp.where(work[:, k, k] == 0, 1, work[:, k, k])[:, None, None]
        for lines, _ in sides:
            lines[:, k + 1 : n] -= lines[:, k + 1 : n, k, None] / pivot * lines[:, None, k]
            lines[:, k + 1 : n, k] = 0
    pivots = work[:, :n, :n].diagonal(0, -2, -1)
    return work[:, :n, n:] * xp.where(pivots < 0, -1, 1)[..., None], abs(pivots), work[:, n:, :n]


def _ratios(xp: Namespace, pivots: Array, place: int) -> Array:
    """The pivot at `place` divided by each pivot, with 1 for 0 / 0."""
    return xp.where(pivots == 0, 1, pivots[..., place, None] / pivots)


def _slopes(xp: Namespace, form: _Diagonalized, direction: Array) -> Array:
    """The derivative of the cofactors along a direction, over e^logarithm."""
    left, pivots, right, sign, _ = form
    transpose, moved = partial(transposed, xp), left @ direction
    if right is None:
        trace = moved.diagonal(0, -2, -1).sum(axis=-1)[..., None, None]
        return sign * transpose(trace * left - moved @ left)
    moved = moved @ right
    # For i < j, the product of all pivots but those two, over that of all but the last two.
    others = xp.triu(_ratios(xp, pivots, -2)[..., None] * _ratios(xp, pivots, -1)[..., None, :], 1)
    others = others + transpose(others)
    diagonal = others @ moved.diagonal(0, -2, -1)[..., None]
    return sign * transpose(right @ (diagonal * xp.eye(left.shape[-1]) - others * moved) @ left)
