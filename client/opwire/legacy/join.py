# mypy: ignore-errors
# ruff: noqa
"""Joining several tensors into one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Opaque, Shape, Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    Axis,
    BArg,
    Codes,
    Flag,
    Floats,
    IArg,
    Many,
    Role,
    ShapeOnly,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, match_shape, position
from opwire.ir.node import Value as Variable, constant


def with_size(shape: Shape, at: int | None, size: int | None) -> Shape:
    """The shape with another size along an axis. If that axis is unknown, so is every size."""
    return (None,) * len(shape) if at is None else (*shape[:at], size, *shape[at + 1 :])


def or_zeros(gradients: Sequence[Variable | None], op: Op) -> list[Variable]:
    """A gradient for each of an op's outputs, even those on which nothing depends."""
    pairs = zip(gradients, op.results, strict=True)
    return [ops.ZerosAs(output).result if g is None else g for g, output in pairs]


def _common(shapes: Sequence[Shape], expected: str, at: int | None = None) -> Shape:
    """All that the shapes know between them. They may differ only along the axis `at`."""
    common = shapes[0]
    for k, shape in enumerate(shapes):
        masked = tuple([None if axis == at else n for axis, n in enumerate(shape)])
        if not agree(masked, common):
            raise InvalidArgumentError(
                f"arrays[{k}]: expected {expected}, got {list(shape)} after {list(common)}"
            )
        common = tuple([n if m is None else m for m, n in zip(common, masked, strict=True)])
    return common


class Joining(Op):
    arrays: Annotated[Many, Role.VALUES]
    axis: Annotated[IArg[Axis], AlsoTensor(1), AlsoNamed("concat_dimension")] = 0
    _: KW_ONLY
    is_dynamic_axis: BArg[Flag] = False
    """In a request, it says that the last tensor is the axis."""

    is_linear = True

    def __post_init__(self) -> None:
        self.__dict__["is_dynamic_axis"] = isinstance(self.axis, Opaque)
        super().__post_init__()

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        if args.get("is_dynamic_axis") and count:
            return [*super().tensor_fields(count - 1, args), "axis"]
        return super().tensor_fields(count, args)

    def _joined(self) -> Shape:
        shapes = [array.shape or (1,) for array in self.arrays]
        if (at := position(self.axis, shapes[0])) is None:
            return _common([(None,) * len(shape) for shape in shapes], "one rank")
        common = _common(shapes, f"shapes that differ only along axis {at}", at)
        sizes = [shape[at] for shape in shapes]
        return with_size(common, at, None if None in sizes else sum(filter(None, sizes)))

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": position(self.axis, self.arrays[0].shape or (1,))}


class Concat(Joining, name="concat"):
    """The tensors end to end along an axis. A scalar counts as a vector of one."""

    aliases = ("concat_v2", "concatv2")
    tensorflow_names: ClassVar[tuple[str, ...]] = ("Concat", "ConcatV2")
    onnx_names = ("Concat",)
    example = {"tensors": [[1, 2], [3]]}

    def infer(self) -> Spec:
        return spec_of(self._joined(), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return ConcatBp(self.arrays, g, axis=self.axis).results


class ParallelConcat(Concat, name="ParallelConcat"):
    """Concat, under the name of TensorFlow's op for the first axis."""

    tensorflow_names = ("ParallelConcat",)


class ConcatBp(Joining, name="concat_bp"):
    """Gradient of Concat, with an output for each of the tensors."""

    arrays: Annotated[Many, Role.FLOATS, ShapeOnly()]
    gradient: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axis], AlsoTensor(2), AlsoNamed("concat_dimension")] = 0

    example = {"tensors": [[0, 0], [0], [1, 2, 3]]}

    def infer(self) -> list[Spec]:
        match_shape("gradient", self.gradient, self._joined(), "what was joined")
        return [spec_of(array.shape, self.operand_dtype) for array in self.arrays]

    def vjp(self, *g: Variable | None) -> Grads:
        zeros: Grads = [0] * len(g)
        return [*zeros, Concat(or_zeros(g, self), self.axis).result]


class Flatten(Expansion, name="flatten"):
    """The elements of all the tensors in one vector."""

    arrays: Annotated[Many, Role.VALUES]
    _: KW_ONLY
    order: Annotated[IArg[Literal["c", "f"]], Codes((ord("c"), ord("f")))] = "c"

    widens = False
    example = {"tensors": [[[1, 2], [3, 4]], [5]]}

    def expand(self, arrays: Sequence[Variable]) -> Results:
        vectors = [ops.Reshape(array, -1, order=self.order).result for array in arrays]
        return Concat(vectors).results if len(vectors) > 1 else vectors


class Stack(Op, name="stack"):
    """Tensors of one shape, side by side along a new axis."""

    arrays: Annotated[Many, Role.VALUES]
    axis: IArg[Axis] = 0

    aliases = ("Pack", "pack")
    tensorflow_names = ("Pack",)
    is_linear = True
    example = {"args": {"axis": 1}, "tensors": [[1, 2], [3, 4]]}

    def infer(self) -> Spec:
        shape = _common([array.shape for array in self.arrays], "one shape")
        at = position(self.axis, (len(self.arrays), *shape))
        return spec_of((*shape[:at], len(self.arrays), *shape[at:]), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return ops.Unstack(g, self.axis, num=len(self.arrays)).results


class ParallelStack(Expansion, name="parallel_stack"):
    """Stack along a new first axis."""

    arrays: Annotated[Many, Role.VALUES]

    widens = False
    example = {"tensors": [[1, 2], [3, 4]]}

    def expand(self, arrays: Sequence[Variable]) -> Results:
        return Stack(arrays).results
