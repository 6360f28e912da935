# mypy: ignore-errors
# ruff: noqa
"""Dealing a tensor's rows out to several, and putting them together again."""

from collections.abc import Sequence
from typing import Annotated

from opwire.legacy._adapter import ops
from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import Count, Floats, IArg, Indices, Many, Role, ShapeOnly, Values
from opwire.legacy._adapter import Grads, Op
from opwire.ir.signature import check_count
from opwire.ir.rules import match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.join import or_zeros


class Partitioned(Op):
    x: Values
    partitions: Indices

    def _row(self) -> Shape:
        leading = self.partitions.ndim
        match_shape("partitions", self.partitions, self.x.shape[:leading], "x's leading axes")
        return self.x.shape[leading:]


class DynamicPartition(Partitioned, name="dynamic_partition"):
    """The rows of x that belong to each partition, in order. A negative one drops its row."""

    num_partitions: IArg[Count]

    tensorflow_names = ("DynamicPartition",)
    differs = "A partition past the last is an error, as a segment id is, where ND4J drops its row."
    example = {"args": {"num_partitions": 2}, "tensors": [[10, 20, 30], [1, 0, 1]]}

    def infer(self) -> list[Spec]:
        assert isinstance(self.num_partitions, int)
        check_count("num_partitions", self.num_partitions)
        return [spec_of((None, *self._row()), self.x.dtype)] * self.num_partitions

    def largest(self) -> list[Spec]:
        return [spec_of((self.partitions.size, *self._row()), self.x.dtype)] * self.num_outputs

    def vjp(self, *g: Variable | None) -> Grads:
        gradients = or_zeros(g, self)
        return [DynamicPartitionBp(self.x, self.partitions, gradients, len(g)).result, None]


class DynamicPartitionBp(Partitioned, name="dynamic_partition_bp"):
    """Gradient of DynamicPartition."""

    x: Annotated[Floats, ShapeOnly()]
    gradients: Annotated[Many, Role.FLOATS]
    num_partitions: IArg[Count]

    example = {"args": {"num_partitions": 2}, "tensors": [[0, 0, 0], [1, 0, 1], [20], [10, 30]]}

    def infer(self) -> Spec:
        if len(self.gradients) != self.num_partitions:
            raise InvalidArgumentError(
                f"gradients: expected one for each of {self.num_partitions} partitions, "
                f"got {len(self.gradients)}"
            )
        for k, gradient in enumerate(self.gradients):
            match_shape(f"gradients[{k}]", gradient, (None, *self._row()), "a partition")
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [0, None, *DynamicPartition(g, self.partitions, self.num_partitions).results]


class DynamicStitch(Expansion, name="dynamic_stitch"):
    """The rows of each of `data`, put where the matching one of `indices` says.

    The last row for a place wins, a place with none is zero, and a negative index drops its row.
    """

    indices: Annotated[Many, Role.INDICES]
    data: Annotated[Many, Role.VALUES]

    widens = False
    tensorflow_names = ("DynamicStitch", "ParallelDynamicStitch")
    example = {"tensors": [[0, 2], [1], [10, 30], [20]]}

    def expand(self, indices: Sequence[Variable], data: Sequence[Variable]) -> Results:
        if len(indices) != len(data):
            raise InvalidArgumentError(
                f"data: expected as many tensors as indices has, {len(indices)}, got {len(data)}"
            )
        row, pieces = data[0].shape[indices[0].ndim :], []
        for k, (index, rows) in enumerate(zip(indices, data, strict=True)):
            match_shape(f"data[{k}]", rows, (*index.shape, *row), "its indices and of a row")
            pieces.append(_stacked(rows, index))
        ids = ops.Flatten(indices).result
        count = ops.Concat([ids.astype(INT64), -1]).result.max() + 1
        # Rows are numbered from 1, after a row of zeros for the places that have none.
        numbers = ops.Range(ops.Size(ids).result).result + 1
        last = ops.Maximum(ops.UnsortedSegmentMax(numbers, ids, count).result, 0).result
        zeros = ops.Pad(pieces[0][:0], [1, 0, *[0, 0] * len(row)]).result
        return ops.Gather(ops.Concat([zeros, *pieces]).result, last).results


def _stacked(rows: Variable, index: Variable) -> Variable:
    """With the axes that the index spans merged into one."""
    count = ops.Size(index).result if None in index.shape else index.size
    # Only its shape is read, so it is never computed.
    like = ops.UnsortedSegmentSum(rows.astype(INT64), index, count).result
    return ops.Reshapeas(rows, like).result
