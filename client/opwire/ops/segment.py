"""Reductions over rows that share an id, and their gradients."""

from typing import Annotated

from opwire.declare.fields import AlsoTensor, Count, Floats, IArg, Indices, Numbers
from opwire.declare.op import Op
from opwire.declare.rules import dimension, match_shape
from opwire.tensors.spec import Shape, Spec, Tensor, spec_of


class UnsortedSegmentProd(Op, name="unsorted_segment_prod"):
    """Product of the rows in each segment. A negative id drops its row."""

    data: Numbers
    segment_ids: Indices
    num_segments: Annotated[IArg[Count], AlsoTensor(2)]

    tensorflow_names = ("UnsortedSegmentProd",)
    example = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0]]}

    def infer(self) -> Spec:
        shape = _reduced_shape(self.data, self.segment_ids, self.num_segments)
        return spec_of(shape, self.data.dtype)


class UnsortedSegmentProdBp(Op, name="unsorted_segment_prod_bp"):
    """Gradient of UnsortedSegmentProd with respect to its data."""

    data: Floats
    segment_ids: Indices
    gradient: Floats
    num_segments: Annotated[IArg[Count], AlsoTensor(3)]

    example = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0], [1, 1, 1]]}

    def infer(self) -> Spec:
        shape = _reduced_shape(self.data, self.segment_ids, self.num_segments)
        match_shape("gradient", self.gradient, shape, "the product")
        return spec_of(self.data.shape, self.operand_dtype)


def _reduced_shape(data: Tensor, segment_ids: Tensor, num_segments: Count) -> Shape:
    leading = len(segment_ids.shape)
    match_shape("segment_ids", segment_ids, data.shape[:leading], "data's leading axes")
    return (dimension(num_segments), *data.shape[leading:])
