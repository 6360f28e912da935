# mypy: ignore-errors
# ruff: noqa
"""Picking slices by index, and its gradient."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Shape, Spec, describe, spec_of
from opwire.legacy._fields import (
    AlsoTensor,
    ArgList,
    Axis,
    Floats,
    IArg,
    Indices,
    Lists,
    ShapeOnly,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import match_shape, position
from opwire.ir.node import Value as Variable, constant


class Picking(Op):
    x: Values
    indices: Indices

    is_linear = True

    def _picked(self, axis: Axis) -> Shape:
        shape = self.x.shape
        if not shape:
            raise mismatch("a tensor with an axis", self.x).within("x")
        if (at := position(axis, shape)) is None:
            return (None,) * (len(shape) - 1 + self.indices.ndim)
        return (*shape[:at], *self.indices.shape, *shape[at + 1 :])


class Gather(Picking, name="gather"):
    """The slices along an axis that the indices name. A negative index counts from the end."""

    _: KW_ONLY
    axis: Annotated[IArg[Axis], AlsoTensor(2)] = 0

    tensorflow_names = ("Gather", "GatherV2")
    onnx_names = ("Gather",)
    differs = "Indices are always checked, whatever `checkIndices` says."
    example = {"tensors": [[10, 20, 30], [2, 0, -1]]}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """The indices may follow the axis, and one alone is a scalar."""
        named, indices = super().read_lists(lists), lists.get(ArgList.I_ARGS, ())[1:]
        return named | {"indices": indices if indices[1:] else indices[0]} if indices else named

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        return ["x"] if count == 1 and "indices" in args else super().tensor_fields(count, args)

    def infer(self) -> Spec:
        return spec_of(self._picked(self.axis), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [GatherBp(self.x, self.indices, g, axis=self.axis).result, None]


class GatherBp(Picking, name="gather_bp"):
    """Gradient of Gather, in which a slice that was picked several times gets the sum."""

    x: Annotated[Floats, ShapeOnly()]
    gradient: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axis], AlsoTensor(3)] = 0

    example = {"tensors": [[0, 0, 0], [2, 0, -1], [1, 2, 3]]}

    def infer(self) -> Spec:
        match_shape("gradient", self.gradient, self._picked(self.axis), "what was gathered")
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [0, None, Gather(g, self.indices, axis=self.axis).result]


class GatherNd(Op, name="gather_nd"):
    """The slices that the indices name, whose last axis holds a place along x's leading axes.

    A negative index counts from the end.
    """

    x: Values
    indices: Indices

    tensorflow_names = ("GatherNd",)
    onnx_names = ("GatherND",)
    differs = Gather.differs
    is_linear = True
    example = {"tensors": [[[1, 2], [3, 4]], [[1, 0], [0, -1]]]}

    def infer(self) -> Spec:
        *outer, depth = self.indices.shape or (None,)
        if depth is None or depth > self.x.ndim:
            expected = f"a last axis of a known size, at most {self.x.ndim}"
            raise InvalidArgumentError(
                f"indices: expected {expected}, got {describe(self.indices)}"
            )
        return spec_of((*outer, *self.x.shape[depth:]), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [ops.ScatterNdAdd(ops.ZerosAs(self.x).result, self.indices, g).result, None]
