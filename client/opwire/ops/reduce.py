"""Reductions along axes."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire import ops
from opwire.declare.fields import (
    AlsoTensor,
    ArgList,
    Axes,
    BArg,
    Flag,
    Floats,
    IArg,
    Lists,
    Numbers,
)
from opwire.declare.op import Grads, Op
from opwire.declare.op_type import OpType
from opwire.declare.rules import check_axes, length
from opwire.errors import mismatch
from opwire.graph.variable import Variable
from opwire.tensors.dtypes import INT64
from opwire.tensors.spec import Shape, Spec, spec_of


class OverAxes(Op):
    """With no axis, a reduction covers them all."""

    _: KW_ONLY
    keep_dims: BArg[Flag] = False

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """ND4J looks for keepDims in tArgs if there are no bArgs."""
        flags = lists.get(ArgList.B_ARGS) or lists.get(ArgList.T_ARGS, ())
        return super().read_lists(lists | {ArgList.B_ARGS: flags})


def reduced_axes(axes: Axes, shape: Shape) -> tuple[int, ...] | None:
    """In order and counted from the front, or None while their values are unknown."""
    if not length(axes):
        return tuple(range(len(shape)))
    check_axes(axes, shape)
    return tuple(sorted(axis % len(shape) for axis in axes)) if isinstance(axes, tuple) else None


def reduced_shape(shape: Shape, axes: Axes, keep_dims: bool) -> Shape:
    chosen = reduced_axes(axes, shape)
    if chosen is None:
        if length(axes) > len(shape):
            raise mismatch(f"at most {len(shape)} axes", axes).within("axis")
        return (None,) * (len(shape) - (0 if keep_dims else length(axes)))
    if keep_dims:
        return tuple([1 if axis in chosen else n for axis, n in enumerate(shape)])
    return tuple([n for axis, n in enumerate(shape) if axis not in chosen])


class Reduction(OverAxes):
    x: Numbers
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.x.shape), "keep_dims": self.keep_dims}


class Sum(Reduction, name="reduce_sum"):
    """The sum along the axes, or of everything if there are none."""

    op_type, op_num = OpType.REDUCE_SAME, 0
    tensorflow_names = ("Sum",)
    onnx_names = ("ReduceSum",)

    def vjp(self, g: Variable) -> Grads:
        return ops.SumBp(self.x, g, **self.args).results


class Mean(Reduction, name="reduce_mean"):
    """The mean along the axes, or of everything if there are none."""

    x: Floats

    op_type, op_num = OpType.REDUCE_FLOAT, 0
    tensorflow_names = ("Mean",)
    onnx_names = ("ReduceMean",)

    def vjp(self, g: Variable) -> Grads:
        return ops.MeanBp(self.x, g, **self.args).results


class ReduceMax(Reduction, name="reduce_max"):
    """The largest value along the axes, or of all if there are none."""

    shared_name = "Max"
    op_type, op_num = OpType.REDUCE_SAME, 1
    tensorflow_names = ("Max",)
    onnx_names = ("ReduceMax",)

    def vjp(self, g: Variable) -> Grads:
        return ops.MaxBp(self.x, g, **self.args).results


class ReduceMin(Reduction, name="reduce_min"):
    """The smallest value along the axes, or of all if there are none."""

    shared_name = "Min"
    op_type, op_num = OpType.REDUCE_SAME, 2
    tensorflow_names = ("Min",)
    onnx_names = ("ReduceMin",)

    def vjp(self, g: Variable) -> Grads:
        return ops.MinBp(self.x, g, **self.args).results


class ArgMax(Reduction, name="argmax"):
    """Where the first largest value is, counted in row-major order over the axes."""

    tensorflow_names = onnx_names = ("ArgMax",)

    def infer(self) -> Spec:
        if any(self.x.shape[axis] == 0 for axis in reduced_axes(self.axis, self.x.shape) or ()):
            raise mismatch("axes that are not empty", list(self.x.shape)).within("x")
        return spec_of(super().infer().shape, INT64)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """Here ND4J does not look in tArgs."""
        return super().read_lists(lists | {ArgList.T_ARGS: ()})
