"""Sums, products, extremes and counts along axes. With no axis, a reduction covers them all."""

from functools import partial

from opwire.core.dtypes import FLOAT64, INT64
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Axes, Condition, Dynamic, Flag, Numbers
from opwire.ops.api import B_ARGS, I_ARGS, T_ARGS, Convention, Fields, Lists, OpType, declare
from opwire.primitives import reduction
from opwire.primitives.axes import reduced_count
from opwire.primitives.comparison import isinf, isnan
from opwire.primitives.reduction import count_nonzero, reduce_any

_EVERY_AXIS = 2**31 - 1  # As Java spells it.


def read_reduction_lists(convention: Convention, lists: Lists, count: int) -> Fields:
    """With no bArgs, ND4J looks for the flags in tArgs, unless those have another use."""
    if list(lists.get(I_ARGS, ())) == [_EVERY_AXIS]:
        lists = lists | {I_ARGS: ()}
    if not (convention.lists[T_ARGS] or lists.get(B_ARGS)):
        lists = lists | {B_ARGS: lists.get(T_ARGS, ())}
    return convention.read_regular(lists)


def _read_index_lists(convention: Convention, lists: Lists, count: int) -> Fields:
    """Here ND4J does not look in tArgs."""
    return read_reduction_lists(convention, lists | {T_ARGS: ()}, count)


declare_reduction = partial(declare, read_lists=read_reduction_lists)
declare_index_reduction = partial(
    declare,
    read_lists=_read_index_lists,
    differs="`keep_dims` holds with no axis too, as in NumPy, where ND4J gives a scalar.",
)


@composite(widens=False, **COMPLEX)
def hasnan(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """Whether some element along the axes is NaN."""
    return reduce_any(isnan(x), keep_dims=keep_dims, axis=axis)


@composite(widens=False, **COMPLEX)
def hasinf(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """Whether some element along the axes is infinite."""
    return reduce_any(isinf(x), keep_dims=keep_dims, axis=axis)


@composite(name="countZero")
def count_zero(x: Condition, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """How many elements along the axes are 0."""
    return reduced_count(x, axis, INT64) - count_nonzero(x, keep_dims=keep_dims, axis=axis)


@composite(example={"tensors": [[0, 1, 2, 0]]})
def zero_fraction(x: Condition) -> Value:
    """The fraction of the elements that are 0, in float64."""
    return count_zero(x) / reduced_count(x, (), FLOAT64)


_SAME, _BOOL = OpType.REDUCE_SAME, OpType.REDUCE_BOOL

declare_reduction(
    "Sum",
    reduction.reduce_sum,
    _SAME,
    0,
    tensorflow="Sum",
    onnx="ReduceSum",
    differs="Like every reduction here, with no axis it reduces an empty tensor to one value, as "
    "NumPy does, and `keep_dims` keeps a vector's axis. ND4J gives an empty tensor in the one "
    "case and a scalar in the other.",
)
declare_reduction(
    "Mean", reduction.reduce_mean, OpType.REDUCE_FLOAT, 0, tensorflow="Mean", onnx="ReduceMean"
)
declare_reduction(
    "ReduceMax",
    reduction.reduce_max,
    _SAME,
    1,
    shared_name="Max",
    tensorflow="Max",
    onnx="ReduceMax",
)
declare_reduction(
    "ReduceMin",
    reduction.reduce_min,
    _SAME,
    2,
    shared_name="Min",
    tensorflow="Min",
    onnx="ReduceMin",
)
declare_reduction("Prod", reduction.reduce_prod, _SAME, 3, tensorflow="Prod", onnx="ReduceProd")
declare_reduction(
    "LogSumExp",
    reduction.logsumexp,
    t_args="keep_dims",
    onnx="ReduceLogSumExp",
    differs="Each sum is shifted by its own largest term, where ND4J shifts all by the tensor's "
    "and so gives -inf for those far below it.",
)
declare_index_reduction("ArgMax", reduction.argmax, tensorflow="ArgMax", onnx="ArgMax")
declare_index_reduction("ArgMin", reduction.argmin, tensorflow="ArgMin", onnx="ArgMin")
declare("IsMax", reduction.ismax, aliases="IsMax")

declare_reduction("Any", reduce_any, _BOOL, 0, tensorflow="Any")
declare_reduction("All", reduction.reduce_all, _BOOL, 1, tensorflow="All")
declare_reduction("HasNan", hasnan, _BOOL, 4, shared_name="IsNaN")
declare_reduction("HasInf", hasinf, _BOOL, 5, shared_name="IsInf")
declare_reduction("CountNonZero", count_nonzero, OpType.REDUCE_LONG, 0)
declare_reduction("CountZero", count_zero, OpType.REDUCE_LONG, 1)

declare_reduction("SumBp", reduction.reduce_sum_bp)
declare_reduction(
    "MeanBp",
    reduction.reduce_mean_bp,
    differs="Like every reduction's gradient here but the sum's and the dot product's, it refuses "
    "one value for several results, where ND4J quietly ignores the axes.",
)
declare_reduction("MaxBp", reduction.reduce_max_bp)
declare_reduction("MinBp", reduction.reduce_min_bp)
declare_reduction(
    "ProdBp",
    reduction.reduce_prod_bp,
    differs="It never divides by the input, which in ND4J gives NaN at a zero.",
)
