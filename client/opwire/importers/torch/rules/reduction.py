"""Rules for the ops along axes: reductions, scans, softmax and sorting."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from opwire.composites.norm import p_norm
from opwire.core.dtypes import BOOL, DType, is_float
from opwire.importers.torch.rules.indexing import gather_along
from opwire.importers.torch.rules.shape import moved
from opwire.importers.torch.rules.table import add_rules, rule
from opwire.ir import Definition, Value
from opwire.primitives.axes import reduced_count
from opwire.primitives.casting import widened
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.exponential import sqrt
from opwire.primitives.norm import norm2
from opwire.primitives.reduction import (
    argmax,
    argmin,
    logsumexp,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from opwire.primitives.scan import cumprod, cumsum
from opwire.primitives.shape import axis_size, squeeze, stop_gradient
from opwire.primitives.softmax import log_softmax, softmax
from opwire.primitives.sorting import bottom_k, top_k
from opwire.primitives.statistics import stdev, variance

Axes: TypeAlias = int | Sequence[int] | None


def _over(x: Value, axes: Axes, keep: bool) -> dict[str, Any]:
    """PyTorch lets an op name axis 0 of a tensor that has no axes."""
    return {
        "axis": () if axes is None or not x.ndim else np.ravel(axes).tolist(),
        "keep_dims": keep,
    }


def _reduction(op: Callable[..., Value], casts: bool = True) -> Callable[..., Value]:
    def reduce(x: Value, axes: Axes = None, keep: bool = False, *, dtype: DType) -> Value:
        return op(x.astype(dtype) if casts else x, **_over(x, axes, keep))

    return reduce


def _ordered(x: Value) -> Value:
    return x.astype("uint8") if x.dtype == BOOL else x


def _sharing_ties(op: Definition, x: Value, axis: Sequence[int], keep_dims: bool) -> Value:
    """The largest or smallest, whose gradient equal elements share evenly."""
    if not is_float(x.dtype):
        return op(_ordered(x), axis=axis, keep_dims=keep_dims)
    fixed = stop_gradient(x)
    is_tied = (fixed == op(fixed, axis=axis, keep_dims=True)) & isfinite(fixed)
    zeros, count = (
        reduce_sum(terms, axis=axis, keep_dims=keep_dims)
        for terms in (where(is_tied, fixed - x, 0), widened(is_tied.astype(x.dtype)))
    )
    return op(fixed, axis=axis, keep_dims=keep_dims) - zeros / where(count > 0, count, 1)


def extreme_along(find: Definition, x: Value, axis: int, keep: bool) -> list[Value]:
    """The first largest or smallest element, which alone has a gradient, and its index."""
    index = find(_ordered(x), **_over(x, axis, keep=True))
    results = [gather_along(x, axis, index), index]
    return results if keep or not x.ndim else [squeeze(y, axis) for y in results]


add_rules(
    {
        "sum": _reduction(reduce_sum),
        "mean": _reduction(reduce_mean),
        "prod": _reduction(reduce_prod),
        "logsumexp": _reduction(logsumexp),
        "all": _reduction(reduce_all, casts=False),
        "any": _reduction(reduce_any, casts=False),
        "amax max.default": _reduction(partial(_sharing_ties, reduce_max)),
        "amin min.default": _reduction(partial(_sharing_ties, reduce_min)),
        "argmax": lambda x, axis, keep: argmax(_ordered(x), **_over(x, axis, keep)),
        "argmin": lambda x, axis, keep: argmin(_ordered(x), **_over(x, axis, keep)),
        "max.dim": partial(extreme_along, argmax),
        "min.dim": partial(extreme_along, argmin),
    }
)


def _along(op: Definition) -> Callable[..., Value]:
    def apply(x: Value, axis: int, _half_to_float: bool = False, *, dtype: DType) -> Value:
        x = x.astype(dtype)
        return op(x, axis=axis) if x.ndim else op(x[None], axis=0)[0]

    return apply


add_rules(
    {
        "softmax.int _softmax": _along(softmax),
        "log_softmax.int _log_softmax": _along(log_softmax),
        "cumsum": _along(cumsum),
        "cumprod": _along(cumprod),
    }
)


def _dispersion(op: Definition, x: Value, axes: Axes, *, correction: Any, keepdim: bool) -> Value:
    over = _over(x, axes, keepdim)
    if correction in (None, 0, 1):
        return op(x, bias_corrected=correction != 0, **over)
    count = reduced_count(wide := widened(x), tuple(over["axis"]))
    factor = count / where(count > correction, count - correction, 0)
    return op(wide, **over) * (sqrt(factor) if op is stdev else factor)


add_rules(
    {
        "var.correction": partial(_dispersion, variance),
        "std.correction": partial(_dispersion, stdev),
    }
)


@rule("var_mean.correction")
def moments(x: Value, axes: Axes, *, correction: Any, keepdim: bool) -> list[Value]:
    spread = _dispersion(variance, x, axes, correction=correction, keepdim=keepdim)
    return [spread, reduce_mean(x, **_over(x, axes, keepdim))]


@rule("linalg_vector_norm")
def vector_norm(x: Value, order: float, axes: Axes, keep: bool, *, dtype: DType) -> Value:
    x, over = x.astype(dtype), _over(x, axes, keep)
    if math.isinf(order):
        return _sharing_ties(reduce_max if order > 0 else reduce_min, abs(x), **over)
    if order <= 0:
        return reduce_sum(abs(x) ** order, **over) ** (1 / order) if order else (x != 0).sum(**over)
    return norm2(x, **over) if order == 2 else p_norm(x, order, **over)


@rule("topk")
def first_k(x: Value, k: Any, axis: int, largest: bool, _sorted: bool = True) -> list[Value]:
    results = (top_k if largest else bottom_k).outputs(moved(_ordered(x), axis, -1), k)
    return [moved(y, -1, axis) for y in results]


@rule("sort.default sort.stable")
def sort(x: Value, axis: int = -1, descending: bool = False, **named: Any) -> list[Value]:
    """It is always stable. The overload that asks for that has only keywords."""
    axis = named.get("dim", axis)
    return first_k(x, axis_size(x, axis) if x.ndim else 1, axis, descending)
