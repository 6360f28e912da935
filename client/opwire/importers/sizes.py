"""Arithmetic on shapes and indices for the importers' rules, where only a run may know a size."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from opwire import ops
from opwire.core.dtypes import INT64
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers.assembly import UnsupportedError
from opwire.ir.rules import check_axes, length

Size: TypeAlias = int | Variable


def arg(variable: Any) -> Any:
    """A constant as its array, so that an op knows it as it is built."""
    is_constant = isinstance(variable, Variable) and variable.kind is Kind.CONSTANT
    return variable.value if is_constant else variable


def constant(name: str, variable: Variable) -> Any:
    """As Python values, for an input that has to be known now."""
    if variable.kind is not Kind.CONSTANT:
        raise UnsupportedError(f"{name} is not a constant")
    return arg(variable).tolist()


def from_front(axis: int, rank: int) -> int:
    check_axes((axis,), (None,) * rank)
    return axis % rank


def size_at(x: Variable, axis: int) -> Size:
    size = x.shape[from_front(axis, x.ndim)]
    return ops.SizeAt(x, axis).result if size is None else size


def sizes(x: Variable) -> list[Size]:
    return [size_at(x, axis) for axis in range(x.ndim)]


def product(factors: Sequence[Any]) -> Size:
    total: Size = math.prod(factors[1:], start=factors[0]) if factors else 1
    return total


def vector(entries: Sequence[Size]) -> Any:
    """As an op's list arg takes it."""
    if all(isinstance(entry, int) for entry in entries):
        return np.array(entries, INT64)
    return ops.Stack(entries).result


def reshaped(x: Variable, shape: Sequence[Size]) -> Variable:
    return ops.Reshape(x, vector(shape)).result


def counting(graph: Graph, stop: Size, trailing_axes: int = 0) -> Variable:
    """0, 1, 2 and so on, down the first of its axes."""
    (numbers,) = graph.add(ops.Range(0, stop, 1, dtype=INT64))
    return numbers[(slice(None), *[None] * trailing_axes)] if trailing_axes else numbers


def for_every_axis(x: Variable, axes: Any, values: Any, default: int) -> Any:
    """A list with an entry for each of x's axes, from one for some: by default, the first ones."""
    values = arg(values)
    axes = (
        np.arange(length(values) if isinstance(values, Variable) else len(values))
        if axes is None
        else arg(axes)
    )
    whole = np.full(x.ndim, default, INT64)
    if not isinstance(axes, Variable):
        check_axes(tuple(np.ravel(axes).tolist()), x.shape)
        if not isinstance(values, Variable):
            whole[axes] = values
            return whole
    places = ops.Gather(counting(x.graph, x.ndim), axes).result
    return ops.ScatterUpd(whole, places, ops.Cast(x.graph.lift(values), INT64).result).result


def flat_places(x: Variable, coordinates: Sequence[Variable]) -> Variable:
    """Row-major places in x's first axes. A coordinate may be negative, and is checked."""
    places: Any = 0
    for size, coordinate in zip(sizes(x), coordinates, strict=False):
        places = places * size + ops.Gather(counting(x.graph, size), coordinate).result
    total: Variable = places
    return total


def with_first_axes_merged(x: Variable, count: int) -> Variable:
    shape = sizes(x)
    return reshaped(x, [product(shape[:count]), *shape[count:]])


def leading_coordinates(indices: Variable, count: int, rank: int) -> list[Variable]:
    """Each element's own place along the first axes, to broadcast in a tensor of this rank."""
    return [counting(indices.graph, size_at(indices, k), rank - 1 - k) for k in range(count)]


def gather_nd(x: Variable, indices: Variable, batch_dims: int = 0) -> Variable:
    coordinates = leading_coordinates(indices, batch_dims, indices.ndim - 1)
    coordinates += ops.Unstack(indices, axis=-1).results
    if len(coordinates) > x.ndim:
        raise UnsupportedError(f"it has {len(coordinates)} coordinates for {x.ndim} axes")
    rows = with_first_axes_merged(x, len(coordinates))
    return ops.Gather(rows, flat_places(x, coordinates)).result
