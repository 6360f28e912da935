"""ND4J's legacy broadcasts, in which y lies along the axes of x that are named."""

from opwire.core.errors import InvalidArgumentError
from opwire.ir.definition import by_name, composite
from opwire.ir.node import Value
from opwire.ir.params import Axes, Numbers, Values
from opwire.ir.rules import agree
from opwire.ops.api.declare import declare
from opwire.ops.api.op_type import OpType
from opwire.primitives.axes import reduced_axes

_EXAMPLE = {"args": {"axis": [0]}, "tensors": [[[1, 2, 3], [4, 5, 6]], [2, 5]]}


def _aligned(y: Value, x: Value, axis: Axes) -> Value:
    """y has just those axes, or x's rank with 1 in the others. ND4J's vectors are often [1, n].

    With no axis, x and y broadcast as in NumPy.
    """
    if not (axes := reduced_axes(axis, x.shape) if axis else None):
        return y
    aligned = y
    if len(axes) == 1 and y.ndim != 1 and sum(n not in (1, None) for n in y.shape) <= 1:
        aligned = y.reshape(-1)
    if aligned.ndim == len(axes):
        aligned = aligned[tuple([slice(None) if k in axes else None for k in range(x.ndim)])]
    fitting = [n if k in axes else 1 for k, n in enumerate(x.shape)]
    if not agree([None if n == 1 else n for n in aligned.shape], fitting):
        raise InvalidArgumentError(
            f"y: expected the sizes of x along axes {list(axes)}, "
            f"{[x.shape[axis] for axis in axes]}, got {list(y.shape)}"
        )
    return aligned


def _declare(
    class_name: str, name: str, op_num: int, plain: str, meaning: str, compares: bool = False
) -> None:
    def of_numbers(x: Numbers, y: Numbers, *, axis: Axes = ()) -> Value:
        return by_name(plain)(x, _aligned(y, x, axis))

    def of_values(x: Values, y: Values, *, axis: Axes = ()) -> Value:
        return of_numbers(x, y, axis=axis)

    function, op_type = (
        (of_values, OpType.BROADCAST_BOOL) if compares else (of_numbers, OpType.BROADCAST)
    )
    op = composite(
        function,
        name=name,
        doc=f"{meaning}, with y along the axes.",
        widens=False,
        example=_EXAMPLE,
    )
    declare(class_name, op, op_type, op_num, also_named={"axis": "dimension"})


_declare("BroadcastAddOp", "broadcastadd", 0, "add", "x + y")
_declare("BroadcastSubOp", "broadcastsub", 1, "subtract", "x - y")
_declare("BroadcastMulOp", "broadcastmul", 2, "multiply", "x times y")
_declare("BroadcastDivOp", "broadcastdiv", 3, "divide", "x / y")
_declare("BroadcastRDivOp", "broadcastrdiv", 4, "reversedivide", "y / x")
_declare("BroadcastRSubOp", "broadcastrsub", 5, "reversesubtract", "y - x")
_declare("BroadcastCopyOp", "broadcastcopy", 6, "assign", "y in the shape of x")
_declare("BroadcastMin", "broadcast_min", 13, "minimum", "The smaller of x and y")
_declare("BroadcastMax", "broadcast_max", 14, "maximum", "The larger of x and y")
_declare(
    "BroadcastAMin", "broadcast_amin", 15, "amin_pairwise", "Whichever of x and y is nearer to 0"
)
_declare(
    "BroadcastAMax", "broadcast_amax", 16, "amax_pairwise", "Whichever of x and y is further from 0"
)

for class_name, op_num, plain, symbol in [
    ("EqualTo", 0, "equals", "=="),
    ("NotEqual", 6, "not_equals", "!="),
    ("GreaterThan", 1, "greater", ">"),
    ("GreaterThanOrEqual", 4, "greater_equal", ">="),
    ("LessThan", 2, "less", "<"),
    ("LessThanOrEqual", 11, "less_equal", "<="),
]:
    name = f"broadcast_{class_name.lower()}"
    _declare(f"Broadcast{class_name}", name, op_num, plain, f"x {symbol} y", compares=True)
