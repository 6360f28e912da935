"""Scales the rows and columns of matrices by powers of two, which adds no rounding error.

Elimination picks bad pivots among rows of very different sizes, and overflows or underflows near
the ends of the range. Ordinary matrices are recognized cheaply, and left as they are.
"""

import math
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

from opwire_kernels import isolation
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.extended import is_on_host, shifted
from opwire_kernels.portable import matrices
from opwire_kernels.portable.matrices import finite_or_identity, parts, transposed, widened
from opwire_kernels.table import Array, Namespace

_PAST_ANY_RANGE = 4096
_ZERO_EXPONENT = -(2**40)
"""Stands for the exponent of 0. It is lower than the sum of any real exponents."""

# By item size, the bound on "moderate" numbers, whose products cannot overflow or underflow.
_MODERATE = {4: 2.0**48, 8: 2.0**384}
# Rows whose sizes differ by this factor can cost elimination two fifths of its digits.
_SPREAD = {4: 2.0**9, 8: 2.0**20}
# From this many rows on, SciPy's `linear_sum_assignment` can take a second and cannot stop.
_LONG_ASSIGNMENT = 1000


class Equilibrated(NamedTuple):
    """The original is matrix * 2^(rows + columns). If nothing was scaled, those are None."""

    matrix: Array
    is_finite: Array
    rows: Array = None
    columns: Array = None
    row_order: Array = None
    column_order: Array = None
    """In these orders the matrix is block upper triangular, with blocks as small as can be."""


def equilibrated(xp: Namespace, x: Array) -> Equilibrated:
    """Square matrices, scaled if they need it and then widened. See `finite_or_identity`."""
    spread = tolerated_spread(x)
    top, bound = largest(x), _MODERATE[_float_size(x)]
    if top < bound:
        # A row or a column is at least as large as its entry on the diagonal.
        diagonal, least = abs(x.diagonal(0, -2, -1)), max(top / spread, 1 / bound)
        if smallest(diagonal) >= least:
            return Equilibrated(x, np.True_)
        if not _is_badly_scaled(xp, x[(diagonal < least).any(axis=-1)], spread).any():
            return Equilibrated(x, np.True_)
    x, is_finite = finite_or_identity(xp, x)
    is_bad = _is_badly_scaled(xp, x, spread)
    if not is_bad.any():
        return Equilibrated(x, is_finite)
    x = widened(x)
    powers = exponents(xp, x[is_bad])
    powers = powers if is_on_host(x) else powers.get()
    matched = _largest_term(powers)
    is_entry = powers != _ZERO_EXPONENT
    found = *_balancing_exponents(powers, matched), *_block_orders(is_entry, matched)
    rows, columns, row_order, column_order = parts = [
        xp.zeros(x.shape[:-1], xp.int64) + is_order * xp.arange(x.shape[-1])
        for is_order in (0, 0, 1, 1)
    ]
    for part, values in zip(parts, found, strict=True):
        part[is_bad] = xp.asarray(values)
    rows, columns = rows[..., None], columns[..., None, :]
    orders = row_order[..., None], column_order[..., None, :]
    return Equilibrated(shifted(xp, x, -rows - columns), is_finite, rows, columns, *orders)


def solve(xp: Namespace, a: Equilibrated, b: Array) -> Array:
    """Solves a system with a's scaled matrix.

    In block order no pivot comes from another block, so an unknown takes no rounding error from
    equations that it does not depend on. Undoing the scaling could make such an error huge.
    """
    if a.row_order is None:
        return matrices.solve(xp, a.matrix, b)
    batch = np.broadcast_shapes(a.matrix.shape[:-2], b.shape[:-2])

    def taken(x: Array, order: Array) -> Array:
        x, order = (xp.broadcast_to(v, batch + v.shape[-2:]) for v in (x, order))
        return xp.take_along_axis(x, order, axis=-2)

    blocks = xp.take_along_axis(a.matrix, a.row_order, axis=-2)
    blocks = xp.take_along_axis(blocks, a.column_order, axis=-1)
    x = matrices.solve(xp, blocks, taken(b, a.row_order))
    return taken(x, transposed(xp, xp.argsort(a.column_order, axis=-1)))


def _is_badly_scaled(xp: Namespace, x: Array, spread: float) -> Array:
    (low, top), bound = row_column_range(xp, x), _MODERATE[_float_size(x)]
    return (top >= bound) | (low < 1 / bound) | (low < top / spread)


def tolerated_spread(x: Array) -> float:
    """The ratio of row sizes that needs no scaling. The host factors every dtype in float64."""
    return _SPREAD[8 if is_on_host(x) else _float_size(x)]


