# mypy: ignore-errors
# ruff: noqa
"""The matrix product."""

import math
from dataclasses import KW_ONLY
from typing import Any

from opwire.core.errors import InvalidArgumentError, Naming
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._adapter import Backward
from opwire.legacy._fields import Flag, Floats, IArg, Numbers, OptionalNumber, TArg
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, broadcast_shapes, check_scalar
from opwire.ir.node import Value as Variable, constant

_READS_PER_ELEMENT = 16


class Multiplying(Op):
    x: Numbers
    y: Numbers
    _: KW_ONLY
    transpose_x: IArg[Flag] = False
    transpose_y: IArg[Flag] = False
    transpose_z: IArg[Flag] = False
    alpha: TArg[OptionalNumber] = 1


class Mmul(Multiplying, name="matmul"):
    """The matrix product, times alpha. Leading axes broadcast, and a vector is never transposed."""

    aliases = ("gemm", "gemv", "mMul", "mmul")
    tensorflow_names = ("MatMul", "BatchMatMul", "BatchMatMulV2")
    onnx_names = ("MatMul",)
    differs = "ND4J's `beta` is ignored, since an output has no earlier contents to scale."
    example = {"tensors": [[[1, 2], [3, 4]], [10, 1]]}

    def infer(self) -> Spec:
        check_scalar("alpha", self.alpha, self.operand_dtype)
        flip_x, flip_y, flip_z = self._flips
        x, y = _flipped(self.x.shape, flip_x), _flipped(self.y.shape, flip_y)
        if not (x and y and agree(x[-1:], y[-2:][:1])):
            raise InvalidArgumentError(
                f"expected as many columns in x as rows in y, got {list(x)} and {list(y)}"
                + " after transposing" * (flip_x or flip_y)
            )
        with Naming("leading axes"):
            batch = broadcast_shapes(x=x[:-2], y=y[:-2])
        shape = (*batch, *x[-2:-1], *y[1:][-1:])
        return spec_of(_flipped(shape, flip_z), self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"flips": self._flips, "alpha": self.alpha}

    def extent(self) -> int:
        """A matrix that is broadcast is read again for each product, though that is quick."""
        x, y = self.x.shape, self.y.shape
        is_one_product = len(y) == 2 and not any(self._flips[::2])
        if is_one_product or not self.specs[0].size:
            return super().extent()
        batch = broadcast_shapes(x=x[:-2], y=y[:-2])
        read = max(math.prod(n or 0 for n in (*batch, *shape[-2:])) for shape in (x, y))
        return max(super().extent(), read // _READS_PER_ELEMENT)

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        flip_x, flip_y, flip_z = self._flips
        g = g.mT if flip_z else g
        if self.y.ndim == 1:
            y, g = y[:, None], g[..., None]
        if self.x.ndim == 1:
            x, g = x[None], g[..., None, :]
        dx = Mmul(g, y, transpose_y=not flip_y, transpose_z=flip_x, alpha=self.alpha).result
        if x.ndim > y.ndim == 2 and not flip_x and (inner := x.shape[-1]) and (last := g.shape[-1]):
            # One product over all the rows, in place of a matrix for each batch to be summed.
            x, g = x.reshape(-1, inner), g.reshape(-1, last)
        dy = Mmul(x, g, transpose_x=not flip_x, transpose_z=flip_y, alpha=self.alpha).result
        return [dx[..., 0, :] if self.x.ndim == 1 else dx, dy[..., 0] if self.y.ndim == 1 else dy]

    @property
    def _flips(self) -> tuple[bool, bool, bool]:
        """Which of x, y and the result really are transposed."""
        x_is_matrix, y_is_matrix = self.x.ndim > 1, self.y.ndim > 1
        return (
            self.transpose_x and x_is_matrix,
            self.transpose_y and y_is_matrix,
            self.transpose_z and x_is_matrix and y_is_matrix,
        )


class MmulBp(Multiplying, Backward, name="matmul_bp"):
    """Gradients of Mmul with respect to x and y."""

    eps: Floats

    forward = Mmul
    example = {"tensors": [[[1, 2], [3, 4]], [10, 1], [1, 1]]}


def _flipped(shape: Shape, flip: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if flip else shape
