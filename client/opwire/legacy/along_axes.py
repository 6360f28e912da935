# mypy: ignore-errors
# ruff: noqa
"""ND4J's legacy broadcasts, in which y lies along the axes of x that are named."""

from dataclasses import KW_ONLY
from typing import Annotated, ClassVar

from opwire.core.errors import InvalidArgumentError
from opwire.legacy._adapter import Expansion
from opwire.legacy._families import Pairwise
from opwire.legacy._fields import AlsoNamed, Axes, IArg, Numbers, Values
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import agree
from opwire.ir.node import Value as Variable, constant
from opwire.legacy import broadcast, compare, pairwise
from opwire.legacy.reduce import reduced_axes


class AlongAxes(Expansion):
    """With no axis, x and y broadcast as in NumPy."""

    x: Numbers
    y: Numbers
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoNamed("dimension")] = ()

    aligned: ClassVar[type[Pairwise | compare.Comparison]]
    op_type, widens = OpType.BROADCAST, False
    example = {"args": {"axis": [0]}, "tensors": [[[1, 2, 3], [4, 5, 6]], [2, 5]]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        axes = reduced_axes(self.axis, x.shape) if self.axis else None
        return self.aligned(x, _laid_along(axes, x, y) if axes else y).result


def _laid_along(axes: tuple[int, ...], x: Variable, y: Variable) -> Variable:
    """y has just those axes, or x's rank with 1 in the others. ND4J's vectors are often [1, n]."""
    laid = y
    if len(axes) == 1 and y.ndim != 1 and sum(n not in (1, None) for n in y.shape) <= 1:
        laid = y.reshape(-1)
    if laid.ndim == len(axes):
        laid = laid[tuple([slice(None) if k in axes else None for k in range(x.ndim)])]
    fitting = [n if k in axes else 1 for k, n in enumerate(x.shape)]
    if not agree([None if n == 1 else n for n in laid.shape], fitting):
        raise InvalidArgumentError(
            f"y: expected the sizes of x along axes {list(axes)}, "
            f"{[x.shape[axis] for axis in axes]}, got {list(y.shape)}"
        )
    return laid


class BroadcastAddOp(AlongAxes, name="broadcastadd"):
    """x + y, with y along the axes."""

    op_num, aligned = 0, broadcast.AddOp


class BroadcastSubOp(AlongAxes, name="broadcastsub"):
    """x - y, with y along the axes."""

    op_num, aligned = 1, broadcast.SubOp


class BroadcastMulOp(AlongAxes, name="broadcastmul"):
    """x times y, with y along the axes."""

    op_num, aligned = 2, broadcast.MulOp


class BroadcastDivOp(AlongAxes, name="broadcastdiv"):
    """x / y, with y along the axes."""

    op_num, aligned = 3, broadcast.DivOp


class BroadcastRDivOp(AlongAxes, name="broadcastrdiv"):
    """y / x, with y along the axes."""

    op_num, aligned = 4, broadcast.RDivOp


class BroadcastRSubOp(AlongAxes, name="broadcastrsub"):
    """y - x, with y along the axes."""

    op_num, aligned = 5, broadcast.RSubOp


class BroadcastCopyOp(AlongAxes, name="broadcastcopy"):
    """y in the shape of x, with y along the axes."""

    op_num, aligned = 6, pairwise.Assign


class BroadcastMin(AlongAxes, name="broadcast_min"):
    """The smaller of x and y, with y along the axes."""

    op_num, aligned = 13, broadcast.Minimum


class BroadcastMax(AlongAxes, name="broadcast_max"):
    """The larger of x and y, with y along the axes."""

    op_num, aligned = 14, broadcast.Maximum


class BroadcastAMin(AlongAxes, name="broadcast_amin"):
    """Whichever of x and y is nearer to 0, with y along the axes."""

    op_num, aligned = 15, pairwise.AMinPairwise


class BroadcastAMax(AlongAxes, name="broadcast_amax"):
    """Whichever of x and y is further from 0, with y along the axes."""

    op_num, aligned = 16, pairwise.AMaxPairwise


class ComparisonAlongAxes(AlongAxes):
    x: Values
    y: Values

    op_type = OpType.BROADCAST_BOOL


class BroadcastEqualTo(ComparisonAlongAxes, name="broadcast_equalto"):
    """x == y, with y along the axes."""

    op_num, aligned = 0, compare.EqualTo


class BroadcastNotEqual(ComparisonAlongAxes, name="broadcast_notequal"):
    """x != y, with y along the axes."""

    op_num, aligned = 6, compare.NotEqualTo


class BroadcastGreaterThan(ComparisonAlongAxes, name="broadcast_greaterthan"):
    """x > y, with y along the axes."""

    op_num, aligned = 1, compare.GreaterThan


class BroadcastGreaterThanOrEqual(ComparisonAlongAxes, name="broadcast_greaterthanorequal"):
    """x >= y, with y along the axes."""

    op_num, aligned = 4, compare.GreaterThanOrEqual


class BroadcastLessThan(ComparisonAlongAxes, name="broadcast_lessthan"):
    """x < y, with y along the axes."""

    op_num, aligned = 2, compare.LessThan


class BroadcastLessThanOrEqual(ComparisonAlongAxes, name="broadcast_lessthanorequal"):
    """x <= y, with y along the axes."""

    op_num, aligned = 11, compare.LessThanOrEqual