def _float_size(x: Array) -> int:
    return int(x.dtype.itemsize // parts(x))


def _magnitudes(xp: Namespace, x: Array) -> Array:
    """For a complex number, that of its larger part, which cannot overflow."""
    return xp.maximum(abs(x.real), abs(x.imag)) if x.dtype.kind == "c" else abs(x)


def row_column_range(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """For each matrix, the least and the greatest maximum of a row or column that is not all 0."""
    sizes = _magnitudes(xp, x)
    lines = xp.concatenate([sizes.max(axis=-1), sizes.max(axis=-2)], axis=-1)
    return xp.where(lines == 0, math.inf, lines).min(axis=-1), lines.max(axis=-1)


def _largest_term(powers: Array) -> Array:
    """For each row, the column of its factor in the determinant's largest term."""
    assign = import_module("scipy.optimize").linear_sum_assignment
    if isolation.is_wanted and powers.shape[-1] >= _LONG_ASSIGNMENT:
        assign = partial(isolation.isolated, assign)
    matched = np.empty(powers.shape[:-1], np.int64)
    for k, matrix in enumerate(_with_finite_zeros(powers)):
        checkpoint()
        matched[k] = assign(matrix, maximize=True)[1]
    return matched


def _with_finite_zeros(powers: Array) -> Array:
    """Raises 0's exponent so that sums stay exact, but keeps it below any product of entries."""
    return np.maximum(powers, -_PAST_ANY_RANGE * powers.shape[-1])


def _block_orders(is_entry: Array, matched: Array) -> tuple[Array, Array]:
    """Row and column orders that make the matrix block upper triangular.

    A block is a set of rows that all depend on each other. Rows that depend on more come first.
    """
    depends = reachable(np.take_along_axis(is_entry, matched[..., None, :], -1))
    depends |= np.eye(matched.shape[-1], dtype=bool)
    rows = np.lexsort([(depends & depends.mT).argmax(axis=-1), -depends.sum(axis=-1)])
    return rows, np.take_along_axis(matched, rows, -1)


def reachable(is_edge: Array) -> Array:
    """On the host: whether a path of one edge or more leads from each row to each column."""
    while not is_edge.all():
        checkpoint()
        counts = is_edge.astype(np.float32)
        before, is_edge = is_edge, is_edge | (counts @ counts > 0)
        if (is_edge == before).all():
            break
    return is_edge


def _balancing_exponents(powers: Array, matched: Array) -> tuple[Array, Array]:
    """Olschowka and Neumaier's scaling, which brings the determinant's largest term to 1.

    Dividing by each row's largest entry is not enough if the matrix has zeros: a scaled column
    then decides the size of some rows, and not of others.
    """
    powers = _with_finite_zeros(powers)
    terms = np.take_along_axis(powers, matched[..., None], -1)[..., 0]
    rows = terms // 2
    while True:  # Bellman and Ford's relaxation, which ends within n rounds.
        checkpoint()
        columns = (powers - rows[..., None]).max(axis=-2)
        lowered = terms - np.take_along_axis(columns, matched, -1)
        if (lowered == rows).all():
            return rows, columns
        rows = lowered


def largest(x: Array) -> float:
    """The largest magnitude, or NaN if x holds one."""
    if _is_small(x):
        return float((sizes := abs(x).ravel())[sizes.argmax()])
    return float(abs(x).max()) if x.dtype.kind == "c" else max(float(x.max()), -float(x.min()))


def smallest(x: Array) -> float:
    """The least value, or NaN if x holds one."""
    return float(x.flat[x.argmin()] if _is_small(x) else x.min())


def _is_small(x: Array) -> bool:
    """On a small array a reduction's overhead dominates, and NumPy's argmax has the least."""
    return x.size < 1 << 12 and is_on_host(x)


def has_moderate_pivots(x: Array) -> bool:
    """Whether x is moderate, and nothing on its diagonal is near the bottom of the range."""
    bound = _MODERATE[_float_size(x)]
    return largest(x) < bound and smallest(abs(x.diagonal(0, -2, -1))) > 1 / bound


def is_moderate(x: Array) -> bool:
    """Whether the largest magnitude is 0, or far from both ends of the dtype's range."""
    top, bound = largest(x), _MODERATE[_float_size(x)]
    return top == 0 or 1 / bound < top < bound


def exponents(xp: Namespace, x: Array) -> Array:
    """The least whole e for which |x| < 2^e."""
    x = _magnitudes(xp, x) if x.dtype.kind == "c" else x
    return xp.where(x == 0, _ZERO_EXPONENT, xp.frexp(x)[1].astype(xp.int64))


def normalized(
    xp: Namespace, x: Array, axis: int | tuple[int, ...], exponent: Array = 0, highest: int = 0
) -> tuple[Array, Array]:
    """Splits x 2^exponent into widened values and an exponent for each slice along the axes.

    The largest value in each slice is between 1/2 and 2^highest.
    """
    x = widened(x)
    top = (exponents(xp, x) + exponent).max(axis=axis, keepdims=True)
    excess = xp.where(top < _ZERO_EXPONENT // 2, 0, top - xp.clip(top, 0, highest))
    return shifted(xp, x, exponent - excess), excess
