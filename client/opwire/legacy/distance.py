# mypy: ignore-errors
# ruff: noqa
"""Reductions of two tensors: distances, similarities and the dot product."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64, DType, is_float
from opwire.core.errors import mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import (
    ArgList,
    Axes,
    BArg,
    Flag,
    Floats,
    IArg,
    Integers,
    Lists,
    Scalar,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import agree, broadcast
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.reduce import OverAxes, reduced_axes
from opwire.legacy.scaling import (
    PairReduction,
    ScaledDifference,
    ScaledSum,
    SumOfProducts,
    product,
    unit,
)


class Distance(Expansion, OverAxes):
    x: Floats
    y: Floats
    _: KW_ONLY
    all_distances: BArg[Flag] = False
    axis: IArg[Axes] = ()

    op_type = OpType.REDUCE3
    example = {"args": {"axis": [1]}, "tensors": [[[1, 2], [3, 4]], [[1, 0], [4, 3]]]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        if self.all_distances:
            rows, columns = self._rows(x), self._rows(y)
            if not agree(self._spanned(x), self._spanned(y)):
                expected = f"sub-tensors like those of x, {self._spanned(x)}"
                raise mismatch(expected, self._spanned(y)).within("y")
            return self.between_all(rows, columns)
        if y.ndim < x.ndim and y.ndim == len(axes := self._axes(x)):
            y = y[tuple(slice(None) if k in axes else None for k in range(x.ndim))]
        rank = len(broadcast(x=x, y=y))
        x, y = (v[(None,) * (rank - v.ndim)] if v.ndim < rank else v for v in (x, y))
        return self.between(x, y, axis=self._axes(x), keep_dims=self.keep_dims)

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        """x and y have one rank, and broadcast. `over` has `axis` and `keep_dims`."""
        raise NotImplementedError

    def between_all(self, x: Variable, y: Variable) -> Variable:
        """For each row of x and each row of y."""
        return self.between(x[:, None], y[None], axis=(2,), keep_dims=False)

    def _axes(self, v: Variable) -> tuple[int, ...]:
        return reduced_axes(self.axis, v.shape) or ()

    def _spanned(self, v: Variable) -> list[int | None]:
        return [v.shape[k] for k in self._axes(v)]

    def _rows(self, v: Variable) -> Variable:
        """A row for each sub-tensor."""
        axes = self._axes(v)
        others = [k for k in range(v.ndim) if k not in axes]
        moved = ops.Permute(v, [*others, *axes]).result
        return ops.Flatten2D(moved[None], axis=1 + len(others)).result


class Dot(Distance, name="dot"):
    """The sum of x times y along the axes.

    x and y broadcast, except that a y with just the reduced axes meets each sub-tensor of x. With
    `all_distances` the result is a matrix: every sub-tensor of x against every one of y.
    """

    op_num = 3

    @property
    def working_dtype(self) -> DType:
        """float64 would round even the products of 32-bit integers."""
        if is_float(self.x.dtype) or is_float(self.y.dtype):
            return self.operand_dtype
        common = np.promote_types(self.x.dtype, self.y.dtype)
        return common if common.itemsize >= 4 else self.operand_dtype

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        return (SumOfProducts if is_float(x.dtype) else IntegerDot)(x, y, **over).result

    def between_all(self, x: Variable, y: Variable) -> Variable:
        if not is_float(x.dtype):
            return super().between_all(x, y)
        return ops.Mmul(x, y, transpose_y=True).result


class IntegerDot(PairReduction, name="integer_dot"):
    """SumOfProducts of integers, as a float64. It never wraps, and only the total is rounded."""

    x: Integers
    y: Integers

    def infer(self) -> Spec:
        return spec_of(super().infer().shape, FLOAT64)


class CosineSimilarity(Distance, name="cosinesimilarity"):
    """The cosine of the angle between x and y. It takes the same forms as Dot."""

    op_num = 2

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        if self._spanned(x) != self._spanned(y) or None in self._spanned(x):
            both = x == y  # Stretching along a reduced axis changes a length.
            x, y = (ops.BroadcastAs(v, both).result for v in (x, y))
        return Cosine(x, y, **over).result

    def between_all(self, x: Variable, y: Variable) -> Variable:
        cosines = ops.Mmul(unit(x, 1), unit(y, 1), transpose_y=True).result
        return ops.ClipStraightThrough(cosines, -1, 1).result


class Cosine(PairReduction, Fused, name="cosine"):
    """The sum of x y along the axes, over the lengths of x and y, which have one rank."""

    def infer(self) -> Spec:
        for k in reduced_axes(self.axis, self._shape()) or ():
            if not agree(self.x.shape[k : k + 1], self.y.shape[k : k + 1]):
                raise mismatch(f"the size of x along axis {k}", list(self.y.shape)).within("y")
        return super().infer()

    def expand(self, x: Variable, y: Variable) -> Variable:
        return SumOfProducts(unit(x, self.axis), unit(y, self.axis), **self.args).result


class CosineDistance(Distance, name="cosinedistance"):
    """1 minus CosineSimilarity. It takes the same forms as Dot."""

    op_num = 5

    def expand(self, x: Variable, y: Variable) -> Variable:
        return 1 - CosineSimilarity(x, y, **self.args).result


class EuclideanDistance(Distance, name="euclidean"):
    """The length of x - y along the axes. It takes the same forms as Dot."""

    op_num, keeps_wide_integers = 1, True

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        if not is_float(x.dtype):
            return ops.Norm2(IntegerDistance(x, y).result, **over).result
        difference, scale = ScaledDifference(x, y, axis=over["axis"]).results
        length = ops.Norm2(difference, **over).result
        return length * ops.Reshapeas(scale, length).result


class ManhattanDistance(Distance, name="manhattan"):
    """The sum of |x - y| along the axes. It takes the same forms as Dot."""

    op_num, keeps_wide_integers = 0, True

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        return (abs(x - y) if is_float(x.dtype) else IntegerDistance(x, y).result).sum(**over)


class IntegerDistance(Elementwise, name="integer_distance"):
    """|x - y| for each pair of integers, as a float64. It never wraps, and is rounded once."""

    x: Integers
    y: Integers

    example = {"tensors": [[1, 7], [4, -2]]}

    def infer(self) -> Spec:
        return spec_of(super().infer().shape, FLOAT64)


class HammingDistance(Distance, name="hammingdistance"):
    """The fraction of places at which x and y differ. It takes the same forms as Dot."""

    op_num, keeps_wide_integers = 7, True

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        return (x != y).astype(x.dtype if is_float(x.dtype) else FLOAT64).mean(**over)


class JaccardDistance(Distance, name="jaccarddistance"):
    """1 - sum(min(x, y)) / sum(max(x, y)). It takes the same forms as Dot."""

    op_num = 6

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        return Jaccard(x, y, **over).result


class Jaccard(PairReduction, Fused, name="jaccard"):
    """JaccardDistance, for x and y that have one rank and broadcast."""

    def expand(self, x: Variable, y: Variable) -> Variable:
        """max - min is |x - y|, and that form does not cancel when x is near y."""
        difference, halved = ScaledDifference(x, y, axis=self.axis).results
        apart, scale = ScaledSum(abs(difference), **self.args).results
        union, union_scale = ScaledSum(ops.Maximum(x, y).result, **self.args).results
        return product(
            apart / union, scale, ops.Reshapeas(halved, apart).result, over=[union_scale]
        )


class EqualsWithEps(Distance, name="equals_with_eps"):
    """How many places along the axes differ by more than eps times max(1, |x|, |y|).

    As in ND4J, 0 means that x and y are equal. It takes the same forms as Dot.
    """

    _: KW_ONLY
    eps: TArg[Scalar] = 1e-5

    op_num = 4

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """Java puts two zeros before eps."""
        values = lists.get(ArgList.T_ARGS, ())
        return super().read_lists(lists | {ArgList.T_ARGS: values[2:] or values})

    def between(self, x: Variable, y: Variable, **over: Any) -> Variable:
        scale = ops.Maximum(ops.Maximum(abs(x), abs(y)).result, 1).result
        eps: Any = self.eps  # x - y overflows only where the gap is over 1.
        gap = abs(x - y) / scale if eps < 1 else abs(x / 2 - y / 2) / (scale / 2)
        is_close: Variable = (x == y) | (gap <= eps)
        return (~is_close).astype(x.dtype).sum(**over)
