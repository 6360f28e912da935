"""Singular values, eigenvalues and square roots of matrices."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire import ops
from opwire.declare.fields import ABSENT, Flag, Floats, IArg, Maybe, Role
from opwire.declare.op import Grads
from opwire.declare.rules import match_shape
from opwire.graph.variable import Variable
from opwire.ops.matrices import OnMatrices, sides, square_side
from opwire.ops.stretch import zeros_like
from opwire.tensors.spec import Spec


class Svd(OnMatrices, name="svd"):
    """The singular values s, largest first, and u and v for which x is u @ diag(s) @ v.T.

    Without `compute_uv` it gives only s. With `full_uv`, u and v are square; any columns that this
    adds are arbitrary, so such a u or v has no gradient.
    """

    _: KW_ONLY
    full_uv: IArg[Flag] = False
    compute_uv: IArg[Flag] = True

    tensorflow_names = ("Svd", "BatchSvd")
    differs = (
        "The largest entry in each column of u is positive, so that signs are the same on every "
        "device, and `switchNum` is ignored."
    )

    def infer(self) -> list[Spec]:
        rows, columns, least = sides("x", self.x)
        lengths = (rows, columns) if self.compute_uv else ()
        return [self._spec(least), *[self._spec(n, n if self.full_uv else least) for n in lengths]]

    def vjp(
        self, ds: Variable | None, du: Variable | None = None, dv: Variable | None = None
    ) -> Grads:
        rows, columns, least = sides("x", self.x)
        spans_u, spans_v = (least is not None and least == n for n in (rows, columns))
        if self.full_uv and ((du is not None and not spans_u) or (dv is not None and not spans_v)):
            return [None]
        is_thin = self.compute_uv and not self.full_uv
        s, u, v = self.results if is_thin else Svd(self.x).results
        row, column = s[..., None, :], s[..., None]
        ds = zeros_like(s) if ds is None else ds
        if du is None and dv is None:
            return [u * ds[..., None, :] @ v.mT]

        du, dv = zeros_like(u) if du is None else du, zeros_like(v) if dv is None else dv
        in_u, in_v = u.mT @ du, v.mT @ dv
        together, apart = in_u + in_v, in_u - in_v
        gaps, sums = (ops.MatrixSetDiag(x, 1).result for x in (row - column, row + column))
        turns = (together - together.mT) / gaps + (apart - apart.mT) / sums
        dx = u @ ops.MatrixSetDiag(0.5 * turns, ds).result @ v.mT
        if not spans_u:
            dx += (du - u @ in_u) / row @ v.mT
        if not spans_v:
            dx += u / row @ (dv - v @ in_v).mT
        return [dx]


class Eig(OnMatrices, name="eig"):
    """The eigenvalues of each matrix, and its eigenvectors as columns of length 1.

    Both have a last axis of two, for the real and the imaginary part.
    """

    differs = (
        "An eigenvector's largest entry is positive, or for a complex eigenvalue is imaginary and "
        "on its side; ND4J's signs follow from the steps of its algorithm."
    )
    on_host = True

    def infer(self) -> list[Spec]:
        n = square_side("x", self.x)
        return [self._spec(n, 2), self._spec(n, n, 2)]

    def vjp(self, d_values: Variable | None, d_vectors: Variable | None) -> Grads:
        d_values = zeros_like(self.results[0]) if d_values is None else d_values
        return EigBp(self.x, d_values, d_vectors).results


class EigBp(OnMatrices, name="eig_bp"):
    """Gradient of Eig."""

    grad_values: Floats
    grad_vectors: Annotated[Maybe, Role.FLOATS] = ABSENT

    on_host = True
    example = {"tensors": [[[2, 1], [0, 3]], [[1, 0], [0, 0]]]}

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        match_shape("grad_values", self.grad_values, self._spec(n, 2).shape, "the eigenvalues")
        if self.grad_vectors is not None:
            vectors = self._spec(n, n, 2).shape
            match_shape("grad_vectors", self.grad_vectors, vectors, "the eigenvectors")
        return self._spec(n, n)


class Sqrtm(OnMatrices, name="sqrtm"):
    """The principal square root of each matrix, or NaN if it has no real one."""

    tensorflow_names = ("MatrixSquareRoot",)
    on_host = True
    overhead = 4096

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        return SqrtmBp(self.result, g).results


class SqrtmBp(OnMatrices, name="sqrtm_bp"):
    """Gradient of Sqrtm, given its result x: the y for which x.T @ y + y @ x.T is the gradient."""

    gradient: Floats

    on_host = True
    overhead = 4096
    example = {"tensors": [[[2, 1], [0, 3]], [[1, 0], [0, 1]]]}

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        match_shape("gradient", self.gradient, self.x.shape, "x")
        return self._spec(n, n)

    def vjp(self, g: Variable) -> Grads:
        (root, _), y = self.operands, self.result
        back = SqrtmBp(root.mT, g).result
        return [-(y @ back.mT + back.mT @ y), back]
