from collections.abc import Callable
from functools import partial
from typing import Any

from opwire import ops
from opwire.core.dtypes import BOOL, is_float
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built
from opwire.importers.numerics import mean, widened
from opwire.importers.onnx.rules.table import RULES, rule
from opwire.importers.sizes import arg, counting, from_front, size_at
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
) -> Built:
    terms = x.astype("uint8") if x.dtype == BOOL else x
    if noop_with_empty_axes and not (given is not None and length(given)):
        # Over one element each, since a norm still has to take magnitudes.
        result = reduction(terms[None], axis=0, keep_dims=False)
    else:
        result = reduction(terms, axis=axes if given is None else arg(given), keep_dims=keepdims)
    return (result.result if isinstance(result, Op) else result).astype(x.dtype)


def _sum_of_squares(x: Variable, **args: Any) -> Op:
    return ops.SquaredNorm(x, **args) if is_float(x.dtype) else ops.Sum(x * x, **args)


def _log_of_sum(x: Variable, **args: Any) -> Variable:
    value, scale = ops.ScaledSum(widened(x), **args).results
    return ops.Log(value).result + ops.Log(scale).result


def _place(
    find: Callable[..., Op], x: Variable, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Built:
    if not select_last_index:
        return find(x, axis=axis, keep_dims=keepdims)
    from_end = find(ops.Reverse(x, axis=axis).result, axis=axis, keep_dims=keepdims).result
    return size_at(x, axis) - 1 - from_end


def _scan(scan: Callable[..., Op], x: Variable, axis: Variable, **flags: int) -> Built:
    return scan(x, axis=arg(axis), **flags)


def _along(normalize: Callable[..., Built], x: Variable, *, axis: int, opset: int) -> Built:
    """Before opset 13, these ops span every axis from `axis` on."""
    if opset >= 13 or from_front(axis, x.ndim) == x.ndim - 1:
        return normalize(x, axis=axis)
    rows: Any = normalize(ops.Flatten2D(x, axis=axis).result, axis=1)
    return ops.Reshapeas(rows.result, x)


def _hardmax(x: Variable, *, axis: int) -> Op:
    places = counting(x.graph, size_at(x, axis), x.ndim - 1 - from_front(axis, x.ndim))
    return ops.Cast(places == ops.ArgMax(x, axis=axis, keep_dims=True).result, x.dtype)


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
    "ArgMax": partial(_place, ops.ArgMax),
    "ArgMin": partial(_place, ops.ArgMin),
    "CumProd": partial(_scan, ops.CumProd),
    "CumSum": partial(_scan, ops.CumSum),
    "Softmax": partial(_along, ops.SoftMax),
    "LogSoftmax": partial(_along, ops.LogSoftMax),
    "Hardmax": partial(_along, _hardmax),
}


@rule("TopK")
def top_k(x: Variable, k: Variable, *, axis: int, largest: int, sorted: int) -> Built:
    """It always sorts, since ONNX leaves the order open otherwise."""
    order, at = list(range(x.ndim)), from_front(axis, x.ndim)
    order[at], order[-1] = order[-1], at
    choose = ops.TopK if largest else ops.BottomK
    return [ops.Permute(v, order) for v in choose(ops.Permute(x, order).result, k=arg(k)).results]
