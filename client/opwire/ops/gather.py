"""Picking slices by index, and its gradient."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire.declare.fields import AlsoTensor, Axis, Floats, IArg, Indices, ShapeOnly, Values
from opwire.declare.op import Grads, Op
from opwire.declare.rules import match_shape, position
from opwire.errors import mismatch
from opwire.graph.variable import Variable
from opwire.tensors.spec import Shape, Spec, spec_of


class Picking(Op):
    x: Values
    indices: Indices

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
    example = {"tensors": [[10, 20, 30], [2, 0, -1]]}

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
