"""Changes of dtype, and copies."""

from opwire.ir import COMPLEX, Definition, Value, composite, elementwise
from opwire.ir.params import ShapeOnly, Values
from opwire.ops.api import OpType, declare
from opwire.ops.api.convention import read_dtype
from opwire.primitives.casting import bitcast, cast
from opwire.primitives.shape import broadcast_as


def _cast_to(dtype: str, name: str) -> Definition:
    def formula(x: Values) -> Value:
        return cast(x, dtype)

    return elementwise(formula, name=name, doc=f"Cast to {dtype}.", widens=False)


@composite(widens=False, **COMPLEX)
def assign(x: ShapeOnly[Values], y: Values) -> Value:
    """y, in the shape to which x and y broadcast."""
    return broadcast_as(y, x == y)  # The comparison is read only for its shape, so it never runs.


@composite(widens=False, **COMPLEX)
def copy(x: Values, y: Values | None = None) -> Value:
    """A copy of x or, with a y, what assign gives."""
    return x if y is None else assign(x, y)


declare(
    "Cast",
    cast,
    aliases="Cast",
    tensorflow="Cast",
    onnx="Cast",
    differs="Floats past an integer dtype's range saturate, so that all hardware agrees on them.",
    i_args="dst",
    also_named={"dst": "dtype"},
    read_lists=read_dtype,
)
declare("ToDouble", _cast_to("float64", "to_double"))
for _dtype in "float16", "float32", "int32", "int64", "uint32", "uint64":
    declare(f"To{_dtype.capitalize()}", _cast_to(_dtype, f"to_{_dtype}"))
declare(
    "BitCast",
    bitcast,
    aliases="BitCast",
    tensorflow="Bitcast",
    differs="An empty tensor gains or loses its last axis too, so that ranks never hang on sizes.",
    i_args="data_type",
    also_named={"data_type": "dtype"},
    read_lists=read_dtype,
)

declare("CopyOp", copy, OpType.TRANSFORM_SAME, 1)
declare("Set", copy.renamed("set"), OpType.TRANSFORM_ANY, 1)
