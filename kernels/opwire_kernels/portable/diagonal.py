"""The main diagonals of matrices."""

from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("matrix_diag_part", views=True, moves=True)
def matrix_diag_part(xp: Namespace, x: Array) -> Array:
    return xp.diagonal(x, 0, -2, -1)


def identity(xp: Namespace, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return write_diagonals(xp.zeros(shape, dtype), xp.ones((), dtype))


def write_diagonals(matrices: Array, diagonal: Array) -> Array:
    """Sets each matrix's main diagonal in place. The matrices must be contiguous."""
    *batch, rows, columns = matrices.shape
    step = columns + 1
    matrices.reshape(*batch, rows * columns)[..., : min(rows, columns) * step : step] = diagonal
    return matrices
