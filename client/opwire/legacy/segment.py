# mypy: ignore-errors
# ruff: noqa
"""Reductions over rows that share an id, and their gradients."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

import ml_dtypes
import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import INT64, is_float
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoTensor,
    BArg,
    Count,
    Flag,
    Floats,
    IArg,
    Indices,
    Numbers,
    ShapeOnly,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, check_ndim, dimension, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.stretch import ones_like

_NEVER_DIVIDES = "ND4J divides the product by each element, which gives NaN at zeros."
_EXACT_TIES = "ND4J also credits elements that come within about 1e-5 of the extreme."
_EVERY_SEGMENT = "On a vector, ND4J never writes a first segment that has one element."


class Segmented(Op):
    data: Numbers
    segment_ids: Indices

    def _reduced_shape(self, num_segments: Count) -> Shape:
        shape, leading = self.data.shape, self.segment_ids.ndim
        ids = self.segment_ids
        is_one_for_each_row = leading > 1 and None not in ids.shape and (ids.size,) == shape[:1]
        if is_one_for_each_row and not agree(ids.shape, shape[:leading]):  # ND4J flattens them.
            return (dimension(num_segments), *shape[1:])
        match_shape("segment_ids", ids, shape[:leading], "data's leading axes")
        return (dimension(num_segments), *shape[leading:])


class SegmentReduction(Segmented):
    num_segments: Annotated[IArg[Count], AlsoTensor(2)]

    example = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0]]}

    def infer(self) -> Spec:
        return spec_of(self._reduced_shape(self.num_segments), self.operand_dtype)

    def _through(self, backward: type["SegmentReductionBp"], g: Variable) -> Grads:
        return [backward(self.data, self.segment_ids, g, self.num_segments).result, None]


class SegmentReductionBp(Segmented):
    data: Floats
    gradient: Floats
    num_segments: Annotated[IArg[Count], AlsoTensor(3)]

    example = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0], [1, 1, 1]]}

    def infer(self) -> Spec:
        shape = self._reduced_shape(self.num_segments)
        match_shape("gradient", self.gradient, shape, "the reduction")
        return spec_of(self.data.shape, self.operand_dtype)

    def _sum(self, terms: Variable) -> Variable:
        return UnsortedSegmentSum(terms, self.segment_ids, self.num_segments).result

    def _slopes(self) -> Variable:
        """The derivative of each element's own segment with respect to it."""
        ones = ones_like(self.gradient, self.operand_dtype)
        return type(self)(self.data, self.segment_ids, ones, self.num_segments).result


class UnsortedSegmentSum(SegmentReduction, name="unsorted_segment_sum"):
    """Sum of the rows in each segment. A negative id drops its row."""

    tensorflow_names = ("UnsortedSegmentSum",)

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentSumBp, g)


class UnsortedSegmentSumBp(SegmentReductionBp, name="unsorted_segment_sum_bp"):
    """Gradient of UnsortedSegmentSum with respect to its data."""

    data: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, None, self._sum(g)]


class UnsortedSegmentProd(SegmentReduction, name="unsorted_segment_prod"):
    """Product of the rows in each segment. A negative id drops its row."""

    tensorflow_names = ("UnsortedSegmentProd",)

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentProdBp, g)


class UnsortedSegmentProdBp(SegmentReductionBp, name="unsorted_segment_prod_bp"):
    """Gradient of UnsortedSegmentProd with respect to its data."""

    differs = _NEVER_DIVIDES

    def vjp(self, g: Variable) -> Grads:
        data, ids, gradient = self.inputs
        curvature = UnsortedSegmentProdHvp(data, ids, g, self.num_segments).result
        weights = UnsortedSegmentSumBp(data, ids, gradient, self.num_segments).result
        return [weights * curvature, None, self._sum(g * self._slopes())]


class UnsortedSegmentProdHvp(Segmented, name="unsorted_segment_prod_hvp"):
    """The second derivatives of each segment's product, times a direction. It never divides."""

    data: Floats
    direction: Floats
    num_segments: Annotated[IArg[Count], AlsoTensor(3)]

    example = {"args": {"num_segments": 1}, "tensors": [[2, 3, 4], [0, 0, 0], [1, 0, 0]]}

    def infer(self) -> Spec:
        self._reduced_shape(self.num_segments)
        shape = match_shape("direction", self.direction, self.data.shape, "data")
        return spec_of(shape, self.operand_dtype)


class UnsortedSegmentMean(SegmentReduction, name="unsorted_segment_mean"):
    """Mean of the rows in each segment, or 0 if it has none."""

    data: Floats

    keeps_wide_integers = True

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentMeanBp, g)


class UnsortedSegmentMeanBp(SegmentReductionBp, name="unsorted_segment_mean_bp"):
    """Gradient of UnsortedSegmentMean with respect to its data."""

    data: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, None, UnsortedSegmentMean(g, self.segment_ids, self.num_segments).result]


class UnsortedSegmentSqrtN(SegmentReduction, name="unsorted_segment_sqrt_n"):
    """Sum of the rows in each segment, over the square root of their number."""

    data: Floats

    keeps_wide_integers = True

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentSqrtNBp, g)


class UnsortedSegmentSqrtNBp(SegmentReductionBp, name="unsorted_segment_sqrt_n_bp"):
    """Gradient of UnsortedSegmentSqrtN with respect to its data."""

    data: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, None, UnsortedSegmentSqrtN(g, self.segment_ids, self.num_segments).result]


