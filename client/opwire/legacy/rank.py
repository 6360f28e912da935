# mypy: ignore-errors
# ruff: noqa
"""Ops that pick elements by their place in sorted order."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import mismatch
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    BArg,
    Count,
    Flag,
    IArg,
    Indices,
    Lists,
    Numbers,
    TArg,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim, dimension, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.reduce import check_not_empty, reduced_axes, reduced_shape
from opwire.legacy.stretch import ones_like


class TopK(Op, name="top_k"):
    """The k largest values along the last axis, and their indices. NaN counts as the largest.

    They come largest first, or without `sorted` in their order in x. Of equal values, the first
    ones are taken.
    """

    x: Numbers
    k: Annotated[IArg[Count], AlsoTensor(1)] = 1
    _: KW_ONLY
    sorted: Annotated[BArg[Flag], AlsoNamed("need_sort")] = True

    takes_largest: ClassVar[bool] = True
    tensorflow_names = ("TopKV2",)
    onnx_names = ("TopK",)
    differs = "Equal values each count, and keep their own indices; ND4J skips or repeats some."
    example = {"args": {"k": 2}, "tensors": [[1, 5, 3, 4]]}

    def infer(self) -> list[Spec]:
        check_ndim("x", self.x, 1)
        _check_at_most("k", self.k, self.x.shape[-1])
        shape = (*self.x.shape[:-1], dimension(self.k))
        return [spec_of(shape, self.x.dtype), spec_of(shape, INT64)]

    def kernel_args(self) -> dict[str, Any]:
        return self.args | {"largest": self.takes_largest}

    def vjp(self, g: Variable, _: None) -> Grads:
        (x,) = self.operands
        row_starts = ops.CumSum(ones_like(x, INT64), exclusive=True).result[..., :1]
        flat = ops.GatherBp(x.reshape(-1), row_starts + self.results[1], g).result
        return ops.Reshapeas(flat, x).results


class BottomK(TopK, name="bottom_k"):
    """TopK for the k smallest values, smallest first. NaN still counts as the largest."""

    takes_largest, differs = False, ""


class InTopK(Op, name="in_top_k"):
    """For each row of predictions, whether fewer than k exceed the one that its target names.

    A row that holds NaN gives false.
    """

    predictions: Numbers
    targets: Indices
    k: Annotated[IArg[Count], AlsoTensor(2)]

    tensorflow_names = ("InTopK", "InTopKV2")
    differs = (
        "As in TensorFlow, all of a tie for the last place are in, so that the classes' order "
        "does not matter; and a target that is no class is an error."
    )
    example = {"args": {"k": 1}, "tensors": [[[0.1, 0.9], [0.8, 0.2]], [1, 1]]}

    def infer(self) -> Spec:
        check_ndim("predictions", self.predictions, 2, 2)
        rows = self.predictions.shape[:1]
        return spec_of(match_shape("targets", self.targets, rows, "a column of predictions"), BOOL)


class NthElement(Op, name="nth_element"):
    """The value at index n of the sorted last axis, or with `reverse` at n from the largest."""

    x: Numbers
    n: Annotated[IArg[Count], AlsoTensor(1)]
    _: KW_ONLY
    reverse: IArg[Flag] = False

    tensorflow_names = ("NthElement",)
    differs = "A row that holds NaN gives NaN; ND4J's answer depends on where the NaN is."
    example = {"args": {"n": 1}, "tensors": [[7, 1, 5, 3]]}

    def infer(self) -> Spec:
        check_ndim("x", self.x, 1)
        check_not_empty(self.x, (-1,))
        width = self.x.shape[-1]
        _check_at_most("n", self.n, width and width - 1)
        return spec_of(self.x.shape[:-1], self.x.dtype)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """ND4J has n only as a tensor, so here it follows `reverse`."""
        return dict(zip(("reverse", "n"), lists.get(ArgList.I_ARGS, ()), strict=False))

    @property
    def i_args(self) -> list[int]:
        return super().i_args[::-1]

    def vjp(self, g: Variable) -> Grads:
        return _to_the_first_equal(self.operands[0], self.result, g, (-1,))


class Percentile(Op, name="percentile"):
    """The element that is q percent of the way through the sorted axes, or through everything.

    `interpolation` chooses between two neighbours. If they are as near, "nearest" takes the lower.
    """

    x: Numbers
    q: TArg[Annotated[float, Field(ge=0, le=100)]]
    _: KW_ONLY
    interpolation: TArg[Literal["lower", "higher", "nearest"]] = "nearest"
    keep_dims: TArg[Flag] = False
    axis: IArg[Axes] = ()

    differs = NthElement.differs
    example = {"args": {"q": 50}, "tensors": [[7, 1, 5]]}

    def infer(self) -> Spec:
        check_not_empty(self.x, self.axis)
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        axes = reduced_axes(self.axis, self.x.shape) or ()
        place = self.q * (math.prod(self.x.shape[k] or 1 for k in axes) - 1) / 100
        choices = {
            "lower": math.floor(place),
            "higher": math.ceil(place),
            "nearest": math.ceil(place - 0.5),
        }
        return {"n": choices[self.interpolation], "axis": axes, "keep_dims": self.keep_dims}

    def vjp(self, g: Variable) -> Grads:
        return _to_the_first_equal(self.operands[0], self.result, g, self.axis)


def _check_at_most(name: str, count: Count, most: int | None) -> None:
    if isinstance(count, int) and most is not None and count > most:
        raise mismatch(f"at most {most} for the last axis of x", count).within(name)


def _to_the_first_equal(x: Variable, picked: Tensor, g: Variable, axis: Axes) -> Grads:
    is_equal = x == ops.SumBp(x, picked, axis=axis).result
    return ops.MaxBp(is_equal.astype(g.dtype), g, axis=axis).results
