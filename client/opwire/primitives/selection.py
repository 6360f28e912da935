"""Finding the elements that a mask selects, and splitting rows into partitions."""

from collections.abc import Sequence
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError
from opwire.ir import COMPLEX, KernelCall, Shape, Spec, Value, primitive, spec_of
from opwire.ir.params import Condition, Count, Floats, Indices, ShapeOnly, Values
from opwire.ir.rules import match_shape
from opwire.ir.signature import check_count
from opwire.primitives.joining import or_zeros


@primitive(internal=True, sized_by_values=True)
def nonzero(condition: Condition, *, stacked: bool = False) -> KernelCall:
    """The true elements' coordinates: a vector for each axis, or a matrix with a row for each."""

    def outputs(count: int | None) -> list[Spec]:
        if stacked:
            return [spec_of((count, condition.ndim), INT64)]
        return [spec_of((count,), INT64)] * condition.ndim

    return KernelCall(outputs(None), at_most=outputs(condition.size), stacked=stacked)


def _row_shape(x: Value, partitions: Value) -> Shape:
    match_shape("partitions", partitions, x.shape[: partitions.ndim], "x's leading axes")
    return x.shape[partitions.ndim :]


@primitive(
    widens=False,
    **COMPLEX,
    sized_by_values=True,
    example={"args": {"num_partitions": 2}, "tensors": [[10, 20, 30], [1, 0, 1]]},
)
def dynamic_partition(x: Values, partitions: Indices, num_partitions: Count) -> KernelCall:
    """The rows of x that belong to each partition, in order. A negative one drops its row."""
    check_count("num_partitions", num_partitions)
    row = _row_shape(x, partitions)
    return KernelCall(
        [spec_of((None, *row), x.dtype)] * num_partitions,
        at_most=[spec_of((partitions.size, *row), x.dtype)] * num_partitions,
        num_partitions=num_partitions,
    )


@dynamic_partition.defvjp
def _(g: Any, out: Any, x: Value, partitions: Value, num_partitions: int) -> Grads:
    return [dynamic_partition_bp(x, partitions, or_zeros(g, out), num_partitions), None]


@primitive(
    widens=False,
    **COMPLEX,
    example={"args": {"num_partitions": 2}, "tensors": [[0, 0, 0], [1, 0, 1], [20], [10, 30]]},
)
def dynamic_partition_bp(
    x: ShapeOnly[Floats], partitions: Indices, gradients: Sequence[Floats], num_partitions: Count
) -> Spec:
    """Gradient of DynamicPartition."""
    if len(gradients) != num_partitions:
        raise InvalidArgumentError(
            f"gradients: expected one for each of {num_partitions} partitions, got {len(gradients)}"
        )
    for k, gradient in enumerate(gradients):
        match_shape(f"gradients[{k}]", gradient, (None, *_row_shape(x, partitions)), "a partition")
    return x.spec


@dynamic_partition_bp.defvjp
def _(g: Value, out: Value, x: Value, partitions: Value, _: Value, num_partitions: int) -> Grads:
    return [0, None, *dynamic_partition.outputs(g, partitions, num_partitions)]
