"""Arithmetic on shapes and indices for the importers' rules.

A size is an int if it is known at import, and a variable if only a run will know it.
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

from opwire import ops
from opwire.core.dtypes import INT64
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import UnsupportedError
from opwire.ir import Value, constant
from opwire.ir.rules import check_axes, length

Size: TypeAlias = int | Variable


def as_arg(variable: Any) -> Any:
    """A constant's array, so that an op can use it as a known attribute. Others pass through."""
    is_constant = isinstance(variable, Variable) and variable.kind is Kind.CONSTANT
    return variable.value if is_constant else variable


def on_values(formula: Callable[..., Any]) -> Callable[..., list[Variable]]:
    """Makes a rule of a formula that is written as a composite's is, on the IR's values.

    Constant integers stay constants there, for `known_arg`.
    """

    def value_of(x: Variable | None) -> Value | None:
        is_whole = x is not None and x.kind is Kind.CONSTANT and x.dtype.kind == "i"
        return constant(as_arg(x)) if is_whole else None if x is None else x.ir

    @wraps(formula)
    def rule(*inputs: Variable, **attributes: Any) -> list[Variable]:
        built = formula(*map(value_of, inputs), **attributes)
        return inputs[0].graph.adopt([built] if isinstance(built, Value) else built, {})

    return rule


def known_arg(value: Value) -> Any:
    """`as_arg` inside such a formula, with Python's numbers."""
    return value if value.array is None else value.array.tolist()


def require_constant(name: str, variable: Variable) -> Any:
    """The input as Python values. Raises unless it is a constant."""
    if variable.kind is not Kind.CONSTANT:
        raise UnsupportedError(f"{name} is not a constant")
    return as_arg(variable).tolist()


def normalize_axis(axis: int, rank: int) -> int:
    check_axes((axis,), (None,) * rank)
    return axis % rank


def size_at(x: Variable, axis: int) -> Size:
    size = x.shape[normalize_axis(axis, x.ndim)]
    return ops.SizeAt(x, axis).result if size is None else size


def sizes(x: Variable) -> list[Size]:
    return [size_at(x, axis) for axis in range(x.ndim)]


def product(factors: Sequence[Any]) -> Size:
    total: Size = math.prod(factors[1:], start=factors[0]) if factors else 1
    return total


def size_vector(entries: Sequence[Size]) -> Any:
    """The sizes as one vector, for an attribute such as a shape."""
    if all(isinstance(entry, int) for entry in entries):
        return np.array(entries, INT64)
    return ops.Stack(entries).result


def reshaped(x: Variable, shape: Sequence[Size]) -> Variable:
    return ops.Reshape(x, size_vector(shape)).result


def arange(graph: Graph, stop: Size, trailing_axes: int = 0) -> Variable:
    """The integers from 0 up to `stop`, followed by `trailing_axes` axes of size 1."""
    (numbers,) = graph.add(ops.Range(0, stop, 1, dtype=INT64))
    return numbers[(slice(None), *[None] * trailing_axes)] if trailing_axes else numbers


def per_axis_values(x: Variable, axes: Any, values: Any, default: int) -> Any:
    """A vector with an entry for each axis of x: `values` at `axes`, and `default` elsewhere.

    If `axes` is None, the values belong to the first axes.
    """
    values = as_arg(values)
    axes = (
        np.arange(length(values) if isinstance(values, Variable) else len(values))
        if axes is None
        else as_arg(axes)
    )
    whole = np.full(x.ndim, default, INT64)
    if not isinstance(axes, Variable):
        check_axes(tuple(np.ravel(axes).tolist()), x.shape)
        if not isinstance(values, Variable):
            whole[axes] = values
            return whole
    positions = ops.Gather(arange(x.graph, x.ndim), axes).result
    return ops.ScatterUpd(whole, positions, ops.Cast(x.graph.lift(values), INT64).result).result


def flat_indices(x: Variable, coordinates: Sequence[Variable]) -> Variable:
    """Row-major indices into x's leading axes. A run checks each coordinate, which may be < 0."""
    flat: Any = 0
    for size, coordinate in zip(sizes(x), coordinates, strict=False):
        flat = flat * size + ops.Gather(arange(x.graph, size), coordinate).result
    total: Variable = flat
    return total


def merge_leading_axes(x: Variable, count: int) -> Variable:
    shape = sizes(x)
    return reshaped(x, [product(shape[:count]), *shape[count:]])


def leading_coordinates(indices: Variable, count: int, rank: int) -> list[Variable]:
    """An `arange` for each of the first `count` axes, shaped to broadcast at this rank."""
    return [arange(indices.graph, size_at(indices, k), rank - 1 - k) for k in range(count)]


def gather_nd(x: Variable, indices: Variable, batch_dims: int = 0) -> Variable:
    if not batch_dims and indices.shape[-1:] in [(n,) for n in range(1, x.ndim + 1)]:
        return ops.GatherNd(x, indices).result
    coordinates = leading_coordinates(indices, batch_dims, indices.ndim - 1)
    coordinates += ops.Unstack(indices, axis=-1).results
    if len(coordinates) > x.ndim:
        raise UnsupportedError(f"it has {len(coordinates)} coordinates for {x.ndim} axes")
    rows = merge_leading_axes(x, len(coordinates))
    return ops.Gather(rows, flat_indices(x, coordinates)).result
