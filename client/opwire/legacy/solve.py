# mypy: ignore-errors
# ruff: noqa
"""Linear systems, inverses and determinants.

A matrix that holds a NaN or an infinity gives NaN throughout, and spoils no others in its batch.
"""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any

import ml_dtypes
from pydantic import Field

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, Naming
from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import BArg, Flag, Floats, TArg
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, broadcast_shapes, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.diagonal import eye_like, tril, triu
from opwire.legacy.matrices import OnMatrices, sides, square_side
from opwire.legacy.scaling import product


class System(Op):
    """It finds x in `a @ x = b`, for each matrix in a. Leading axes broadcast."""

    a: Floats
    b: Floats

    example = {"tensors": [[[2, 0], [1, 4]], [[2], [9]]]}

    def infer(self) -> Spec:
        equations, unknowns, _ = sides("a", self.a)
        rows, columns, _ = sides("b", self.b)
        if not agree([equations], [rows]):
            raise InvalidArgumentError(
                f"b: expected as many rows as a has, {equations}, got {list(self.b.shape)}"
            )
        with Naming("leading axes"):
            batch = broadcast_shapes(a=self.a.shape[:-2], b=self.b.shape[:-2])
        return spec_of((*batch, unknowns, columns), self.operand_dtype)

    def extent(self) -> int:
        """Each system counts in full, even where several share an operand."""
        (solutions,) = self.specs
        if not solutions.size:
            return super().extent()
        batch = solutions.shape[:-2]
        spread = [spec_of((*batch, *x.shape[-2:]), x.dtype).size for x in self.inputs]
        return max(solutions.size, *spread)


class SquareSystem(System):
    def infer(self) -> Spec:
        square_side("a", self.a)
        return super().infer()

    def _gradients(self, db: Variable, adjoint: bool) -> list[Variable]:
        x = self.result
        return [-x @ db.mT if adjoint else -db @ x.mT, db]


class LinearSolve(SquareSystem, name="solve"):
    """The x for which a @ x is b, or NaN if a is singular. With `adjoint`, a is transposed."""

    _: KW_ONLY
    adjoint: BArg[Flag] = False

    tensorflow_names = ("MatrixSolve", "BatchMatrixSolve")
    differs = "A singular matrix gives NaN, not an error, so that it spoils no others in its batch."

    def vjp(self, g: Variable) -> Grads:
        db = LinearSolve(self.a, g, adjoint=not self.adjoint).result
        return self._gradients(db, self.adjoint)


class TriangularSolve(SquareSystem, name="triangular_solve"):
    """Like LinearSolve, but it reads only the lower triangle of a, or only the upper one."""

    _: KW_ONLY
    lower: BArg[Flag] = True
    adjoint: BArg[Flag] = False

    tensorflow_names = ("MatrixTriangularSolve", "BatchMatrixTriangularSolve")

    def vjp(self, g: Variable) -> Grads:
        db = TriangularSolve(self.a, g, lower=self.lower, adjoint=not self.adjoint).result
        da, db = self._gradients(db, self.adjoint)
        return [tril(da) if self.lower else triu(da), db]


