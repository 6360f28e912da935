import math
from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

DType = np.dtype[Any]


@kernel("diag", moves=True, scratch=lambda x, shape: 8 * x.size)
def diag(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    return matrix_diag(xp, x.reshape(x.size)).reshape(shape)


@kernel("diag_part", views=True, moves=True)
def diag_part(xp: Namespace, x: Array) -> Array:
    shape = x.shape[: x.ndim // 2]
    side = math.prod(shape)
    return xp.diagonal(x.reshape(side, side)).reshape(shape)


@kernel("matrix_diag", moves=True)
def matrix_diag(xp: Namespace, diagonal: Array) -> Array:
    shape = (*diagonal.shape, diagonal.shape[-1])
    return _write_diagonals(xp.zeros(shape, diagonal.dtype), diagonal)


@kernel("matrix_diag_part", views=True, moves=True)
def matrix_diag_part(xp: Namespace, x: Array) -> Array:
    return xp.diagonal(x, 0, -2, -1)


@kernel("matrix_set_diag", moves=True)
def matrix_set_diag(xp: Namespace, x: Array, diagonal: Array) -> Array:
    return _write_diagonals(x.copy(), diagonal)


@kernel("eye", moves=True)
def eye(
    xp: Namespace,
    *,
    num_rows: int,
    num_cols: int,
    batch_dimension: tuple[int, ...],
    data_type: DType,
) -> Array:
    return identity(xp, (*batch_dimension, num_rows, num_cols), data_type)


def identity(xp: Namespace, shape: tuple[int, ...], dtype: DType) -> Array:
    return _write_diagonals(xp.zeros(shape, dtype), xp.ones((), dtype))


def _write_diagonals(matrices: Array, diagonal: Array) -> Array:
    *batch, rows, columns = matrices.shape
    step = columns + 1
    matrices.reshape(*batch, rows * columns)[..., : min(rows, columns) * step : step] = diagonal
    return matrices


def _masks(rows: int, columns: int) -> int:
    return 3 * rows * columns + 8 * (rows + columns) if rows and columns else 0


def _band_scratch(x: Array, **_: int) -> int:
    """CuPy's `where` widens bfloat16."""
    rows, columns = (x.shape * 2)[-2:]
    widened = 4 * math.prod((*x.shape[:-2], rows, columns)) * (x.dtype.kind == "V")
    return _masks(rows, columns) + widened if x.size else 0


@kernel("tri", moves=True, scratch=lambda row, column, **_: _masks(row, column))
def tri(xp: Namespace, *, row: int, column: int, diag: int, data_type: DType) -> Array:
    if not (row and column):
        return xp.zeros((row, column), data_type)
    return _up_to(xp, row, column, diag).astype(data_type)


@kernel("triu", moves=True, scratch=_band_scratch)
def triu(xp: Namespace, x: Array, *, diag: int) -> Array:
    x = xp.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x
    return _band(xp, x, diag, x.shape[-1])


@kernel("matrix_band_part", moves=True, scratch=_band_scratch)
def matrix_band_part(xp: Namespace, x: Array, *, min_lower: int, max_upper: int) -> Array:
    everything = max(x.shape[-2:])
    below, above = (everything if count < 0 else count for count in (min_lower, max_upper))
    return _band(xp, x, -below, above)


def _band(xp: Namespace, x: Array, lowest: int, highest: int) -> Array:
    if not x.size:
        return xp.zeros(x.shape, x.dtype)
    rows, columns = x.shape[-2:]
    kept = ~_up_to(xp, rows, columns, lowest - 1)
    if highest < columns:
        kept &= _up_to(xp, rows, columns, highest)
    return xp.where(kept, x, xp.zeros((), x.dtype))


def _up_to(xp: Namespace, rows: int, columns: int, diag: int) -> Array:
    return xp.tri(rows, columns, max(-rows, min(diag, columns)), dtype=bool)
