"""ND4J's legacy broadcasts, in which y lies along the axes of x that are named."""

from opwire.core.errors import InvalidArgumentError
from opwire.ir import Definition, Value, composite
from opwire.ir.params import Axes, Numbers, Values
from opwire.ir.rules import agree
from opwire.ops.api import OpType, declare
from opwire.ops.families.arithmetic import reversedivide, reversesubtract
from opwire.ops.families.casting import assign
from opwire.ops.families.comparison import amax_pairwise, amin_pairwise
from opwire.primitives.arithmetic import add, divide, maximum, minimum, multiply, subtract
from opwire.primitives.axes import reduced_axes
from opwire.primitives.comparison import equal, greater, greater_equal, less, less_equal, not_equal

_EXAMPLE = {"args": {"axis": [0]}, "tensors": [[[1, 2, 3], [4, 5, 6]], [2, 5]]}


def _aligned(y: Value, x: Value, axis: Axes) -> Value:
    """y, reshaped to lie along these axes of x.

    It may have just those axes, or x's rank with 1 in the others, or be a [1, n] vector. With no
    axis, x and y broadcast as in NumPy.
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
    class_name: str, name: str, op_num: int, plain: Definition, meaning: str, compares: bool = False
) -> None:
    def of_numbers(x: Numbers, y: Numbers, *, axis: Axes = ()) -> Value:
        return plain(x, _aligned(y, x, axis))

    def of_values(x: Values, y: Values, *, axis: Axes = ()) -> Value:
        return of_numbers(x, y, axis=axis)

    function, doc = of_values if compares else of_numbers, f"{meaning}, with y along the axes."
    op = composite(function, name=name, doc=doc, widens=False, example=_EXAMPLE)
    op_type = OpType.BROADCAST_BOOL if compares else OpType.BROADCAST
    declare(class_name, op, op_type, op_num, also_named={"axis": "dimension"})


_declare("BroadcastAddOp", "broadcastadd", 0, add, "x + y")
_declare("BroadcastSubOp", "broadcastsub", 1, subtract, "x - y")
_declare("BroadcastMulOp", "broadcastmul", 2, multiply, "x times y")
_declare("BroadcastDivOp", "broadcastdiv", 3, divide, "x / y")
_declare("BroadcastRDivOp", "broadcastrdiv", 4, reversedivide, "y / x")
_declare("BroadcastRSubOp", "broadcastrsub", 5, reversesubtract, "y - x")
_declare("BroadcastCopyOp", "broadcastcopy", 6, assign, "y in the shape of x")
_declare("BroadcastMin", "broadcast_min", 13, minimum, "The smaller of x and y")
_declare("BroadcastMax", "broadcast_max", 14, maximum, "The larger of x and y")
_declare(
    "BroadcastAMin", "broadcast_amin", 15, amin_pairwise, "Whichever of x and y is nearer to 0"
)
_declare(
    "BroadcastAMax", "broadcast_amax", 16, amax_pairwise, "Whichever of x and y is further from 0"
)

for class_name, op_num, plain, symbol in [
    ("EqualTo", 0, equal, "=="),
    ("NotEqual", 6, not_equal, "!="),
    ("GreaterThan", 1, greater, ">"),
    ("GreaterThanOrEqual", 4, greater_equal, ">="),
    ("LessThan", 2, less, "<"),
    ("LessThanOrEqual", 11, less_equal, "<="),
]:
    name = f"broadcast_{class_name.lower()}"
    _declare(f"Broadcast{class_name}", name, op_num, plain, f"x {symbol} y", compares=True)
