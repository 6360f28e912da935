# mypy: ignore-errors
# ruff: noqa
"""Reductions along axes."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT32, INTEGERS, NAMES, DType, promote
from opwire.core.errors import mismatch
from opwire.core.literals import holds
from opwire.core.spec import Shape, Spec, Tensor, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import (
    ABSENT,
    AlsoTensor,
    ArgList,
    Axes,
    BArg,
    DArg,
    DTypeName,
    Flag,
    Floats,
    IArg,
    Lists,
    Numbers,
    OptionalDType,
    TArg,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import check_axes, length
from opwire.legacy._adapter import signature_of
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where

_INT64: Any = "int64"  # A checker would not take a plain default for a DTypeName.
_EVERY_AXIS = 2**31 - 1  # As Java spells it.


class OverAxes(Op):
    """With no axis, a reduction covers them all."""

    _: KW_ONLY
    keep_dims: BArg[Flag] = False

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """With no bArgs, ND4J looks for the flags in tArgs, unless those have another use."""
        if list(lists.get(ArgList.I_ARGS, ())) == [_EVERY_AXIS]:
            lists = lists | {ArgList.I_ARGS: ()}
        uses_t_args = any(arg.arg_list is ArgList.T_ARGS for arg in signature_of(cls).args.values())
        if not (uses_t_args or lists.get(ArgList.B_ARGS)):
            lists = lists | {ArgList.B_ARGS: lists.get(ArgList.T_ARGS, ())}
        return super().read_lists(lists)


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


def reduced_count(x: Variable, axes: Axes, dtype: DType | None = None) -> Variable:
    """How many of x's elements go into each result, as a scalar, by default in its dtype."""
    chosen = reduced_axes(axes, x.shape)
    if chosen is not None and None not in (sizes := [x.shape[axis] for axis in chosen]):
        count = constant(np.array(math.prod(n or 0 for n in sizes)))
    else:
        places: Any = chosen or axes
        count = Prod(ops.Gather(ops.Shape(x).result, places).result).result
    return count.astype(x.dtype if dtype is None else dtype)


def check_not_empty(x: Tensor, axes: Axes) -> None:
    """For ops that pick an element."""
    if any(x.shape[axis] == 0 for axis in reduced_axes(axes, x.shape) or ()):
        raise mismatch("axes that are not empty", list(x.shape)).within("x")


class Reduction(OverAxes):
    x: Numbers
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.x.shape), "keep_dims": self.keep_dims}


class FloatFormula(Expansion, Reduction):
    """A float-valued reduction that is written in terms of others."""

    x: Floats


class Sum(Reduction, name="reduce_sum"):
    """The sum along the axes, or of everything if there are none."""

    op_type, op_num = OpType.REDUCE_SAME, 0
    tensorflow_names = ("Sum",)
    onnx_names = ("ReduceSum",)
    differs = (
        "Like every reduction here, with no axis it reduces an empty tensor to one value, as "
        "NumPy does, and `keep_dims` keeps a vector's axis. ND4J gives an empty tensor in the one "
        "case and a scalar in the other."
    )

    is_linear = True

    def vjp(self, g: Variable) -> Grads:
        return ops.SumBp(self.x, g, **self.args).results


class Mean(Reduction, name="reduce_mean"):
    """The mean along the axes, or of everything if there are none."""

    x: Floats

    op_type, op_num = OpType.REDUCE_FLOAT, 0
    tensorflow_names = ("Mean",)
    onnx_names = ("ReduceMean",)
    keeps_wide_integers = True
    is_linear = True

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


class Prod(Reduction, name="reduce_prod"):
    """The product along the axes, or of everything if there are none."""

    op_type, op_num = OpType.REDUCE_SAME, 3
    tensorflow_names = ("Prod",)
    onnx_names = ("ReduceProd",)

    def vjp(self, g: Variable) -> Grads:
        return ops.ProdBp(self.x, g, **self.args).results


class LogSumExp(Reduction, name="reduce_logsumexp"):
    """ln(sum(exp(x))) along the axes, without overflow."""

    x: Floats
    _: KW_ONLY
    keep_dims: TArg[Flag] = False

    onnx_names = ("ReduceLogSumExp",)
    differs = (
        "Each sum is shifted by its own largest term, where ND4J shifts all by the tensor's and "
        "so gives -inf for those far below it."
    )

    def vjp(self, g: Variable) -> Grads:
        """A softmax, since exp(x - result) would carry the rounding of a large result."""
        (x,) = self.operands
        x = x.astype(promote(frozenset({x.dtype, FLOAT32}), True))
        # The shift's own gradient is 0 on paper. It cancels the rounding in the largest term's,
        # which would be most of a small second derivative.
        top = x.max(self.axis, keep_dims=True)
        terms = ops.Exp(where(ops.IsInf(top).result & (x == top), 0, x - top)).result
        share = g / terms.sum(self.axis, keep_dims=self.keep_dims)
        return [terms * ops.SumBp(x, share, axis=self.axis).result]


class IndexReduction(Reduction):
    _: KW_ONLY
    dtype: DArg[DTypeName] = _INT64

    differs = "`keep_dims` holds with no axis too, as in NumPy, where ND4J gives a scalar."

    def infer(self) -> Spec:
        check_not_empty(self.x, self.axis)
        count = math.prod(self.x.shape[k] or 1 for k in reduced_axes(self.axis, self.x.shape) or ())
        if self.dtype not in INTEGERS or not holds(self.dtype, count - 1):
            expected = f"an integer dtype that holds {count - 1}"
            raise mismatch(expected, NAMES[self.dtype]).within("dtype")
        return spec_of(super().infer().shape, self.dtype)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """Here ND4J does not look in tArgs."""
        return super().read_lists(lists | {ArgList.T_ARGS: ()})


class ArgMax(IndexReduction, name="argmax"):
    """Where the first largest value is, counted in row-major order over the axes."""

    tensorflow_names = onnx_names = ("ArgMax",)


class ArgMin(IndexReduction, name="argmin"):
    """Where the first smallest value is, counted in row-major order over the axes."""

    tensorflow_names = onnx_names = ("ArgMin",)


class IsMax(Op, name="ismax"):
    """1 at the first largest value along the axes, or of all if there are none, and 0 elsewhere."""

    x: Values
    _: KW_ONLY
    axis: IArg[Axes] = ()
    dtype: DArg[OptionalDType] = ABSENT

    aliases = ("IsMax",)
    example = Reduction.example

    def infer(self) -> Spec:
        check_axes(self.axis, self.x.shape or (1,))  # ND4J lets a scalar pass for a vector.
        return spec_of(self.x.shape, self.x.dtype if self.dtype is None else self.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.x.shape) if self.x.ndim else ()}

    def vjp(self, g: Variable) -> Grads:
        return [0]
