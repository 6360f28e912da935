from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, is_float
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.numerics import mean
from opwire.importers.sizes import arg, counting
from opwire.importers.tensorflow.rules.shape import shaped
from opwire.importers.tensorflow.rules.table import RULES, rule
from opwire.ir.rules import length
from opwire.ops.api.op import Op
from opwire.primitives.segment import empty_extreme


def _reduce(
    reduction: Callable[..., Built], x: Variable, axes: Variable, *, keep_dims: bool
) -> Built:
    """No axes mean none, and not all."""
    if not length(axes):
        return reduction(x[None], axis=0)
    return reduction(x, axis=arg(axes), keep_dims=keep_dims)


@rule("Sum")
def total(x: Variable, axes: Variable, *, keep_dims: bool) -> Built:
    if None not in axes.shape:
        return _reduce(ops.Sum, x, axes, keep_dims=keep_dims)
    if not keep_dims:
        raise UnsupportedError("the number of its axes is unknown")
    places = counting(x.graph, x.ndim)
    is_summed = ops.Any(places[:, None] == ops.Gather(places, axes).result, axis=1).result
    return ops.SumAs(x, shaped(ops.Select(is_summed, 1, ops.Shape(x).result).result, x.dtype))


def _place(find: Callable[..., Op], last: float, x: Variable, axis: Variable) -> Built:
    """It passes over NaN."""
    if is_float(x.dtype):
        x = ops.ReplaceNans(x, last).result
    return find(x.astype("uint8") if x.dtype == BOOL else x, axis=arg(axis))


def _extreme(
    op_class: Any,
    bound: Any,
    x: Variable,
    ids: Variable,
    count: Variable,
) -> Built:
    """Every segment starts from an empty one's value, which is finite."""
    return bound(op_class(x, ids, arg(count)).result, empty_extreme(bound.op_name, x.dtype))


@rule("InTopKV2")
def in_top_k(predictions: Variable, targets: Variable, k: Any) -> Built:
    is_finite = ops.All(ops.IsFinite(predictions).result, axis=1).result
    return ops.InTopK(predictions, targets, arg(k)).result & is_finite


RULES |= {
    "All": partial(_reduce, ops.All),
    "Any": partial(_reduce, ops.Any),
    "EuclideanNorm": partial(_reduce, ops.Norm2),
    "Max": partial(_reduce, ops.ReduceMax),
    "Mean": partial(_reduce, mean),
    "Min": partial(_reduce, ops.ReduceMin),
    "Prod": partial(_reduce, ops.Prod),
    "ArgMax": partial(_place, ops.ArgMax, -np.inf),
    "ArgMin": partial(_place, ops.ArgMin, np.inf),
    "UnsortedSegmentMax": partial(_extreme, ops.UnsortedSegmentMax, ops.Maximum),
    "UnsortedSegmentMin": partial(_extreme, ops.UnsortedSegmentMin, ops.Minimum),
    "AccumulateNV2": lambda *terms, shape: ops.MergeAddOp(terms),
    "Bincount": lambda values, size, weights: ops.BinCount(
        values, weights, min_length=arg(size), max_length=arg(size)
    ),
    "InTopK": lambda predictions, targets, *, k: in_top_k(predictions, targets, k),
}
