"""Reductions over rows that share an id, and their gradients."""

from typing import Annotated

import numpy as np

from opwire import ops
from opwire.declare.fields import AlsoTensor, Count, Floats, IArg, Indices, Numbers, ShapeOnly
from opwire.declare.op import Grads, Op
from opwire.declare.rules import dimension, match_shape
from opwire.graph.variable import Variable
from opwire.tensors.spec import Shape, Spec, spec_of


class Segmented(Op):
    data: Numbers
    segment_ids: Indices

    def _reduced_shape(self, num_segments: Count) -> Shape:
        shape, leading = self.data.shape, self.segment_ids.ndim
        match_shape("segment_ids", self.segment_ids, shape[:leading], "data's leading axes")
        return (dimension(num_segments), *shape[leading:])


class SegmentReduction(Segmented):
    num_segments: Annotated[IArg[Count], AlsoTensor(2)]

    example = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0]]}

    def infer(self) -> Spec:
        return spec_of(self._reduced_shape(self.num_segments), self.data.dtype)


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


class UnsortedSegmentSum(SegmentReduction, name="unsorted_segment_sum"):
    """Sum of the rows in each segment. A negative id drops its row."""

    tensorflow_names = ("UnsortedSegmentSum",)

    def vjp(self, g: Variable) -> Grads:
        return [UnsortedSegmentSumBp(self.data, self.segment_ids, g, **self.args).result, None]


class UnsortedSegmentSumBp(SegmentReductionBp, name="unsorted_segment_sum_bp"):
    """Gradient of UnsortedSegmentSum with respect to its data."""

    data: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, None, self._sum(g)]


class UnsortedSegmentProd(SegmentReduction, name="unsorted_segment_prod"):
    """Product of the rows in each segment. A negative id drops its row."""

    tensorflow_names = ("UnsortedSegmentProd",)

    def vjp(self, g: Variable) -> Grads:
        return [UnsortedSegmentProdBp(self.data, self.segment_ids, g, **self.args).result, None]


class UnsortedSegmentProdBp(SegmentReductionBp, name="unsorted_segment_prod_bp"):
    """Gradient of UnsortedSegmentProd with respect to its data."""

    def vjp(self, g: Variable) -> Grads:
        data, ids, gradient = self.inputs
        curvature = UnsortedSegmentProdHvp(data, ids, g, self.num_segments).result
        weights = UnsortedSegmentSumBp(data, ids, gradient, self.num_segments).result
        ones = ops.BroadcastAs(np.ones((), g.dtype), gradient).result
        others = UnsortedSegmentProdBp(data, ids, ones, self.num_segments).result
        return [weights * curvature, None, self._sum(g * others)]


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
