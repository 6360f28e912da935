# mypy: ignore-errors
# ruff: noqa
"""Singular values, eigenvalues and square roots of matrices."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any

import ml_dtypes
import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import ABSENT, BArg, Flag, Floats, IArg, Maybe, Role
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import match_shape
from opwire.autodiff import backward as gradients
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.matrices import OnMatrices, sides, square_side
from opwire.legacy.stretch import ones_like, zeros_like
from opwire.legacy.ties import path_from, rates, unknown_rates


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
        if du is None and dv is None:
            return [0 if ds is None else u * ds[..., None, :] @ v.mT]
        du, dv = zeros_like(u) if du is None else du, zeros_like(v) if dv is None else dv
        ds = zeros_like(s) if ds is None else ds
        steps = ops.CumSum(ones_like(s), axis=-1).result
        found = rates(self, [du, dv], steps, lambda: u * steps[..., None, :] @ v.mT)
        if found is None:
            found = [unknown_rates(g, ds[..., None, :], -2) for g in (du, dv)]
        return SvdBp(s, u, v, ds, du, dv, *found).results[:1]


class SvdBp(Op, name="svd_bp"):
    """Gradient of Svd, given its thin factors; and the pairs whose gap, and whose sum, is 0.

    The formula divides by those, and takes its limit at 0 over 0. For that it needs the rates, if
    they are not 0: the slopes of `grad_u` and `grad_v` as the kth value grows at the rate k.
    """

    s: Floats
    u: Floats
    v: Floats
    grad_s: Floats
    grad_u: Floats
    grad_v: Floats
    rates_u: Annotated[Maybe, Role.FLOATS] = ABSENT
    rates_v: Annotated[Maybe, Role.FLOATS] = ABSENT

    example = {"tensors": [[2], [[1], [0]], [[1]], [3], [[0], [4]], [[0]]]}

    def infer(self) -> list[Spec]:
        (rows, n, _), (columns, _, _) = sides("u", self.u), sides("v", self.v)
        batch = self.u.shape[:-2]
        if None not in (rows, columns, n) and n != min(rows or 0, columns or 0):
            raise mismatch("as many columns as the fewer rows of u and v", self.u).within("u")
        if (self.rates_u is None) != (self.rates_v is None):
            raise InvalidArgumentError("expected both of rates_u and rates_v, or neither")
        shapes = {"s": (*batch, n), "u": self.u.shape, "v": (*batch, columns, n)}
        for name, tensor in self.keyed_inputs.items():
            match_shape(name, tensor, shapes[name[-1]], f"the factor {name[-1]}")
        pairs = spec_of((*batch, n, n), BOOL)
        return [spec_of((*batch, rows, columns), self.operand_dtype), pairs, pairs]

    def kernel_args(self) -> dict[str, Any]:
        return {"eps": float(ml_dtypes.finfo(self.operand_dtype).eps)}  # type: ignore[no-untyped-call]

    def vjp(self, g: Variable, *_: None) -> Grads:
        """That of the kernel's formula. A limit that came from rates has no known slope."""
        own = s, u, v, ds, du, dv = [ops.Identity(x).result for x in self.operands[:6]]
        (no_gap, no_sum), at_limit = self.results[1:], 0 if self.rates_u is None else math.nan

        def over(x: Variable, y: Variable, is_limit: Variable) -> Variable:
            return x / where(is_limit, 1, y) * where(is_limit, at_limit, ones_like(y))

        in_u, in_v, row, column = u.mT @ du, v.mT @ dv, s[..., None, :], s[..., None]
        pairs = (in_u + in_v, row - column, no_gap), (in_u - in_v, row + column, no_sum)
        together, apart = (over(x - x.mT, ops.MatrixSetDiag(y, 1).result, at) for x, y, at in pairs)
        dx = u @ ops.MatrixSetDiag(0.5 * (together + apart), ds).result @ v.mT
        is_zero = ops.MatrixDiagPart(no_sum).result[..., None, :]
        if u.shape[-1] is None or u.shape[-1] != u.shape[-2]:
            dx += over(du - u @ in_u, row, is_zero) @ v.mT
        if v.shape[-1] is None or v.shape[-1] != v.shape[-2]:
            dx += u @ over(dv - v @ in_v, row, is_zero).mT
        return [*gradients.backward({dx: g}, own), 0, 0]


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
        values, vectors = self.results
        d_values = zeros_like(values) if d_values is None else d_values
        nonlinear = path_from(self, [values], [d_values]) != []
        if d_vectors is None:
            return EigBp(self.x, d_values, nonlinear=nonlinear).results
        steps = ops.CumSum(ones_like(values), axis=-2).result * np.array([1, 0], values.dtype)

        def steps_of_x() -> Variable:
            basis = vectors.sum(axis=-1)  # A real basis, for a complex pair too.
            return basis * steps[..., None, :, 0] @ ops.MatrixInverse(basis).result

        found = rates(self, [d_vectors], steps, steps_of_x)
        if found is None:
            sizes = ops.Amax(d_values, axis=-1, keep_dims=True).result[..., None, :, :]
            found = [unknown_rates(d_vectors, sizes, (-3, -1))]
        return EigBp(self.x, d_values, d_vectors, *found, nonlinear=nonlinear).results


class EigBp(OnMatrices, name="eig_bp"):
    """Gradient of Eig.

    `rates` matters only at repeated eigenvalues. It is the slope of `grad_vectors` as the kth
    eigenvalue grows at the rate k, counting from 1. `nonlinear` says that `grad_values` varies with
    the eigenvalues, which gives NaN if the loss uses one that lacks an eigenvector.
    """

    grad_values: Floats
    grad_vectors: Annotated[Maybe, Role.FLOATS] = ABSENT
    rates: Annotated[Maybe, Role.FLOATS] = ABSENT
    _: KW_ONLY
    nonlinear: BArg[Flag] = False

    on_host = True
    example = {"tensors": [[[2, 1], [0, 3]], [[1, 0], [0, 0]]]}

    def infer(self) -> Spec:
        n = square_side("x", self.x)
        match_shape("grad_values", self.grad_values, self._spec(n, 2).shape, "the eigenvalues")
        for name, tensor in ("grad_vectors", self.grad_vectors), ("rates", self.rates):
            if tensor is not None:
                match_shape(name, tensor, self._spec(n, n, 2).shape, "the eigenvectors")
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
