"""Linear algebra."""

from dataclasses import KW_ONLY
from typing import Any

from opwire.declare.fields import Flag, IArg, Numbers, OptionalNumber, TArg
from opwire.declare.op import Grads, Op
from opwire.declare.rules import agree, broadcast_shapes, check_scalar
from opwire.errors import InvalidArgumentError, Naming
from opwire.graph.variable import Variable
from opwire.tensors.spec import Shape, Spec, spec_of


class Mmul(Op, name="matmul"):
    """The matrix product, times alpha. Leading axes broadcast, and a vector is never transposed."""

    x: Numbers
    y: Numbers
    _: KW_ONLY
    transpose_x: IArg[Flag] = False
    transpose_y: IArg[Flag] = False
    transpose_z: IArg[Flag] = False
    alpha: TArg[OptionalNumber] = 1

    aliases = ("gemm", "gemv", "mMul", "mmul")
    tensorflow_names = ("MatMul", "BatchMatMul", "BatchMatMulV2")
    onnx_names = ("MatMul",)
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


def _flipped(shape: Shape, flip: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if flip else shape
