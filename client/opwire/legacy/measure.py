# mypy: ignore-errors
# ruff: noqa
"""A tensor's shape as a tensor, and sums on shapes that are held so."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import ml_dtypes

from opwire.core.dtypes import BOOL, INT64, NAMES, as_dtype, is_float, promote
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import MAX_RANK, Spec, Tensor, check_rank, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    Axes,
    Axis,
    BArg,
    DTypeName,
    Flag,
    IArg,
    Indices,
    Many,
    Role,
    Shaped,
)
from opwire.legacy._adapter import Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import check_axes, check_ndim, check_scalar, length, position
from opwire.ir.node import Value as Variable, constant

_INT64: Any = "int64"  # A checker would not take a plain name as the default of a dtype.


class Measure(Op):
    x: Shaped

    example = {"tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        return spec_of((), INT64)

    def extent(self) -> int:
        return self.specs[0].size


class Shape(Measure, name="shape_of"):
    """The size of each axis."""

    _: KW_ONLY
    dtype: Annotated[IArg[DTypeName], AlsoNamed("data_type")] = _INT64

    aliases = ("shape",)
    tensorflow_names = onnx_names = ("Shape",)

    def infer(self) -> Spec:
        if self.dtype == BOOL:
            raise InvalidArgumentError("dtype: expected a dtype of numbers, got bool")
        longest = max(filter(None, self.x.shape), default=0)
        limits: Any = ml_dtypes.finfo
        check_scalar("x's shape", longest, self.dtype)
        if is_float(self.dtype) and longest > 2 ** (limits(self.dtype).nmant + 1):
            raise mismatch(f"one that counts up to {longest}", NAMES[self.dtype]).within("dtype")
        return spec_of((self.x.ndim,), self.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"answer": self.x.shape}


class ShapeN(Expansion, name="shapes_of"):
    """The shape of each tensor."""

    arrays: Annotated[Many, Role.SHAPE]

    aliases = ("shape_n",)
    tensorflow_names = ("ShapeN",)
    example = {"tensors": [[1, 2, 3], [[4], [5]]]}

    def expand(self, arrays: Sequence[Variable]) -> Results:
        return [Shape(array).result for array in arrays]


class Size(Measure, name="size"):
    """The number of elements."""

    tensorflow_names = onnx_names = ("Size",)

    def kernel_args(self) -> dict[str, Any]:
        return {"answer": self.x.size}


class SizeAt(Measure, name="size_at"):
    """The size of one axis."""

    axis: Annotated[IArg[Axis], AlsoTensor(1), AlsoNamed("dimension")]

    example = {"args": {"axis": -1}, **Measure.example}

    def infer(self) -> Spec:
        position(self.axis, self.x.shape)
        return super().infer()

    def kernel_args(self) -> dict[str, Any]:
        return {"answer": self.x.shape[position(self.axis, self.x.shape) or 0]}


class Rank(Measure, name="rank"):
    """The number of axes, as an int32."""

    tensorflow_names = ("Rank",)

    def infer(self) -> Spec:
        return spec_of((), as_dtype("int32"))

    def kernel_args(self) -> dict[str, Any]:
        return {"answer": self.x.ndim}


def _rank(name: str, shape: Tensor) -> int | None:
    """Of the shape that a tensor holds."""
    if sum(n != 1 for n in shape.shape) > 1:
        check_ndim(name, shape, 1, 1)
    check_rank(shape.size)
    return None if None in shape.shape else shape.size


class TwoShapes(Op):
    x: Indices
    y: Indices

    example = {"tensors": [[2, 1, 3], [4, 1]]}

    def infer(self) -> Spec | list[Spec]:
        first, second = _rank("x", self.x), _rank("y", self.y)
        rank = None if first is None or second is None else max(first, second)
        return spec_of((rank,), promote(frozenset({self.x.dtype, self.y.dtype}), False))


class BroadcastDynamicShape(TwoShapes, name="broadcast_dynamic_shape"):
    """The shape to which the shapes x and y broadcast."""

    tensorflow_names = ("BroadcastArgs",)


class BroadcastGradientArgs(TwoShapes, name="broadcastgradientargs"):
    """For each of the shapes x and y, the axes that broadcasting them adds or stretches."""

    aliases = tensorflow_names = ("BroadcastGradientArgs",)
    op_type, op_num = OpType.BROADCAST, 0
    differs = "ND4J declares it but cannot run it."

    def infer(self) -> list[Spec]:
        super().infer()
        return [spec_of((None,), INT64)] * 2

    def largest(self) -> list[Spec]:
        return [spec_of((MAX_RANK,), INT64)] * 2


class ReductionShape(Op, name="evaluate_reduction_shape"):
    """The shape that reducing a tensor of this shape would give. No axis means all of them.

    With `old_format`, axes of size 1 are kept so that there are at least two.
    """

    shape: Indices
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()
    _: KW_ONLY
    keep_dims: BArg[Flag] = False
    old_format: BArg[Flag] = False

    example = {"args": {"axis": [1]}, "tensors": [[5, 3, 4]]}

    def infer(self) -> Spec:
        if (rank := _rank("shape", self.shape)) is None:
            return spec_of((None,), INT64)
        check_axes(self.axis, (None,) * rank)
        if length(self.axis) > rank:
            raise mismatch(f"at most {rank} axes", self.axis).within("axis")
        left = rank if self.keep_dims else rank - (length(self.axis) or rank)
        return spec_of((max(left, 2 * self.old_format),), INT64)

    def kernel_args(self) -> dict[str, Any]:
        assert isinstance(self.axis, tuple)
        axes = range(self.shape.size)
        reduced = [axis % len(axes) for axis in self.axis] or axes
        kept = [None if axis in reduced else axis for axis in axes]
        if not self.keep_dims:
            kept = [axis for axis in kept if axis is not None]
        ones = [None] * (self.specs[0].size - len(kept))
        return {"kept": ones + kept if 0 in reduced else kept + ones}
