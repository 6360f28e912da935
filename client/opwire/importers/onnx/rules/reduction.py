"""Rules for ONNX's ops along axes: reductions, scans, softmax and top-k."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opwire import ops
from opwire.core.dtypes import BOOL, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.numerics import mean, widened
from opwire.importers.onnx.rules.table import RULES, rule
from opwire.importers.shapes import arange, as_arg, normalize_axis, size_at
from opwire.ir.rules import length
from opwire.ops.api.op import Op


def _reduce(
    reduction: Callable[..., Op | Variable],
    x: Variable,
    given: Variable | None = None,
    *,
    keepdims: int,
    axes: Any = (),
    noop_with_empty_axes: int = 0,
) -> RuleResult:
    terms = x.astype("uint8") if x.dtype == BOOL else x
    if noop_with_empty_axes and not (given is not None and length(given)):
        # Reduce over a new axis of size 1, since a norm must still take absolute values.
        result = reduction(terms[None], axis=0, keep_dims=False)
    else:
        result = reduction(terms, axis=axes if given is None else as_arg(given), keep_dims=keepdims)
    return (result.result if isinstance(result, Op) else result).astype(x.dtype)


def _sum_of_squares(x: Variable, **args: Any) -> Op:
    return ops.SquaredNorm(x, **args) if is_float(x.dtype) else ops.Sum(x * x, **args)


def _log_of_sum(x: Variable, **args: Any) -> Variable:
    value, scale = ops.ScaledSum(widened(x), **args).results
    return ops.Log(value).result + ops.Log(scale).result


def _arg_extreme(
    find: Callable[..., Op], x: Variable, *, axis: int, keepdims: int, select_last_index: int = 0
) -> RuleResult:
    if not select_last_index:
        return find(x, axis=axis, keep_dims=keepdims)
    from_end = find(ops.Reverse(x, axis=axis).result, axis=axis, keep_dims=keepdims).result
    return size_at(x, axis) - 1 - from_end


def _scan(scan: Callable[..., Op], x: Variable, axis: Variable, **flags: int) -> RuleResult:
    return scan(x, axis=as_arg(axis), **flags)


def _softmax_like(
    normalize: Callable[..., RuleResult], x: Variable, *, axis: int, opset: int
) -> RuleResult:
    """Before opset 13, these ops span every axis from `axis` on."""
    if opset >= 13 or normalize_axis(axis, x.ndim) == x.ndim - 1:
        return normalize(x, axis=axis)
    rows: Any = normalize(ops.Flatten2D(x, axis=axis).result, axis=1)
    return ops.Reshapeas(rows.result, x)


def _hardmax(x: Variable, *, axis: int) -> Op:
    positions = arange(x.graph, size_at(x, axis), x.ndim - 1 - normalize_axis(axis, x.ndim))
    return ops.Cast(positions == ops.ArgMax(x, axis=axis, keep_dims=True).result, x.dtype)


RULES |= {
    "ReduceL1": partial(_reduce, ops.ASum),
    "ReduceL2": partial(_reduce, ops.Norm2),
    "ReduceLogSum": partial(_reduce, _log_of_sum),
    "ReduceLogSumExp": partial(_reduce, ops.LogSumExp),
    "ReduceMax": partial(_reduce, ops.ReduceMax),
    "ReduceMean": partial(_reduce, mean),
    "ReduceMin": partial(_reduce, ops.ReduceMin),
    "ReduceProd": partial(_reduce, ops.Prod),
    "ReduceSum": partial(_reduce, ops.Sum),
    "ReduceSumSquare": partial(_reduce, _sum_of_squares),
    "ArgMax": partial(_arg_extreme, ops.ArgMax),
    "ArgMin": partial(_arg_extreme, ops.ArgMin),
    "CumProd": partial(_scan, ops.CumProd),
    "CumSum": partial(_scan, ops.CumSum),
    "Softmax": partial(_softmax_like, ops.SoftMax),
    "LogSoftmax": partial(_softmax_like, ops.LogSoftMax),
    "Hardmax": partial(_softmax_like, _hardmax),
}


@rule("TopK")
def top_k(x: Variable, k: Variable, *, axis: int, largest: int, sorted: int) -> RuleResult:
    """The result is always sorted, since ONNX allows any order when `sorted` is 0."""
    order, at = list(range(x.ndim)), normalize_axis(axis, x.ndim)
    order[at], order[-1] = order[-1], at
    choose = ops.TopK if largest else ops.BottomK
    return [
        ops.Permute(v, order) for v in choose(ops.Permute(x, order).result, k=as_arg(k)).results
    ]