class SegmentExtreme(SegmentReduction):
    _: KW_ONLY
    zero_if_empty: BArg[Flag] = False

    end: ClassVar[Literal["min", "max"]]
    """Of the dtype's finite range, for an empty segment."""

    def kernel_args(self) -> dict[str, Any]:
        dtype = self.operand_dtype
        limits: Any = ml_dtypes.finfo if is_float(dtype) else np.iinfo
        empty = 0 if self.zero_if_empty else np.asarray(getattr(limits(dtype), self.end)).item()
        return {"num_segments": self.num_segments, "empty": empty}


class SegmentExtremeBp(SegmentReductionBp):
    differs = _EXACT_TIES

    def vjp(self, g: Variable) -> Grads:
        return [0, None, self._sum(ops.Select(self._slopes(), g, 0).result)]


class UnsortedSegmentMax(SegmentExtreme, name="unsorted_segment_max"):
    """Largest of the rows in each segment, or the lowest finite value if it has none."""

    end = "min"
    tensorflow_names = ("UnsortedSegmentMax",)

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentMaxBp, g)


class UnsortedSegmentMaxBp(SegmentExtremeBp, name="unsorted_segment_max_bp"):
    """Gradient of UnsortedSegmentMax with respect to its data. Each tie gets all of it."""


class UnsortedSegmentMin(SegmentExtreme, name="unsorted_segment_min"):
    """Smallest of the rows in each segment, or the highest finite value if it has none."""

    end = "max"
    tensorflow_names = ("UnsortedSegmentMin",)

    def vjp(self, g: Variable) -> Grads:
        return self._through(UnsortedSegmentMinBp, g)


class UnsortedSegmentMinBp(SegmentExtremeBp, name="unsorted_segment_min_bp"):
    """Gradient of UnsortedSegmentMin with respect to its data. Each tie gets all of it."""


class SegmentCount(Op, name="segment_count"):
    """How many segments sorted ids span: one more than the last id."""

    segment_ids: Indices

    example = {"tensors": [[0, 0, 2]]}

    def infer(self) -> Spec:
        return spec_of((), INT64)


class Sorted(Segmented, Expansion):
    """The ids start at 0 or more and never fall, so the last one tells the number of segments."""

    unsorted: ClassVar[type[SegmentReduction]]
    widens = False
    example = {"tensors": [[2, 3, 4], [0, 0, 2]]}

    def expand(self, data: Variable, ids: Variable) -> Results:
        self._reduced_shape(0)
        args: dict[str, Any] = {}
        if issubclass(self.unsorted, SegmentExtreme):
            args["zero_if_empty"] = True
        return self.unsorted(data, ids, SegmentCount(ids).result, **args).results


class SortedBp(Segmented, Expansion):
    """The gradient tells the number of segments, so the ids may come in any order."""

    data: Floats
    gradient: Floats

    unsorted: ClassVar[type[SegmentReductionBp]]
    widens = False
    example = {"tensors": [[2, 3, 4], [0, 0, 2], [1, 1, 1]]}

    def expand(self, data: Variable, ids: Variable, gradient: Variable) -> Results:
        check_ndim("gradient", gradient, 1)
        count = count_of_rows(gradient)
        match_shape("gradient", gradient, self._reduced_shape(count), "the reduction")
        return self.unsorted(data, ids, gradient, count).results


def count_of_rows(x: Variable) -> int | Variable:
    return ops.SizeAt(x, 0).result if x.shape[0] is None else x.shape[0]


class SegmentSum(Sorted, name="segment_sum"):
    """Sum of the rows in each segment, given sorted ids. An empty segment gives 0."""

    unsorted = UnsortedSegmentSum
    tensorflow_names = ("SegmentSum",)


class SegmentSumBp(SortedBp, name="segment_sum_bp"):
    """Gradient of SegmentSum with respect to its data."""

    unsorted = UnsortedSegmentSumBp


class SegmentMean(Sorted, name="segment_mean"):
    """Mean of the rows in each segment, given sorted ids. An empty segment gives 0."""

    data: Floats

    unsorted = UnsortedSegmentMean
    keeps_wide_integers = True
    tensorflow_names = ("SegmentMean",)


class SegmentMeanBp(SortedBp, name="segment_mean_bp"):
    """Gradient of SegmentMean with respect to its data."""

    unsorted = UnsortedSegmentMeanBp


class SegmentProd(Sorted, name="segment_prod"):
    """Product of the rows in each segment, given sorted ids. An empty segment gives 1."""

    unsorted = UnsortedSegmentProd
    tensorflow_names = ("SegmentProd",)
    differs = _EVERY_SEGMENT


class SegmentProdBp(SortedBp, name="segment_prod_bp"):
    """Gradient of SegmentProd with respect to its data."""

    unsorted = UnsortedSegmentProdBp
    differs = _NEVER_DIVIDES


class SegmentMax(Sorted, name="segment_max"):
    """Largest of the rows in each segment, given sorted ids. An empty segment gives 0."""

    unsorted = UnsortedSegmentMax
    tensorflow_names = ("SegmentMax",)
    differs = _EVERY_SEGMENT


class SegmentMaxBp(SortedBp, name="segment_max_bp"):
    """Gradient of SegmentMax with respect to its data."""

    unsorted = UnsortedSegmentMaxBp
    differs = _EXACT_TIES


class SegmentMin(Sorted, name="segment_min"):
    """Smallest of the rows in each segment, given sorted ids. An empty segment gives 0."""

    unsorted = UnsortedSegmentMin
    tensorflow_names = ("SegmentMin",)
    differs = _EVERY_SEGMENT


class SegmentMinBp(SortedBp, name="segment_min_bp"):
    """Gradient of SegmentMin with respect to its data."""

    unsorted = UnsortedSegmentMinBp
    differs = _EXACT_TIES
