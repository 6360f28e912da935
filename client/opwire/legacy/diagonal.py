# mypy: ignore-errors
# ruff: noqa
"""Diagonals, bands and triangles of matrices."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Spec, spec_like, spec_of
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Count,
    DArg,
    DTypeName,
    Floats,
    IArg,
    Int,
    Ints,
    Lists,
    Numbers,
    TArg,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, check_ndim, check_broadcasts, dimension, dimensions
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.matrices import sides
from opwire.legacy.stretch import zeros_like

_GRID = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
_FLOAT32: Any = "float32"  # A checker would not take a plain name as a default.


class Diag(Op, name="diag"):
    """A tensor with the shape of x twice over, which holds x where both halves of an index agree.

    As in ND4J, a scalar, a row or a column counts as a vector, and so gives a square matrix.
    """

    x: Values

    aliases = ("MatrixDiag",)
    tensorflow_names = ("Diag",)
    example = {"tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        shape = self.x.shape
        if not shape or (len(shape) == 2 and 1 in shape):
            shape = (None if None in shape else self.x.size,)
        elif len(shape) == 2 and None in shape:
            raise mismatch("known sizes, since a size of 1 changes the rank", self.x).within("x")
        return spec_of(shape * 2, self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"shape": self.specs[0].shape}

    def vjp(self, g: Variable) -> Grads:
        return ops.Reshapeas(DiagPart(g).result, self.x).results


class DiagPart(Op, name="diag_part"):
    """The elements of x at which both halves of the index agree. It undoes Diag."""

    x: Values

    aliases = tensorflow_names = ("DiagPart",)
    example = {"tensors": [_GRID]}

    def infer(self) -> Spec:
        half = self.x.ndim // 2
        if not half or not agree(self.x.shape[:half], self.x.shape[half:]):
            raise mismatch("a shape whose two halves are the same", self.x).within("x")
        return spec_of(self.x.shape[:half], self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return ops.Reshapeas(MatrixDiag(g.reshape(-1)).result, self.x).results


class MatrixDiag(Op, name="matrix_diag"):
    """A diagonal matrix for each vector in the last axis."""

    diagonal: Values

    tensorflow_names = ("MatrixDiag", "BatchMatrixDiag")
    example = {"tensors": [[[1, 2], [3, 4]]]}

    def infer(self) -> Spec:
        check_ndim("diagonal", self.diagonal, 1)
        return spec_of((*self.diagonal.shape, self.diagonal.shape[-1]), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return MatrixDiagPart(g).results


class MatrixDiagPart(Op, name="matrix_diag_part"):
    """The main diagonal of each matrix."""

    x: Values

    tensorflow_names = ("MatrixDiagPart", "BatchMatrixDiagPart")
    example = {"tensors": [_GRID]}

    def infer(self) -> Spec:
        return spec_of((*self.x.shape[:-2], sides("x", self.x)[-1]), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return MatrixSetDiag(zeros_like(self.x), g).results


class MatrixSetDiag(Op, name="matrix_set_diag"):
    """Each matrix with a new main diagonal, which broadcasts."""

    x: Values
    diagonal: Values

    aliases = ("MatrixSetDiag",)
    tensorflow_names = ("MatrixSetDiag", "BatchMatrixSetDiag")
    example = {"tensors": [_GRID, [0, -1, -2]]}

    def infer(self) -> Spec:
        diagonals = (*self.x.shape[:-2], sides("x", self.x)[-1])
        check_broadcasts("diagonal", self.diagonal.shape, diagonals)
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [MatrixSetDiag(g, 0).result, MatrixDiagPart(g).result]


class Trace(Expansion, name="trace"):
    """The sum of each matrix's main diagonal."""

    x: Numbers

    widens = False  # The sum does.
    example = {"tensors": [_GRID]}

    def expand(self, x: Variable) -> Results:
        check_ndim("x", x, 2)
        return ops.Sum(MatrixDiagPart(x).result, axis=-1).result


class MatrixBandPart(Op, name="matrix_band_part"):
    """Each matrix with zeros outside a band of so many diagonals below and above the main one.

    A negative count keeps that whole side.
    """

    x: Values
    min_lower: Annotated[IArg[Int], AlsoTensor(1)]
    max_upper: Annotated[IArg[Int], AlsoTensor(2)]

    aliases = ("band_part",)
    tensorflow_names = ("MatrixBandPart", "BatchMatrixBandPart")
    example = {"args": {"min_lower": 0, "max_upper": 1}, "tensors": [_GRID]}

    def infer(self) -> Spec:
        check_ndim("x", self.x, 2)
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return MatrixBandPart(g, **self.args).results


