# mypy: ignore-errors
# ruff: noqa
"""Repeating a tensor, or its elements."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import reduce
from typing import Annotated, Any, TypeAlias

from opwire.legacy._adapter import ops
from opwire.core.errors import mismatch
from opwire.core.spec import Opaque, Shape, Spec, check_rank, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axis,
    Flag,
    Floats,
    IArg,
    Ints,
    Lists,
    Many,
    Role,
    ShapeOnly,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import match_shape, position
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.join import with_size
from opwire.legacy.shape import product

Repeats: TypeAlias = Annotated[IArg[Ints], AlsoTensor(1), AlsoNamed("reps")]


def _tiled(shape: Shape, repeat: Ints) -> Shape:
    if isinstance(repeat, Opaque) and (None in repeat.shape or repeat.size == len(shape)):
        return (None,) * len(shape)
    if not isinstance(repeat, tuple) or len(repeat) != len(shape) or min(repeat, default=0) < 0:
        raise mismatch(f"a count for each of {len(shape)} axes", repeat).within("repeat")
    return tuple(map(product, zip(shape, repeat, strict=True)))


class Tile(Op, name="tile"):
    """Copies of x side by side, as many along each axis as `repeat` says."""

    x: Values
    repeat: Repeats = ()

    tensorflow_names = onnx_names = ("Tile",)
    is_linear = True
    example = {"args": {"repeat": [2, 2]}, "tensors": [[[1, 2]]]}

    def infer(self) -> Spec:
        return spec_of(_tiled(self.x.shape, self.repeat), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return TileBp(self.x, g, self.repeat).results


class TileBp(Op, name="tile_bp"):
    """Gradient of Tile."""

    x: Annotated[Floats, ShapeOnly()]
    gradient: Floats
    repeat: Repeats = ()

    is_linear = True
    example = {"args": {"repeat": [2]}, "tensors": [[0, 0], [1, 2, 3, 4]]}

    def infer(self) -> Spec:
        match_shape("gradient", self.gradient, _tiled(self.x.shape, self.repeat), "what was tiled")
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [0, Tile(g, self.repeat).result]


class Repeat(Op, name="repeat"):
    """Each slice along an axis several times over. There is one count for all, or one for each."""

    x: Values
    repeats: Annotated[IArg[Ints], AlsoTensor(1)]
    axis: IArg[Axis]

    differs = "Like any list arg, `repeats` has at most 256 entries; Gather serves for more."
    is_linear = True
    example = {"args": {"repeats": [2, 0, 1], "axis": 0}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        at, counts = position(self.axis, self.x.shape) or 0, self.repeats
        size, total = self.x.shape[at], None
        if isinstance(counts, tuple):
            if min(counts, default=0) < 0 or (size is not None and len(counts) not in (1, size)):
                expected = (
                    f"one count, or one for each slice along axis {at} of {list(self.x.shape)}"
                )
                raise mismatch(expected, list(counts)).within("repeats")
            total = product((size, *counts)) if len(counts) == 1 else sum(counts)
        return spec_of(with_size(self.x.shape, at, total), self.x.dtype)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        values = lists.get(ArgList.I_ARGS, ())
        return {"repeats": values[:-1], "axis": values[-1]} if values else {}

    def kernel_args(self) -> dict[str, Any]:
        return self.args | {"shape": self.specs[0].shape}

    def vjp(self, g: Variable) -> Grads:
        slices = ops.Range(ops.SizeAt(self.x, self.axis).result).result
        sources = Repeat(slices, self.repeats, 0).result
        return ops.GatherBp(self.x, sources, g, axis=self.axis).results


class MeshGrid(Expansion, name="meshgrid"):
    """Each tensor, flattened, along its own axis of a grid. `cartesian` swaps the first two."""

    arrays: Annotated[Many, Role.VALUES]
    _: KW_ONLY
    cartesian: IArg[Flag] = True

    widens = False
    example = {"tensors": [[1, 2, 3], [4, 5]]}

    def expand(self, arrays: Sequence[Variable]) -> Results:
        check_rank(len(arrays))
        axes = list(range(len(arrays)))
        if self.cartesian:
            axes[:2] = axes[1::-1]
        lines = [
            array.reshape([-1 if k == axis else 1 for k in range(len(axes))])
            for array, axis in zip(arrays, axes, strict=True)
        ]
        grid = reduce(operator.eq, lines)  # Only its shape is read, so it is never computed.
        return [ops.BroadcastAs(line, grid).result for line in lines]
