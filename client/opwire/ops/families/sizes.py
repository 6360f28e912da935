"""A tensor's shape as a tensor, and arithmetic on shapes that are held as tensors."""

from collections.abc import Sequence

from opwire.ir.definition import composite
from opwire.ir.node import Value, constant
from opwire.ir.params import Shaped
from opwire.ops.api.declare import declare
from opwire.primitives.shape import MATRIX, shape_of, size, size_at


@composite(example={"tensors": [[1, 2, 3], [[4], [5]]]})
def shapes_of(arrays: Sequence[Shaped]) -> list[Value]:
    """The shape of each tensor."""
    return [shape_of(array) for array in arrays]


@composite(example={"tensors": [MATRIX]})
def rank(x: Shaped) -> Value:
    """The number of axes, as an int32."""
    return constant(x.ndim, "int32")


declare(
    "Shape",
    shape_of,
    aliases="shape",
    tensorflow="Shape",
    onnx="Shape",
    i_args="dtype",
    also_named={"dtype": "data_type"},
)
declare("ShapeN", shapes_of, aliases="shape_n", tensorflow="ShapeN")
declare("Size", size, tensorflow="Size", onnx="Size")
declare("SizeAt", size_at, also_named={"axis": "dimension"})
declare("Rank", rank, tensorflow="Rank")
