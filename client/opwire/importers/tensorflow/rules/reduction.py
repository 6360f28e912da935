"""Rules for TensorFlow's reductions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import mean
from opwire.importers.shapes import arange, as_arg
from opwire.importers.tensorflow.rules.shape import tensor_of_shape
from opwire.importers.tensorflow.rules.table import RULES, rule
from opwire.ir.rules import length
from opwire.ops.api.op import Op
from opwire.primitives.segment import empty_extreme


def _reduce(
    reduction: Callable[..., RuleResult], x: Variable, axes: Variable, *, keep_dims: bool
) -> RuleResult:
    """In TensorFlow an empty list of axes reduces nothing, where in opwire it reduces all."""
    if not length(axes):
        return reduction(x[None], axis=0)
    return reduction(x, axis=as_arg(axes), keep_dims=keep_dims)


@rule("Sum")
def total(x: Variable, axes: Variable, *, keep_dims: bool) -> RuleResult:
    if None not in axes.shape:
        return _reduce(ops.Sum, x, axes, keep_dims=keep_dims)
    if not keep_dims:
        raise UnsupportedError("the number of its axes is unknown")
    positions = arange(x.graph, x.ndim)
    is_summed = ops.Any(positions[:, None] == ops.Gather(positions, axes).result, axis=1).result
    return ops.SumAs(
        x, tensor_of_shape(ops.Select(is_summed, 1, ops.Shape(x).result).result, x.dtype)
    )


def _arg_extreme(find: Callable[..., Op], worst: float, x: Variable, axis: Variable) -> RuleResult:
    """TensorFlow skips NaN, so NaN is replaced by a value that never wins."""
    if is_float(x.dtype):
        x = ops.ReplaceNans(x, worst).result
    return find(x.astype("uint8") if x.dtype == BOOL else x, axis=as_arg(axis))


@rule("UnsortedSegmentMax")
def segment_max(x: Variable, ids: Variable, count: Variable) -> RuleResult:
    """TensorFlow starts each segment from the lowest finite value, so it never gives -inf."""
    lowest = empty_extreme("maximum", x.dtype)
    return ops.Maximum(ops.UnsortedSegmentMax(x, ids, as_arg(count)).result, lowest)


@rule("UnsortedSegmentMin")
def segment_min(x: Variable, ids: Variable, count: Variable) -> RuleResult:
    highest = empty_extreme("minimum", x.dtype)
    return ops.Minimum(ops.UnsortedSegmentMin(x, ids, as_arg(count)).result, highest)


@rule("InTopKV2")
def in_top_k(predictions: Variable, targets: Variable, k: Any) -> RuleResult:
    is_finite = ops.All(ops.IsFinite(predictions).result, axis=1).result
    return ops.InTopK(predictions, targets, as_arg(k)).result & is_finite


RULES |= {
    "All": partial(_reduce, ops.All),
    "Any": partial(_reduce, ops.Any),
    "EuclideanNorm": partial(_reduce, ops.Norm2),
    "Max": partial(_reduce, ops.ReduceMax),
    "Mean": partial(_reduce, mean),
    "Min": partial(_reduce, ops.ReduceMin),
    "Prod": partial(_reduce, ops.Prod),
    "ArgMax": partial(_arg_extreme, ops.ArgMax, -np.inf),
    "ArgMin": partial(_arg_extreme, ops.ArgMin, np.inf),
    "AccumulateNV2": lambda *terms, shape: ops.MergeAddOp(terms),
    "Bincount": lambda values, size, weights: ops.BinCount(
        values, weights, min_length=as_arg(size), max_length=as_arg(size)
    ),
    "InTopK": lambda predictions, targets, *, k: in_top_k(predictions, targets, k),
}
