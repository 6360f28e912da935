"""Factorizations of graded matrices, whose rows or columns differ greatly in size.

Householder reflections lose the small entries, unless the large rows and columns come first. So a
matrix is factored as it is, and again in sorted order only if its results span a wide range.
"""

import numpy as np

from opwire_kernels.portable import matrices
from opwire_kernels.portable.equilibration import (
    largest,
    row_column_range,
    smallest,
    tolerated_spread,
)
from opwire_kernels.portable.matrices import convergence_errors
from opwire_kernels.table import Array, Namespace

_GRADED_FROM = 2.0**8


def singular_values(xp: Namespace, a: Array) -> Array:
    s = matrices.singular_values(xp, a)
    if (which := _to_redo(xp, a, s[..., -1], s[..., 0])) is not None:
        s[which] = matrices.singular_values(xp, _sorted(xp, a[which], -2, -1)[0])
    return s


def svd(xp: Namespace, a: Array, *, full: bool = False) -> tuple[Array, ...]:
    """u, s and v transposed."""
    u, s, vt = matrices.svd(xp, a, full=full)
    if (which := _to_redo(xp, a, s[..., -1], s[..., 0])) is not None:
        a, rows, columns = _sorted(xp, a[which], -2, -1)
        left, s[which], right = matrices.svd(xp, a, full=full)
        u[which], vt[which] = _unsorted(xp, left, rows, -2), _unsorted(xp, right, columns, -1)
    return u, s, vt


def qr(xp: Namespace, a: Array, *, full: bool) -> tuple[Array, ...]:
    q, r = matrices.qr(xp, a, full=full)
    sizes = abs(r.diagonal(0, -2, -1))
    if smallest(sizes) < largest(sizes) / tolerated_spread(a):
        which = _to_redo(xp, a, sizes.min(axis=-1), sizes.max(axis=-1))
        if which is not None:
            a, rows = _sorted(xp, a[which], -2)
            left, r[which] = matrices.qr(xp, a, full=full)
            q[which] = _unsorted(xp, left, rows, -2)
    return q, r


def eig(a: Array) -> tuple[Array, Array]:
    """Runs on the host. The eigenvalues keep the order that they have for the unsorted matrix."""
    values, vectors = _eig(a)
    sizes = abs(values)
    if (which := _to_redo(np, a, sizes.min(axis=-1), sizes.max(axis=-1))) is not None:
        a, order = sorted_by_diagonal(a[which])
        better, columns = _eig(a)
        ranks = values[which].argsort(axis=-1).argsort(axis=-1)
        places = np.take_along_axis(better.argsort(axis=-1), ranks, -1)
        values[which] = np.take_along_axis(better, places, -1)
        columns = _unsorted(np, columns, order[..., None], -2)
        vectors[which] = np.take_along_axis(columns, places[..., None, :], -1)
    return values, vectors


def _eig(a: Array) -> list[Array]:
    with convergence_errors():
        return [z.astype(complex, copy=False) for z in np.linalg.eig(a)]


def sorted_by_diagonal(a: Array) -> tuple[Array, Array]:
    """a with rows and columns permuted so that its diagonal decreases in size, and their order."""
    order = np.argsort(-abs(a.diagonal(0, -2, -1)), axis=-1, kind="stable")
    return permuted(a, order), order


def permuted(a: Array, order: Array) -> Array:
    return np.take_along_axis(np.take_along_axis(a, order[..., None], -2), order[..., None, :], -1)


def _to_redo(xp: Namespace, a: Array, least: Array, most: Array) -> Array:
    """Which matrices to factor again, given the range of their results. None if there are none."""
    is_wide = least < most / tolerated_spread(a)
    if not is_wide.any():
        return None
    low, top = row_column_range(xp, a)
    which = is_wide & (low < top / _GRADED_FROM)
    return which if which.any() else None


def _sorted(xp: Namespace, a: Array, *axes: int) -> list[Array]:
    """a with its rows or columns (or both) sorted by decreasing size, followed by each order."""
    orders = [xp.argsort(-abs(a).max(axis=-3 - axis, keepdims=True), axis=axis) for axis in axes]
    for order, axis in zip(orders, axes, strict=True):
        a = xp.take_along_axis(a, order, axis=axis)
    return [a, *orders]


def _unsorted(xp: Namespace, a: Array, order: Array, axis: int) -> Array:
    return xp.take_along_axis(a, xp.argsort(order, axis=axis), axis=axis)