class FromDiagonal(Op):
    x: Values
    _: KW_ONLY
    diag: Annotated[IArg[Int], AlsoNamed("diagonal")] = 0


class Triu(FromDiagonal, name="triu"):
    """Each matrix with zeros below a diagonal, where 0 is the main one and 1 the one above it.

    A vector stands for a square matrix that has it in every row.
    """

    example = {"tensors": [_GRID]}

    def infer(self) -> Spec:
        check_ndim("x", self.x, 1)
        return spec_of(self.x.shape * (2 if self.x.ndim == 1 else 1), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return Triu(g, diag=self.diag).results


class TriuBp(FromDiagonal, Backward, name="triu_bp"):
    """Gradient of Triu."""

    x: Floats
    grad: Floats

    forward = Triu
    differs = "The gradient of a vector is a vector, and zeros in x do not mask it."
    example = {"tensors": [[[0, 0], [0, 0]], [[1, 2], [3, 4]]]}


class Tri(Op, name="tri"):
    """A matrix of ones up to a diagonal and zeros above it, square unless `column` is given."""

    row: IArg[Count]
    _: KW_ONLY
    column: IArg[Count | None] = None
    diag: Annotated[IArg[Int], AlsoNamed("diagonal")] = 0
    data_type: Annotated[DArg[DTypeName], AlsoNamed("dtype")] = _FLOAT32

    example = {"args": {"row": 2, "column": 3}, "tensors": []}

    def __post_init__(self) -> None:
        if self.column is None:
            self.__dict__["column"] = self.row
        super().__post_init__()

    def infer(self) -> Spec:
        return spec_of((dimension(self.row), dimension(self.args["column"])), self.data_type)


class Eye(Op, name="eye"):
    """An identity matrix, square unless `num_cols` is given, repeated over any leading axes."""

    num_rows: Annotated[IArg[Count], AlsoTensor(0)]
    _: KW_ONLY
    num_cols: Annotated[IArg[Count | None], AlsoTensor(1)] = None
    batch_dimension: Annotated[IArg[Ints], AlsoTensor(2), AlsoNamed("batch_shape")] = ()
    data_type: Annotated[TArg[DTypeName], AlsoNamed("dtype")] = _FLOAT32

    example = {"args": {"num_rows": 2, "num_cols": 3}, "tensors": []}

    def __post_init__(self) -> None:
        given = [sizes for sizes in (self.num_rows, self.num_cols) if sizes is not None]
        arrays = [sizes.ravel() for sizes in given if isinstance(sizes, np.ndarray)]
        if len(given) == len(arrays) < sum(map(len, arrays)) < 256:  # ND4J reads them end to end.
            sizes = [size for array in arrays for size in array.tolist()]
            listed = self.read_lists({ArgList.I_ARGS: sizes})
            if "batch_dimension" in listed and np.size(self.args["batch_dimension"]):
                raise InvalidArgumentError("batch_dimension: expected it once, got it twice")
            self.__dict__.update({"num_cols": None} | listed)
        if self.num_cols is None:
            self.__dict__["num_cols"] = self.num_rows
        super().__post_init__()

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """The sizes may follow the negated code of a memory order, and the dtype's is a float."""
        sizes = list(lists.get(ArgList.I_ARGS, ()))
        has_order = sizes[:1] in ([-ord("c")], [-ord("f")])
        codes = lists.get(ArgList.T_ARGS) or lists.get(ArgList.D_ARGS, ())
        codes = [int(c) if type(c) is float and c.is_integer() else c for c in codes[:1]]
        return super().read_lists({ArgList.I_ARGS: sizes[has_order:], ArgList.T_ARGS: codes})

    def infer(self) -> Spec:
        matrix = dimension(self.num_rows), dimension(self.args["num_cols"])
        with Naming("batch_dimension"):
            return spec_of((*dimensions(self.batch_dimension), *matrix), self.data_type)


def eye_like(x: Variable) -> Variable:
    return MatrixSetDiag(zeros_like(x), 1).result


def triu(x: Variable, diag: int = 0) -> Variable:
    return Triu(x, diag=diag).result


def tril(x: Variable, diag: int = 0) -> Variable:
    return triu(x.mT, -diag).mT
