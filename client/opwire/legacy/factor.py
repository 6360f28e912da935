# mypy: ignore-errors
# ruff: noqa
"""Factorizations into triangular matrices."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.dtypes import NAMES
from opwire.core.errors import mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import AlsoNamed, BArg, DTypeName, Flag, IArg
from opwire.legacy._adapter import Grads
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.diagonal import eye_like, tril, triu
from opwire.legacy.matrices import OnMatrices, sides, square_side
from opwire.legacy.scaling import scaled_norm
from opwire.legacy.stretch import zeros_like

_INT32: Any = "int32"  # A checker would not take a plain name as a default.


class Cholesky(OnMatrices, name="cholesky"):
    """The lower triangular L for which L @ L.T is x, or NaN if x is not positive definite."""

    tensorflow_names = ("Cholesky", "BatchCholesky")
    differs = (
        "It factors (x + x.T) / 2, since rounding leaves many matrices a little asymmetric, and "
        "gives NaN where ND4J refuses the whole batch."
    )

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        factor = self.result
        mixed = g.mT @ factor
        left = ops.TriangularSolve(factor, triu(mixed) + triu(mixed, 1).mT, adjoint=True).result
        return [0.5 * ops.TriangularSolve(factor, left.mT, adjoint=True).result]


class Logdet(OnMatrices, Expansion, name="logdet"):
    """The logarithm of the determinant of each positive definite matrix, and NaN for others."""

    differs = Cholesky.differs

    def expand(self, x: Variable) -> Results:
        square_side("x", x)
        return 2 * ops.Log(ops.MatrixDiagPart(Cholesky(x).result).result).result.sum(-1)


class Lu(OnMatrices, name="lu"):
    """L and U in one matrix, and the order of rows p for which x[p] is L @ U.

    L lies below the diagonal, and its own diagonal is ones.
    """

    _: KW_ONLY
    index_type: Annotated[IArg[DTypeName], AlsoNamed("dtype")] = _INT32

    tensorflow_names = ("Lu",)
    differs = "A singular matrix has factors too, so it is not refused."
    on_host = True
    overhead = 1024

    def infer(self) -> list[Spec]:
        if NAMES[self.index_type] not in ("int32", "int64"):
            raise mismatch("int32 or int64", NAMES[self.index_type]).within("index_type")
        n = square_side("x", self.x)
        return [self._spec(n, n), spec_of(self._spec(n).shape, self.index_type)]

    def kernel_args(self) -> dict[str, Any]:
        return {}

    def vjp(self, g: Variable, _: None) -> Grads:
        packed, order = self.results
        places = ops.CumSum(zeros_like(order) + 1, exclusive=True, axis=-1).result
        lower = ops.MatrixSetDiag(tril(packed), 1).result
        upper, scale = _in_range(triu(packed))
        # The last pivot cancels out, and may be 0.
        is_last = places == places.max(-1, keep_dims=True)
        upper = where(is_last[..., None] & is_last[..., None, :], 1, upper)
        mixed = tril(lower.mT @ g, -1) / scale + triu(g @ upper.mT)
        in_order = ops.TriangularSolve(lower, _over_transposed(mixed, upper), adjoint=True).result
        return [(places[..., None] == order[..., None, :]) @ in_order]


class Qr(OnMatrices, name="qr"):
    """Q with orthonormal columns and an upper triangular R, for which Q @ R is x.

    With `full_matrices` Q is square. Any columns that this adds are arbitrary, so such a Q has no
    gradient.
    """

    _: KW_ONLY
    full_matrices: BArg[Flag] = False

    tensorflow_names = ("Qr",)
    differs = "The diagonal of R is never negative, which makes the factors unique."
    overhead = 256

    def infer(self) -> list[Spec]:
        rows, columns, least = sides("x", self.x)
        inner = rows if self.full_matrices else least
        return [self._spec(rows, inner), self._spec(inner, columns)]

    def vjp(self, dq: Variable | None, dr: Variable | None) -> Grads:
        (q, r), (rows, columns, least) = self.results, sides("x", self.x)
        dr = zeros_like(r) if dr is None else dr
        if self.full_matrices and (least is None or least != rows):
            if dq is not None:
                return [None]
            q, r = Qr(self.x).results
            dr = eye_like(q).mT @ dr
        dq = zeros_like(q) if dq is None else dq

        r, scale = _in_range(r)
        dq = dq / scale
        inside = q.mT @ dq
        mixed = inside - dr @ r.mT
        turn = dq + q @ (tril(mixed - mixed.mT, -1) - inside)
        if least is not None and least == columns:
            return [q @ dr + _over_transposed(turn, r)]
        leading = eye_like(r)  # Only the leading columns of a wide matrix decide Q.
        return [q @ dr + _over_transposed(turn, r @ leading.mT) @ leading]


def _in_range(upper: Variable) -> tuple[Variable, Variable]:
    """Over a scale that keeps its product with a gradient in range; and that scale."""
    _, scale = scaled_norm(upper, (-2, -1))
    return upper / scale, scale


def _over_transposed(x: Variable, upper: Variable) -> Variable:
    """x @ inverse(upper).T."""
    return ops.TriangularSolve(upper, x.mT, lower=False).result.mT
