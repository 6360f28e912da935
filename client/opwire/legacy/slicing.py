# mypy: ignore-errors
# ruff: noqa
"""Ops that take part of a tensor, and their gradients."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from itertools import islice
from typing import Annotated, Any, TypeAlias

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._fields import (
    AlsoTensor,
    ArgList,
    Floats,
    IArg,
    Ints,
    Lists,
    Mask,
    ShapeOnly,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import length
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.loose_gradient import check_loosely, is_one_value, shaped_as

Index: TypeAlias = tuple[Any, ...]
"""Integers, slices, None and one Ellipsis, as NumPy takes them."""


class Window(Op):
    """A view of x that follows from its shape and from lists of integers."""

    x: Values

    is_linear = True

    def _index(self) -> Index:
        raise NotImplementedError

    def _window(self) -> Shape:
        index, shape = self._index(), self.x.shape
        skipped = len(shape) - sum(entry is not None and entry is not ... for entry in index)
        if skipped < 0:
            raise InvalidArgumentError(
                f"expected at most {len(shape)} indices for shape {list(shape)}, "
                f"got {len(shape) - skipped}"
            )
        is_known = len(self.tensors) == len(self.inputs)
        result: list[int | None] = []
        sizes = iter(shape)
        for entry in index:
            if entry is None:
                result.append(1)
            elif entry is ...:
                result += islice(sizes, skipped)
            elif (size := next(sizes)) is None or not is_known:
                result += [None] * isinstance(entry, slice)
            elif isinstance(entry, slice):
                result.append(len(range(size)[entry]))
            elif not -size <= entry < size:
                raise InvalidArgumentError(f"index {entry} is outside an axis of size {size}")
        return tuple(result)

    def infer(self) -> Spec:
        return spec_of(self._window(), self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"index": self._index()}

    def _lists(self, *names: str) -> list[tuple[int, ...]]:
        """List args of one length. Ones stand in for values that are not known yet."""
        lists = [getattr(self, name) for name in names]
        if len(set(lengths := list(map(length, lists)))) > 1:
            raise InvalidArgumentError(
                f"{', '.join(names)}: expected lists of one length, got lengths {lengths}"
            )
        return [ints if isinstance(ints, tuple) else (1,) * lengths[0] for ints in lists]


class WindowBp(Window):
    """As in ND4J, the gradient may be one value for the whole slice."""

    x: Annotated[Floats, ShapeOnly()]
    gradient: Floats

    def infer(self) -> Spec:
        window = self._window()
        if not is_one_value(self.gradient):
            check_loosely("gradient", self.gradient, window, "the slice")
        return spec_of(self.x.shape, self.operand_dtype)


def _split(values: Sequence[Any], *names: str) -> dict[str, Any]:
    """ND4J lays lists of one length end to end."""
    count, surplus = divmod(len(values), len(names))
    if surplus:
        raise mismatch(f"as many entries for each of {', '.join(names)}", values).within("iArgs")
    return {name: values[k * count : (k + 1) * count] for k, name in enumerate(names) if count}


class Box(Window):
    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        return _split(lists.get(ArgList.I_ARGS, ()), "begin", "size")

    def _index(self) -> Index:
        begin, size = self._lists("begin", "size")
        if len(begin) != self.x.ndim:
            raise mismatch(f"an entry for each of {self.x.ndim} axes", list(begin)).within("begin")
        is_known = len(self.tensors) == len(self.inputs)
        for start, count, room in zip(begin, size, self.x.shape, strict=True):
            overruns = is_known and room is not None and start + max(count, 0) > room
            if start < 0 or count < -1 or overruns:
                raise InvalidArgumentError(
                    f"expected a slice inside {list(self.x.shape)}, "
                    f"got begin {list(begin)} and size {list(size)}"
                )
        pairs = zip(begin, size, strict=True)
        return (*(slice(start, None if n == -1 else start + n) for start, n in pairs), ...)


class Slice(Box, name="slice"):
    """`size` elements from `begin` on, along each axis. A size of -1 takes all that are left."""

    begin: Annotated[IArg[Ints], AlsoTensor(1)] = ()
    size: Annotated[IArg[Ints], AlsoTensor(2)] = ()

    tensorflow_names = ("Slice",)
    differs = "Half of iArgs are `begin` and half `size`, so a surplus entry is an error."
    example = {"args": {"begin": [0, 1], "size": [-1, 2]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def vjp(self, g: Variable) -> Grads:
        return SliceBp(self.x, g, **self.args).results


class SliceBp(WindowBp, Box, name="slice_bp"):
    """Gradient of Slice."""

    begin: Annotated[IArg[Ints], AlsoTensor(1)] = ()
    size: Annotated[IArg[Ints], AlsoTensor(2)] = ()

    example = {"args": {"begin": [1], "size": [2]}, "tensors": [[0, 0, 0, 0], [5, 6]]}

    def vjp(self, g: Variable) -> Grads:
        return [0, shaped_as(Slice(g, **self.args).result, self.gradient)]


class Strided(Window):
    """Bit k of a mask is about entry k of the lists, as in TensorFlow."""

    _: KW_ONLY
    begin_mask: IArg[Mask] = 0
    ellipsis_mask: IArg[Mask] = 0
    end_mask: IArg[Mask] = 0
    new_axis_mask: IArg[Mask] = 0
    shrink_axis_mask: IArg[Mask] = 0

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        values = lists.get(ArgList.I_ARGS, ())
        masks = super().read_lists({ArgList.I_ARGS: values[:5]})
        return masks | _split(values[5:], "begin", "end", "strides")

    @property
    def i_args(self) -> list[int]:
        return super().i_args + [1] * length(self.args["begin"]) * self._lacks_strides

    @property
    def _lacks_strides(self) -> bool:
        return not length(self.args["strides"])

    def _index(self) -> Index:
        index: list[Any] = []
        names = ("begin", "end") if self._lacks_strides else ("begin", "end", "strides")
        for k, (begin, end, *given) in enumerate(zip(*self._lists(*names), strict=True)):
            (step,) = given or [1]
            bit = 1 << k
            if self.ellipsis_mask & bit:
                index.append(...)
            elif self.new_axis_mask & bit:
                index.append(None)
            elif self.shrink_axis_mask & bit:
                index.append(begin)
            elif step:
                start = None if self.begin_mask & bit else begin
                index.append(slice(start, None if self.end_mask & bit else end, step))
            else:
                raise InvalidArgumentError("strides: expected no stride of 0")
        if index.count(...) > 1:
            raise InvalidArgumentError("ellipsis_mask: expected one ellipsis at most")
        return tuple(index) if ... in index else (*index, ...)


class StridedSlice(Strided, name="strided_slice"):
    """x[begin:end:strides] along each axis, with masks for NumPy's other kinds of index.

    Without strides, each is 1.
    """

    begin: Annotated[IArg[Ints], AlsoTensor(1)]
    end: Annotated[IArg[Ints], AlsoTensor(2)]
    strides: Annotated[IArg[Ints], AlsoTensor(3)] = ()

    aliases = ("stridedslice",)
    tensorflow_names = ("StridedSlice",)
    differs = (
        "As in NumPy, ends past an axis are clamped, an empty slice keeps its axes, and a negative "
        "stride goes backwards, where ND4J loses that axis's range."
    )
    example = {"args": {"begin": [3], "end": [0], "strides": [-2]}, "tensors": [[1, 2, 3, 4]]}

    def vjp(self, g: Variable) -> Grads:
        return StridedSliceBp(self.x, g, **self.args).results


class StridedSliceBp(WindowBp, Strided, name="strided_slice_bp"):
    """Gradient of StridedSlice."""

    begin: Annotated[IArg[Ints], AlsoTensor(2)]
    end: Annotated[IArg[Ints], AlsoTensor(3)]
    strides: Annotated[IArg[Ints], AlsoTensor(4)] = ()

    example = {"args": {"begin": [0], "end": [3], "strides": [2]}, "tensors": [[0, 0, 0], [5, 6]]}

    def vjp(self, g: Variable) -> Grads:
        return [0, shaped_as(StridedSlice(g, **self.args).result, self.gradient)]
