"""Diagonals, bands and triangles of matrices."""

from typing import Any

import numpy as np

from opwire.core.dtypes import FLOAT32
from opwire.core.errors import Naming
from opwire.ir import COMPLEX, Shape, Spec, Value, composite, constant, primitive, spec_of
from opwire.ir.params import Count, DTypeName, Dynamic, Int, Ints, Values
from opwire.ir.rules import check_broadcasts, check_ndim, dimension, dimensions, is_known
from opwire.primitives.comparison import where
from opwire.primitives.creation import iota
from opwire.primitives.matrices import sides
from opwire.primitives.shape import reshaped, zeros_like
from opwire.primitives.slicing import assemble

SQUARE = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


@primitive(widens=False, **COMPLEX, example={"tensors": [SQUARE]})
def matrix_diag_part(x: Values) -> Spec:
    """The main diagonal of each matrix."""
    return spec_of(_diagonals_shape(x), x.dtype)


@composite(widens=False, **COMPLEX, example={"tensors": [[[1, 2], [3, 4]]]})
def matrix_diag(diagonal: Values) -> Value | Spec:
    """A diagonal matrix for each vector in the last axis."""
    check_ndim("diagonal", diagonal, 1)
    return _on_diagonals(diagonal, (*diagonal.shape, diagonal.shape[-1]))


@composite(widens=False, **COMPLEX, example={"tensors": [SQUARE, [0, -1, -2]]})
def matrix_set_diag(x: Values, diagonal: Values) -> Value | Spec:
    """Each matrix with a new main diagonal, which broadcasts."""
    check_broadcasts("diagonal", diagonal.shape, _diagonals_shape(x))
    if not is_known(x.shape, diagonal.shape):
        return x.spec
    return assemble([x, diagonal], x.shape, [(...,), "diagonal"])


matrix_diag_part.defvjp(lambda g, out, x: matrix_set_diag(zeros_like(x), g))
matrix_diag.defvjp(lambda g, out, diagonal: matrix_diag_part(g))
matrix_set_diag.defvjp(lambda g, out, x, diagonal: [matrix_set_diag(g, 0), matrix_diag_part(g)])


@composite(**COMPLEX, example={"args": {"num_rows": 2, "num_cols": 3}, "tensors": []})
def eye(
    num_rows: Dynamic[Count],
    *,
    num_cols: Dynamic[Count | None] = None,
    batch_dimension: Dynamic[Ints] = (),
    data_type: DTypeName = FLOAT32,
) -> Value | Spec:
    """An identity matrix, square unless `num_cols` is given, repeated over any leading axes."""
    matrix = dimension(num_rows), dimension(num_rows if num_cols is None else num_cols)
    with Naming("batch_dimension"):
        spec = spec_of((*dimensions(batch_dimension), *matrix), data_type)
    return _on_diagonals(constant(1, data_type), spec.shape)


def eye_like(x: Value) -> Value:
    return matrix_set_diag(zeros_like(x), 1)


def _diagonals_shape(x: Value) -> Shape:
    return (*x.shape[:-2], sides("x", x)[-1])


def _on_diagonals(diagonal: Value, shape: Shape) -> Value | Spec:
    if not is_known(shape):
        return spec_of(shape, diagonal.dtype)
    return assemble([diagonal], shape, ["diagonal"], zeroed=True)


@composite(
    widens=False, **COMPLEX, example={"args": {"min_lower": 0, "max_upper": 1}, "tensors": [SQUARE]}
)
def matrix_band_part(x: Values, min_lower: Dynamic[Int], max_upper: Dynamic[Int]) -> Value | Spec:
    """Each matrix with zeros outside a band of so many diagonals below and above the main one.

    A negative count keeps that whole side.
    """
    check_ndim("x", x, 2)
    if isinstance(min_lower, Value) or isinstance(max_upper, Value):
        return x.spec
    lowest, highest = None if min_lower < 0 else -min_lower, None if max_upper < 0 else max_upper
    return _band(x, x.shape, lowest, highest)


@composite(widens=False, **COMPLEX, example={"tensors": [SQUARE]})
def triu(x: Values, *, diag: Int = 0) -> Value | Spec:
    """Each matrix with zeros below a diagonal, where 0 is the main one and 1 the one above it.

    A vector stands for a square matrix that has it in every row.
    """
    check_ndim("x", x, 1)
    return _band(x, x.shape * 2 if x.ndim == 1 else x.shape, diag, None)


matrix_band_part.defvjp(lambda g, out, x, **attrs: matrix_band_part(g, **attrs))
triu.defvjp(lambda g, out, x, diag: triu(g, diag=diag))


def tril(x: Value, diag: int = 0) -> Value:
    return triu(x.mT, diag=-diag).mT


def _band(x: Value, shape: Any, lowest: int | None, highest: int | None) -> Value | Spec:
    """x with zeros outside these diagonals. None leaves a side whole."""
    if not is_known(shape):
        return spec_of(shape, x.dtype)
    if not x.size or (lowest is None and highest is None):
        return reshaped(x, shape)
    return where(band_mask(shape[-2], shape[-1], lowest, highest), x, constant(0, x.dtype))


def band_mask(rows: int, columns: int, lowest: int | None, highest: int | None) -> Value:
    """True from one diagonal to another. Either of them, but not both, may be None."""
    dtype = np.min_scalar_type(-(rows + columns + 1))  # Narrow integers compare faster.
    column = iota(columns, dtype)

    def column_of(diagonal: int) -> Value:
        return iota(rows, dtype, start=max(-rows, min(diagonal, columns))).reshape(rows, 1)

    masks = [] if lowest is None else [column >= column_of(lowest)]
    masks += [] if highest is None else [column <= column_of(highest)]
    return masks[0] & masks[1] if len(masks) == 2 else masks[0]
