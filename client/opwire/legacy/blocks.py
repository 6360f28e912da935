# mypy: ignore-errors
# ruff: noqa
"""Moving blocks of an image into its depth or its batch, and back."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Count,
    IArg,
    Ints,
    Lists,
    Pairs,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim, length
from opwire.legacy._adapter import signature_of
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.pad import Margins, margins
from opwire.legacy.shape import product


def _divided(what: str, size: int | None, divisor: int | None) -> int | None:
    if size is None or divisor is None:
        return None
    if size % divisor:
        raise InvalidArgumentError(f"x: expected {what} to be a multiple of {divisor}, got {size}")
    return size // divisor


def _side(block_size: Count) -> int:
    if not isinstance(block_size, int) or block_size < 1:
        raise mismatch("at least 1", block_size).within("block_size")
    return block_size


class DepthBlocks(Op):
    x: Values
    block_size: IArg[Count]
    _: KW_ONLY
    data_format: IArg[Literal["nchw", "nhwc"]] = "nhwc"

    def _moved(self, side: int, height: int | None, width: int | None, depth: int | None) -> Shape:
        raise NotImplementedError

    def infer(self) -> Spec:
        check_ndim("x", self.x, 4, 4)
        sizes = dict(zip(self.data_format, self.x.shape, strict=True))
        moved = self._moved(_side(self.block_size), sizes["h"], sizes["w"], sizes["c"])
        sizes.update(zip("hwc", moved, strict=True))
        return spec_of(tuple(sizes.values()), self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return self.args | {"shape": self.specs[0].shape}


class SpaceToDepth(DepthBlocks, name="space_to_depth"):
    """Each square block of pixels as one pixel, whose depth holds them row by row."""

    tensorflow_names = onnx_names = ("SpaceToDepth",)
    example = {"args": {"block_size": 2}, "tensors": [[[[[1], [2]], [[3], [4]]]]]}

    def _moved(self, side: int, height: int | None, width: int | None, depth: int | None) -> Shape:
        rows, columns = _divided("the height", height, side), _divided("the width", width, side)
        return rows, columns, product((depth, side, side))

    def vjp(self, g: Variable) -> Grads:
        return DepthToSpace(g, **self.args).results


class DepthToSpace(DepthBlocks, name="depth_to_space"):
    """Each pixel as a square block of pixels, which undoes SpaceToDepth."""

    tensorflow_names = onnx_names = ("DepthToSpace",)
    example = {"args": {"block_size": 2}, "tensors": [[[[[1, 2, 3, 4]]]]]}

    def _moved(self, side: int, height: int | None, width: int | None, depth: int | None) -> Shape:
        return (
            product((height, side)),
            product((width, side)),
            _divided("the depth", depth, side**2),
        )

    def vjp(self, g: Variable) -> Grads:
        return SpaceToDepth(g, **self.args).results


class BatchBlocks(Op):
    """Its last arg has a pair for each axis that `blocks` covers."""

    x: Values
    blocks: Annotated[IArg[Ints], AlsoTensor(1), AlsoNamed("block_shape")]

    def _moved(self, blocks: tuple[int, ...], pairs: Margins) -> Shape:
        """The batch and the axes that the blocks cover."""
        raise NotImplementedError

    def infer(self) -> Spec:
        blocks, count, pairs = self.blocks, length(self.blocks), self._pairs()
        check_ndim("x", self.x, 1 + count)
        moved: Shape = (None,) * (1 + count)
        if isinstance(blocks, tuple):
            if min(blocks, default=1) < 1:
                raise mismatch("sizes of at least 1", list(blocks)).within("blocks")
            moved = moved if pairs is None else self._moved(blocks, pairs)
        return spec_of((*moved, *self.x.shape[1 + count :]), self.x.dtype)

    def _pairs(self) -> Margins | None:
        name, given = self.args.popitem()
        pairs = margins(name, given, length(self.blocks))
        if pairs and min(given) < 0:
            raise mismatch("none that is negative", list(given)).within(name)
        return pairs

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """Java lays the pairs after the blocks."""
        values = lists.get(ArgList.I_ARGS, ())
        count = len(values) // 3
        names = signature_of(cls).args
        return dict(zip(names, (values[:count], values[count:]), strict=True)) if count else {}

    def kernel_args(self) -> dict[str, Any]:
        return {"blocks": self.blocks, "margins": self._pairs(), "shape": self.specs[0].shape}


class SpaceToBatchND(BatchBlocks, name="space_to_batch_nd"):
    """x padded with zeros, as a copy of the batch for each place in a block.

    The blocks cover the axes that follow the first.
    """

    padding: Annotated[IArg[Pairs], AlsoTensor(2), AlsoNamed("paddings")]

    tensorflow_names = ("SpaceToBatchND",)
    example = {"args": {"blocks": [2], "padding": [[1, 0]]}, "tensors": [[[1, 2, 3]]]}

    def _moved(self, blocks: tuple[int, ...], pairs: Margins) -> Shape:
        batch, *sizes = self.x.shape
        padded = [None if n is None else n + sum(p) for n, p in zip(sizes, pairs, strict=False)]
        counts = [_divided("each padded size", *pair) for pair in zip(padded, blocks, strict=True)]
        return (product((batch, *blocks)), *counts)

    def vjp(self, g: Variable) -> Grads:
        return BatchToSpaceND(g, self.blocks, self.padding).results


class BatchToSpaceND(BatchBlocks, name="batch_to_space_nd"):
    """Parts of the batch interleaved in blocks and then cropped, which undoes SpaceToBatchND."""

    crops: Annotated[IArg[Pairs], AlsoTensor(2)]

    tensorflow_names = ("BatchToSpaceND",)
    example = {"args": {"blocks": [2], "crops": [[1, 0]]}, "tensors": [[[0, 2], [1, 3]]]}

    def _moved(self, blocks: tuple[int, ...], pairs: Margins) -> Shape:
        batch, *counts = self.x.shape
        sizes: list[int | None] = []
        for count, block, pair in zip(counts, blocks, pairs, strict=False):
            if count is not None and sum(pair) > count * block:
                raise mismatch(f"at most {count * block} in all", list(pair)).within("crops")
            sizes.append(None if count is None else count * block - sum(pair))
        return (_divided("the batch", batch, product(blocks)), *sizes)

    def vjp(self, g: Variable) -> Grads:
        return SpaceToBatchND(g, self.blocks, self.crops).results


class SquareBlocks(Expansion):
    x: Values
    block_size: IArg[Count]

    widens = False

    def _blocks(self) -> tuple[int, int]:
        check_ndim("x", self.x, 4, 4)
        return _side(self.block_size), _side(self.block_size)


class SpaceToBatch(SquareBlocks, name="space_to_batch"):
    """SpaceToBatchND with square blocks, for images of shape [batch, height, width, depth]."""

    padding: Annotated[IArg[Pairs], AlsoTensor(1), AlsoNamed("paddings")] = (0, 0, 0, 0)

    tensorflow_names = ("SpaceToBatch",)
    example = SpaceToDepth.example

    def expand(self, x: Variable) -> Results:
        return SpaceToBatchND(x, self._blocks(), self.padding).results


class BatchToSpace(SquareBlocks, name="batch_to_space"):
    """BatchToSpaceND with square blocks, for images of shape [batch, height, width, depth]."""

    crops: Annotated[IArg[Pairs], AlsoTensor(1)] = (0, 0, 0, 0)

    tensorflow_names = ("BatchToSpace",)
    example = {"args": {"block_size": 2}, "tensors": [[[[[1]]], [[[2]]], [[[3]]], [[[4]]]]]}

    def expand(self, x: Variable) -> Results:
        return BatchToSpaceND(x, self._blocks(), self.crops).results
