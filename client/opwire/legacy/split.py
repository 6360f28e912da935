# mypy: ignore-errors
# ruff: noqa
"""Cutting one tensor into several."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.convert import typed
from opwire.core.errors import mismatch
from opwire.core.spec import Spec, spec_like, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    Axis,
    Count,
    IArg,
    Ints,
    Lists,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.signature import check_count
from opwire.ir.rules import check_axes, length, position
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.join import Concat, Stack, or_zeros, with_size
from opwire.legacy.shape import product


class Unstack(Op, name="unstack"):
    """Each slice along an axis, without that axis.

    `num` is the size of the axis, and is needed only if that is unknown until the run.
    """

    x: Values
    axis: IArg[Axis] = 0
    _: KW_ONLY
    num: IArg[Count | None] = None

    aliases = ("unpack",)
    tensorflow_names = ("Unpack",)
    differs = "An empty axis is an error, since an op has at least one output."
    is_linear = True
    example = {"tensors": [[[1, 2], [3, 4]]]}

    def infer(self) -> list[Spec]:
        shape = list(self.x.shape)
        size = shape.pop(position(self.axis, self.x.shape) or 0)
        count = self.num if size is None else size
        if not isinstance(count, int) or self.num not in (None, count):
            expected = f"the size of axis {self.axis} of {list(self.x.shape)}"
            raise mismatch(expected, self.num).within("num")
        check_count("outputs", count)
        return [spec_of(tuple(shape), self.x.dtype)] * count

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": self.axis}

    def vjp(self, *g: Variable | None) -> Grads:
        return Stack(or_zeros(g, self), self.axis).results


class Tear(Expansion, name="tear"):
    """Each sub-tensor that spans the axes, in the row-major order of the other axes."""

    x: Values
    axis: IArg[Axes]

    widens = False
    example = {"args": {"axis": [0]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def expand(self, x: Variable) -> Results:
        check_axes(self.axis, x.shape)
        assert isinstance(self.axis, tuple)
        spanned = sorted(axis % x.ndim for axis in self.axis)
        others = [axis for axis in range(x.ndim) if axis not in spanned]
        count = product(x.shape[axis] for axis in others)
        if count is None or None in x.shape:
            raise mismatch("sizes that are known as the graph is built", spec_like(x)).within("x")
        check_count("outputs", count)
        moved = ops.Permute(x, others + spanned).result
        return Unstack(moved.reshape((count, *moved.shape[len(others) :]))).results


class Splitting(Op):
    x: Values
    axis: Annotated[IArg[Axis], AlsoTensor(1)] = field(default=0, kw_only=True)

    is_linear = True

    def _sizes(self, whole: int | None) -> Sequence[int | None]:
        raise NotImplementedError

    def infer(self) -> list[Spec]:
        shape = self.x.shape
        if not shape:
            raise mismatch("a tensor with an axis", spec_like(self.x)).within("x")
        at = position(self.axis, shape)
        sizes = self._sizes(None if at is None else shape[at])
        return [spec_of(with_size(shape, at, size), self.x.dtype) for size in sizes]

    def kernel_args(self) -> dict[str, Any]:
        at = position(self.axis, self.x.shape) or 0
        return {"axis": at, "sizes": [spec.shape[at] for spec in self.specs]}

    def vjp(self, *g: Variable | None) -> Grads:
        return Concat(or_zeros(g, self), self.axis).results


class Split(Splitting, name="split"):
    """Pieces of equal size along an axis. As a tensor, the axis may also come before x."""

    num_split: Annotated[IArg[Count], AlsoNamed("num_splits")]

    tensorflow_names = ("Split",)
    example = {"args": {"num_split": 2}, "tensors": [[1, 2, 3, 4]]}

    def __post_init__(self) -> None:
        second: Any = self.axis
        if getattr(second, "ndim", 0):
            first = typed(self.x)
            if not first.shape or first.size == 1 < second.size:
                self.__dict__.update(x=second, axis=first)
        super().__post_init__()

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        return dict(zip(("num_split", "axis"), lists.get(ArgList.I_ARGS, ()), strict=False))

    @property
    def i_args(self) -> list[int]:
        return super().i_args[::-1]

    def _sizes(self, whole: int | None) -> Sequence[int | None]:
        count = self.num_split
        assert isinstance(count, int)
        check_count("num_split", count)
        if whole is not None and whole % count:
            raise mismatch(f"a divisor of the axis's size, {whole}", count).within("num_split")
        return [whole and whole // count] * count


class SplitV(Splitting, name="split_v"):
    """Pieces of the given sizes along an axis, where one -1 stands for whatever is left."""

    axis: Annotated[IArg[Axis], AlsoTensor(2)] = field(default=0, kw_only=True)
    sizes: Annotated[IArg[Ints], AlsoTensor(1)]

    tensorflow_names = ("SplitV",)
    onnx_names = ("Split",)
    differs = "The sizes must add up to the axis, so that no elements are lost unnoticed."
    example = {"args": {"sizes": [1, -1]}, "tensors": [[1, 2, 3]]}

    def _sizes(self, whole: int | None) -> Sequence[int | None]:
        sizes = self.sizes
        check_count("sizes", length(sizes))
        if not isinstance(sizes, tuple):
            return [None] * length(sizes)
        if sizes.count(-1) > 1 or min(sizes) < -1:
            raise mismatch("none that is negative, but for one -1", list(sizes)).within("sizes")
        rest = None if whole is None else whole - sum(n for n in sizes if n > 0)
        if rest and (rest < 0 or -1 not in sizes):
            raise mismatch(f"a total of the axis's size, {whole}", list(sizes)).within("sizes")
        return [rest if n == -1 else n for n in sizes]