class Lstsq(System, name="lstsq"):
    """The shortest x among those that minimize |a @ x - b|^2 + l2_regularizer * |x|^2.

    Singular values within rounding of zero count as zero. As in ND4J, `fast=False` turns the
    regularizer off; it has no other effect here.
    """

    _: KW_ONLY
    l2_regularizer: TArg[Annotated[float, Field(ge=0, lt=1e300)]] = 0.0
    fast: BArg[Flag] = True

    aliases = tensorflow_names = ("MatrixSolveLs",)
    differs = (
        "Of many solutions it gives the shortest, as TensorFlow and NumPy do, where ND4J gives "
        "another one or fails."
    )
    example = {"tensors": [[[1, 0], [1, 1], [1, 2]], [[1], [3], [5]]]}

    def kernel_args(self) -> dict[str, Any]:
        return {"ridge": self._ridge}

    def vjp(self, g: Variable) -> Grads:
        (a, b), x = self.operands, self.result
        db = Lstsq(a.mT, g, l2_regularizer=self._ridge).result
        unreached = g - a.mT @ db
        # The terms hold the square of a, so they are found in units of its size.
        limits = ml_dtypes.finfo(a.dtype)  # type: ignore[no-untyped-call]
        root = min(math.sqrt(self._ridge), float(limits.max))
        size = ops.Amax(ops.StopGradient(a).result, axis=(-2, -1), keep_dims=True).result
        size = ops.ScalarMax(size, max(root, float(limits.tiny))).result
        a, b = a / size, b / size

        def solve_normal(a: Variable, b: Variable) -> Variable:
            gram = a.mT @ a
            return LinearSolve(gram + (root / size) ** 2 * eye_like(gram), b).result

        if not self._ridge:
            da = (b - a @ x) @ Lstsq(a, db).result.mT + Lstsq(a.mT, x).result @ unreached.mT / size
        elif (a.shape[-2] or math.inf) < (a.shape[-1] or 0):  # Either form will do: the smaller.
            da = solve_normal(a.mT, b) @ unreached.mT / size
        else:
            da = (b - a @ x) @ solve_normal(a, g).mT / size
        return [da - db @ x.mT, db]

    @property
    def _ridge(self) -> float:
        return self.l2_regularizer if self.fast else 0.0


class SolveLs(Lstsq, name="solve_ls"):
    """Lstsq under another name."""


class MatrixInverse(OnMatrices, name="matrix_inverse"):
    """The inverse of each matrix, or NaN if it is singular."""

    tensorflow_names = ("MatrixInverse", "BatchMatrixInverse")
    differs = (
        "Only a pivot of zero makes a matrix singular, and that gives NaN; ND4J refuses any small "
        "determinant, however well conditioned the matrix is."
    )

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        return [-self.result.mT @ g @ self.result.mT]


class Determinant(OnMatrices):
    def infer(self) -> Spec:
        square_side("x", self.x)
        return self._spec()


class MatrixDeterminant(Determinant, name="matrix_determinant"):
    """The determinant of each matrix."""

    tensorflow_names = ("MatrixDeterminant", "BatchMatrixDeterminant")
    onnx_names = ("Det",)

    def vjp(self, g: Variable) -> Grads:
        return [product(g[..., None, None], Cofactors(self.x).result)]


class LogMatrixDeterminant(Determinant, name="log_matrix_determinant"):
    """The logarithm of the absolute value of each matrix's determinant."""

    tensorflow_names = ("LogMatrixDeterminant",)
    differs = "A singular matrix gives -inf, where ND4J leaves the output unwritten."

    def vjp(self, g: Variable) -> Grads:
        return [g[..., None, None] * MatrixInverse(self.x).result.mT]


class Cofactors(OnMatrices, name="cofactors"):
    """Each matrix's signed minors, which are its determinant's gradient even if it is singular."""

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        return CofactorsBp(self.x, g).results


class CofactorsBp(OnMatrices, name="cofactors_bp"):
    """Gradient of Cofactors, even at a singular matrix."""

    gradient: Floats

    example = {"tensors": [[[1, 2], [2, 4]], [[1, 0], [0, 3]]]}

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        match_shape("gradient", self.gradient, self.x.shape, "x")
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        (x, gradient), slope = self.operands, self.result
        inverse, along_g = MatrixInverse(x).result.mT, CofactorsBp(x, g).result

        def inner(a: Variable, b: Variable) -> Variable:
            return (a * b).sum((-2, -1), keep_dims=True)

        # Twice differentiating cofactors @ x.T = determinant I leaves one unknown term.
        crossed = slope @ g.mT + along_g @ gradient.mT
        return [inner(g, slope) * inverse - crossed @ inverse, along_g]
