# mypy: ignore-errors
# ruff: noqa
"""Broadcasting a tensor to a shape, and the sum that undoes it."""

from typing import Annotated

import numpy as np

from opwire.core.dtypes import DType
from opwire.core.errors import Naming
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoTensor,
    Floats,
    IArg,
    Ints,
    Numbers,
    ShapeOnly,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_broadcasts, dimensions
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.shape import Like


class BroadcastTo(Op, name="broadcast_to"):
    """x repeated to fill a shape."""

    x: Values
    shape: Annotated[IArg[Ints], AlsoTensor(1)] = ()

    tensorflow_names = ("BroadcastTo",)
    is_linear = True
    example = {"args": {"shape": [2, 3]}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        with Naming("shape"):
            shape = dimensions(self.shape)
            spec = spec_of(shape, self.x.dtype)
        check_broadcasts("x", self.x.shape, shape)
        return spec

    def vjp(self, g: Variable) -> Grads:
        return SumAs(g, self.x).results


class TileToShape(BroadcastTo, name="tile_to_shape"):
    """BroadcastTo, under another name."""


class TileToShapeBp(Expansion, name="tile_to_shape_bp"):
    """Gradient of TileToShape."""

    x: Annotated[Floats, ShapeOnly()]
    gradient: Floats

    example = {"tensors": [[0, 0], [[1, 2], [3, 4]]]}

    def expand(self, x: Variable, gradient: Variable) -> Results:
        check_broadcasts("x", x.shape, gradient.shape)
        return SumAs(gradient, x).results


class BroadcastAs(Like, name="broadcast_as"):
    """x repeated to fill the shape of y."""

    is_linear = True
    example = {"tensors": [[1, 2], [[0, 0], [0, 0]]]}

    def infer(self) -> Spec:
        check_broadcasts("x", self.x.shape, self.y.shape)
        return spec_of(self.y.shape, self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [g, 0]


class SumAs(Like, name="sum_as"):
    """x summed over the axes along which the shape of y would be broadcast to its own."""

    x: Numbers

    is_linear = True
    example = {"tensors": [[[1, 2], [3, 4]], [0, 0]]}

    def infer(self) -> Spec:
        check_broadcasts("y", self.y.shape, self.x.shape)
        return spec_of(self.y.shape, self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [BroadcastAs(g, self.x).result, 0]


def zeros_like(x: Tensor, dtype: DType | None = None) -> Variable:
    """For gradient rules: a view, which unlike ZerosAs writes nothing."""
    return BroadcastAs(np.zeros((), x.dtype if dtype is None else dtype), x).result


def ones_like(x: Tensor, dtype: DType | None = None) -> Variable:
    return BroadcastAs(np.ones((), x.dtype if dtype is None else dtype), x).result
