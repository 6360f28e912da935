# mypy: ignore-errors
# ruff: noqa
"""Products of tensors, of vectors and of lists of matrices."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    Flag,
    Floats,
    IArg,
    Lists,
    Many,
    Numbers,
    Role,
    Scalar,
    Shaped,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import agree, broadcast, check_axes, check_ndim
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.scaling import Fma

# The codes of CBLAS.
_TRANSPOSES = {111: False, 112: True}

AxesOfX: TypeAlias = Annotated[IArg[Axes], AlsoNamed("dimensions_x")]
AxesOfY: TypeAlias = Annotated[IArg[Axes], AlsoNamed("dimensions_y")]


class Contracting(Op):
    """It has the args `axis_x` and `axis_y`."""

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """Each list of axes follows its own length."""
        rest, named = list(lists.get(ArgList.I_ARGS, ())), {}
        for name in ("axis_x", "axis_y") if rest else ():
            if not rest or rest[0] not in tuple(range(min(len(rest), 256))):
                raise mismatch("a count and then that many axes", rest).within(name)
            end = 1 + int(rest[0])
            named[name], rest = rest[1:end], rest[end:]
        return named

    @property
    def i_args(self) -> list[int]:
        axes = self.args["axis_x"], self.args["axis_y"]
        return [entry for listed in axes for entry in (len(listed), *listed)]


class TensorMmul(Contracting, name="tensormmul"):
    """The products of x and y, summed over pairs of axes. The other axes of x come first."""

    x: Numbers
    y: Numbers
    axis_x: AxesOfX
    axis_y: AxesOfY

    aliases = ("tensordot",)
    example = {"args": {"axis_x": [0], "axis_y": [0]}, "tensors": [[[1, 2], [3, 4]], [10, 1]]}

    def infer(self) -> Spec:
        kept, summed = [], []
        for name, tensor in self.keyed_inputs.items():
            with Naming(f"axis_{name}"):
                free, paired = self._axes(name)
            kept += [tensor.shape[axis] for axis in free]
            summed.append([tensor.shape[axis] for axis in paired])
        if not agree(*summed):
            raise InvalidArgumentError(
                "expected axis_x and axis_y to name axes of the same sizes, "
                f"got {summed[0]} and {summed[1]}"
            )
        return spec_of(tuple(kept), self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"x_axes": self._axes("x"), "y_axes": self._axes("y")}

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        (free_x, paired_x), (free_y, paired_y) = self._axes("x"), self._axes("y")
        # Paired axes come out in the order that their partners have in the other operand.
        pairs = list(zip(paired_x, paired_y, strict=True))
        in_dx = [*free_x, *[own for own, _ in sorted(pairs, key=lambda pair: pair[1])]]
        in_dy = [*[own for _, own in sorted(pairs)], *free_y]
        dx = TensorMmul(g, y, range(len(free_x), g.ndim), free_y).result
        dy = TensorMmul(x, g, free_x, range(len(free_x))).result
        return [_in_order(dx, in_dx), _in_order(dy, in_dy)]

    def _axes(self, name: str) -> tuple[list[int], list[int]]:
        """An operand's axes that stay, and those that are summed over."""
        shape, axes = self.keyed_inputs[name].shape, self.args[f"axis_{name}"]
        check_axes(axes, shape)
        paired = [axis % len(shape) for axis in axes]
        return [axis for axis in range(len(shape)) if axis not in paired], paired


def _in_order(x: Variable, axes: list[int]) -> Variable:
    return ops.Permute(x, [axes.index(axis) for axis in range(x.ndim)]).result


class TensorMmulBp(Contracting, Backward, name="tensormmul_bp"):
    """Gradients of TensorMmul with respect to x and y."""

    x: Floats
    y: Floats
    grad_at_output: Floats
    axis_x: AxesOfX
    axis_y: AxesOfY

    forward = TensorMmul
    differs = (
        "It pairs the axes as the product does. Given one value, ND4J multiplies it by the other "
        "operand element by element, whatever the axes."
    )
    example = {"args": {"axis_x": [0], "axis_y": [0]}, "tensors": [[1, 2], [3, 4], 10]}


class BatchMmul(Fused, name="batched_gemm"):
    """The product of each matrix in one list with its fellow in another, times alpha.

    `alpha` is one number, or one for each product. `beta` has no effect, since an output has no
    earlier contents to scale.
    """

    alpha: Floats
    beta: Shaped
    matrices_a: Annotated[Many, Role.FLOATS]
    matrices_b: Annotated[Many, Role.FLOATS]
    _: KW_ONLY
    transpose_a: IArg[Flag] = False
    transpose_b: IArg[Flag] = False

    differs = (
        "Sizes come from the shapes and a flag transposes the matrix as it is sent, since "
        "tensors have no memory order for ND4J's sizes and strides to describe."
    )
    example = {"tensors": [1, 0, [[1, 2]], [[3, 4]], [[10], [1]], [[1], [-1]]]}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        return {
            name: _TRANSPOSES[code] if code in tuple(_TRANSPOSES) else code
            for name, code in super().read_lists(lists).items()
        }

    def expand(
        self,
        alpha: Variable,
        beta: Variable,
        matrices_a: tuple[Variable, ...],
        matrices_b: tuple[Variable, ...],
    ) -> Results:
        count = len(matrices_a)
        if len(matrices_b) != count:
            raise mismatch(f"{count} matrices, as in matrices_a", len(matrices_b)).within(
                "matrices_b"
            )
        if alpha.size not in (1, count):
            raise mismatch(f"one number, or {count}", alpha).within("alpha")
        alphas = ops.BroadcastTo(alpha.reshape(-1), count).result
        products = []
        for k, (a, b) in enumerate(zip(matrices_a, matrices_b, strict=True)):
            check_ndim(f"matrices_a[{k}]", a, 2, 2)
            check_ndim(f"matrices_b[{k}]", b, 2, 2)
            with Naming(f"matrices_a[{k}] and matrices_b[{k}]"):
                product = ops.Mmul(a, b, transpose_x=self.transpose_a, transpose_y=self.transpose_b)
            products.append(product.result * alphas[k])
        return products


class Cross(Op, name="cross"):
    """The cross product of the vectors of three in the last axis. Leading axes broadcast."""

    a: Numbers
    b: Numbers

    tensorflow_names = ("Cross",)
    example = {"tensors": [[1, 0, 0], [0, 1, 0]]}

    def infer(self) -> Spec:
        for name, tensor in self.keyed_inputs.items():
            if not agree(tensor.shape[-1:], [3]):
                raise mismatch("a last axis of size 3", tensor).within(name)
        return spec_of((*broadcast(a=self.a, b=self.b)[:-1], 3), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        a, b = self.operands
        return [Cross(b, g).result, Cross(g, a).result]


class Axpy(Expansion, name="axpy"):
    """p * x + y."""

    x: Floats
    y: Floats
    _: KW_ONLY
    p: Annotated[TArg[Scalar], AlsoTensor(2), AlsoNamed("alpha")] = 1

    op_type, op_num = OpType.TRANSFORM_SAME, 10
    differs = (
        "It scales x, as BLAS and ND4J's Java class do, and reads a third input; ND4J's custom op "
        "scales y and ignores that input."
    )
    example = {"args": {"p": 10}, "tensors": [[1, 2, 3], [4, 5, 6]]}

    def expand(self, x: Variable, y: Variable) -> Results:
        broadcast(x=x, y=y)
        p = self.p.reshape(()).astype(x.dtype) if isinstance(self.p, Variable) else self.p
        return Fma(x, p, y).result
