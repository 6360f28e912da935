"""Rules for ONNX's gathers and scatters."""

import math
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import INT64
from opwire.core.spec import describe
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.rules.table import RULES, choice, rule
from opwire.importers.shapes import (
    arange,
    as_arg,
    flat_indices,
    gather_nd,
    leading_coordinates,
    merge_leading_axes,
    normalize_axis,
    size_at,
)

_SCATTERS = {
    "none": ops.ScatterUpd,
    "add": ops.ScatterAdd,
    "mul": ops.ScatterMul,
    "max": ops.ScatterMax,
    "min": ops.ScatterMin,
}

RULES |= {"GatherND": gather_nd}


@rule("Gather")
def gather(x: Variable, indices: Variable, *, axis: int) -> RuleResult:
    """A known size that is read from a partly unknown shape becomes a constant."""
    if isinstance(x.op, ops.Shape) and isinstance(positions := as_arg(indices), np.ndarray):
        known = np.array([-1 if n is None else n for n in x.op.x.shape], x.dtype)
        if (abs(positions + 0.5) < known.size).all() and (known[positions] >= 0).all():
            return np.asarray(known[positions])
    return ops.Gather(x, indices, axis=axis)


def _element_indices(x: Variable, indices: Variable, axis: int) -> Variable:
    if indices.ndim != x.ndim:
        raise UnsupportedError(f"its indices have rank {indices.ndim}, and its data {x.ndim}")
    coordinates = leading_coordinates(indices, x.ndim, x.ndim)
    coordinates[normalize_axis(axis, x.ndim)] = indices
    return flat_indices(x, coordinates)


@rule("GatherElements")
def gather_elements(x: Variable, indices: Variable, *, axis: int) -> RuleResult:
    return ops.Gather(x.reshape(-1), _element_indices(x, indices, axis))


@rule("Scatter")
@rule("ScatterElements")
def scatter_elements(
    x: Variable, indices: Variable, updates: Variable, *, axis: int, reduction: str = "none"
) -> RuleResult:
    scatter, positions = (
        choice("reduction", reduction, **_SCATTERS),
        _element_indices(x, indices, axis),
    )
    return ops.Reshapeas(
        scatter(x.reshape(-1), positions.reshape(-1), updates.reshape(-1)).result, x
    )


@rule("ScatterND")
def scatter_nd(
    x: Variable, indices: Variable, updates: Variable, *, reduction: str = "none"
) -> RuleResult:
    scatter = choice("reduction", reduction, **_SCATTERS)
    coordinates = ops.Unstack(indices, axis=-1).results
    if len(coordinates) > x.ndim:
        raise UnsupportedError(f"it has {len(coordinates)} coordinates for {x.ndim} axes")
    rows = merge_leading_axes(x, len(coordinates))
    return ops.Reshapeas(scatter(rows, flat_indices(x, coordinates), updates).result, x)


@rule("TensorScatter")
def tensor_scatter(
    cache: Variable, update: Variable, starts: Variable | None = None, *, axis: int, mode: str
) -> RuleResult:
    """Writes new steps into a cache of keys or values, from each sequence's own start."""
    at = normalize_axis(axis, cache.ndim)
    places = arange(cache.graph, size_at(update, at), cache.ndim - 1 - at)
    if starts is not None:
        places += starts[(slice(None), *[None] * (cache.ndim - 1))]
    if choice("mode", mode, linear=False, circular=True):
        places %= size_at(cache, at)
    return scatter_elements(cache, ops.BroadcastAs(places, update).result, update, axis=at)


@rule("NonZero")
def non_zero(x: Variable) -> RuleResult:
    return ops.Where(x).result.T


@rule("Compress")
def compress(x: Variable, condition: Variable, *, axis: int | None = None) -> RuleResult:
    positions = ops.Where(condition).result[:, 0]
    return (
        ops.Gather(x.reshape(-1), positions)
        if axis is None
        else ops.Gather(x, positions, axis=axis)
    )


@rule("OneHot")
def one_hot(indices: Variable, depth: Variable, values: Variable, *, axis: int) -> RuleResult:
    """A negative index counts from the end, and one that is out of range selects no class."""
    if math.prod(n for n in depth.shape if n is not None) != 1:
        raise UnsupportedError(f"its depth is {describe(depth)}")
    count: Any = as_arg(depth).reshape(()).astype(INT64)
    at, positions = normalize_axis(axis, indices.ndim + 1), indices.astype(INT64)
    positions = ops.ExpandDims(positions + (positions < 0) * count, at).result
    classes = arange(indices.graph, count, indices.ndim - at)
    return ops.Select(positions == classes, values[1], values[0])
