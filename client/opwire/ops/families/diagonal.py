"""Diagonals, bands and triangles of matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.core.dtypes import FLOAT32
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import COMPLEX, Spec, Value, composite, spec_of
from opwire.ir.params import Count, DTypeName, Int, Numbers, Values
from opwire.ir.rules import agree, check_ndim, is_known
from opwire.ops.api import D_ARGS, I_ARGS, T_ARGS, Convention, Fields, Lists, declare, gradient_op
from opwire.primitives import diagonal
from opwire.primitives.creation import filled
from opwire.primitives.diagonal import SQUARE, band_mask, matrix_diag, matrix_diag_part
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.shape import reshape_as, reshaped, size_of


@composite(widens=False, **COMPLEX)
def diag(x: Values) -> Value | Spec:
    """A tensor with the shape of x twice over, which holds x where both halves of an index agree.

    As in ND4J, a scalar, a row or a column counts as a vector, and so gives a square matrix.
    """
    shape = x.shape
    if not shape or (x.ndim == 2 and 1 in shape):
        shape = (size_of(shape),)
    elif x.ndim == 2 and None in shape:
        raise mismatch("known sizes, since a size of 1 changes the rank", x).within("x")
    spec = spec_of(shape * 2, x.dtype)
    return reshaped(matrix_diag(reshaped(x, [x.size])), spec.shape) if is_known(shape) else spec


@composite(widens=False, **COMPLEX, example={"tensors": [SQUARE]})
def diag_part(x: Values) -> Value | Spec:
    """The elements of x at which both halves of the index agree. It undoes Diag."""
    half = x.shape[: x.ndim // 2]
    if not half or not agree(half, x.shape[len(half) :]):
        raise mismatch("a shape whose two halves are the same", x).within("x")
    if not is_known(x.shape):
        return spec_of(half, x.dtype)
    return reshaped(matrix_diag_part(reshaped(x, [size_of(half)] * 2)), half)


diag.defvjp(lambda g, out, x: reshape_as(diag_part(g), x))
diag_part.defvjp(lambda g, out, x: reshape_as(matrix_diag(g.reshape(-1)), x))


@composite(widens=False, **COMPLEX, example={"tensors": [SQUARE]})
def trace(x: Numbers) -> Value:
    """The sum of each matrix's main diagonal."""
    check_ndim("x", x, 2)
    return reduce_sum(matrix_diag_part(x), axis=-1)


triu_bp = gradient_op(
    diagonal.triu,
    "x grad",
    "Gradient of Triu.",
    example={"tensors": [[[0, 0], [0, 0]], [[1, 2], [3, 4]]]},
)


@composite(example={"args": {"row": 2, "column": 3}, "tensors": []})
def tri(
    row: Count, *, column: Count | None = None, diag: Int = 0, data_type: DTypeName = FLOAT32
) -> Value | Spec:
    """A matrix of ones up to a diagonal and zeros above it, square unless `column` is given."""
    column = row if column is None else column
    if not spec_of((row, column), data_type).size:
        return filled((row, column), 0, data_type)
    return band_mask(row, column, None, diag).astype(data_type)


def _prepare_tri(fields: Fields) -> None:
    if fields["column"] is None:
        fields["column"] = fields["row"]


def _eye_sizes(sizes: Sequence[Any]) -> Fields:
    """The sizes may follow the negated code of a memory order."""
    sizes = list(sizes)
    sizes = sizes[1:] if sizes[:1] in ([-ord("c")], [-ord("f")]) else sizes
    batch = {"batch_dimension": sizes[2:]} if sizes[2:] else {}
    return dict(zip(("num_rows", "num_cols"), sizes, strict=False)) | batch


def _read_eye(convention: Convention, lists: Lists, count: int) -> Fields:
    """The dtype's code is in tArgs, as a float, or else in dArgs."""
    codes = lists.get(T_ARGS) or lists.get(D_ARGS, ())
    codes = [int(code) if type(code) is float and code.is_integer() else code for code in codes[:1]]
    return _eye_sizes(lists.get(I_ARGS, ())) | convention.read_regular({T_ARGS: codes})


def _prepare_eye(fields: Fields) -> None:
    given = [fields[name] for name in ("num_rows", "num_cols") if fields[name] is not None]
    arrays = [sizes.ravel() for sizes in given if isinstance(sizes, np.ndarray)]
    if len(given) == len(arrays) < sum(map(len, arrays)) < 256:  # ND4J reads them end to end.
        listed = _eye_sizes([size for array in arrays for size in array.tolist()])
        if "batch_dimension" in listed and np.size(fields["batch_dimension"]):
            raise InvalidArgumentError("batch_dimension: expected it once, got it twice")
        fields.update({"num_cols": None} | listed)
    if fields["num_cols"] is None:
        fields["num_cols"] = fields["num_rows"]


declare("Diag", diag, aliases="MatrixDiag", tensorflow="Diag")
declare("DiagPart", diag_part, aliases="DiagPart", tensorflow="DiagPart")
declare("MatrixDiag", matrix_diag, tensorflow="MatrixDiag BatchMatrixDiag")
declare("MatrixDiagPart", matrix_diag_part, tensorflow="MatrixDiagPart BatchMatrixDiagPart")
declare(
    "MatrixSetDiag",
    diagonal.matrix_set_diag,
    aliases="MatrixSetDiag",
    tensorflow="MatrixSetDiag BatchMatrixSetDiag",
)
declare(
    "MatrixBandPart",
    diagonal.matrix_band_part,
    aliases="band_part",
    tensorflow="MatrixBandPart BatchMatrixBandPart",
)
declare("Triu", diagonal.triu, also_named={"diag": "diagonal"})
declare(
    "TriuBp",
    triu_bp,
    differs="The gradient of a vector is a vector, and zeros in x do not mask it.",
    also_named={"diag": "diagonal"},
)
declare("Tri", tri, also_named={"diag": "diagonal", "data_type": "dtype"}, prepare=_prepare_tri)
declare(
    "Eye",
    diagonal.eye,
    t_args="data_type",
    also_named={"batch_dimension": "batch_shape", "data_type": "dtype"},
    read_lists=_read_eye,
    prepare=_prepare_eye,
)
