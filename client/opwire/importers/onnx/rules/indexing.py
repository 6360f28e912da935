import math
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import INT64
from opwire.core.spec import describe
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.onnx.rules.table import RULES, choice, rule
from opwire.importers.sizes import (
    arg,
    counting,
    flat_places,
    from_front,
    gather_nd,
    leading_coordinates,
    with_first_axes_merged,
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
def gather(x: Variable, indices: Variable, *, axis: int) -> Built:
    """Exporters read one size out of a whole shape, and often that one is known."""
    if isinstance(x.op, ops.Shape) and isinstance(places := arg(indices), np.ndarray):
        known = np.array([-1 if n is None else n for n in x.op.x.shape], x.dtype)
        if (abs(places + 0.5) < known.size).all() and (known[places] >= 0).all():
            return np.asarray(known[places])
    return ops.Gather(x, indices, axis=axis)


def _element_places(x: Variable, indices: Variable, axis: int) -> Variable:
    if indices.ndim != x.ndim:
        raise UnsupportedError(f"its indices have rank {indices.ndim}, and its data {x.ndim}")
    coordinates = leading_coordinates(indices, x.ndim, x.ndim)
    coordinates[from_front(axis, x.ndim)] = indices
    return flat_places(x, coordinates)


@rule("GatherElements")
def gather_elements(x: Variable, indices: Variable, *, axis: int) -> Built:
    return ops.Gather(x.reshape(-1), _element_places(x, indices, axis))


@rule("Scatter")
@rule("ScatterElements")
def scatter_elements(
    x: Variable, indices: Variable, updates: Variable, *, axis: int, reduction: str = "none"
) -> Built:
    scatter, places = choice("reduction", reduction, **_SCATTERS), _element_places(x, indices, axis)
    return ops.Reshapeas(scatter(x.reshape(-1), places.reshape(-1), updates.reshape(-1)).result, x)


@rule("ScatterND")
def scatter_nd(
    x: Variable, indices: Variable, updates: Variable, *, reduction: str = "none"
) -> Built:
    scatter, coordinates = (
        choice("reduction", reduction, **_SCATTERS),
        ops.Unstack(indices, axis=-1).results,
    )
    if len(coordinates) > x.ndim:
        raise UnsupportedError(f"it has {len(coordinates)} coordinates for {x.ndim} axes")
    rows = with_first_axes_merged(x, len(coordinates))
    return ops.Reshapeas(scatter(rows, flat_places(x, coordinates), updates).result, x)


@rule("NonZero")
def non_zero(x: Variable) -> Built:
    return ops.Where(x).result.T


@rule("Compress")
def compress(x: Variable, condition: Variable, *, axis: int | None = None) -> Built:
    places = ops.Where(condition).result[:, 0]
    return ops.Gather(x.reshape(-1), places) if axis is None else ops.Gather(x, places, axis=axis)


@rule("OneHot")
def one_hot(indices: Variable, depth: Variable, values: Variable, *, axis: int) -> Built:
    """A negative index counts from the end, and one that is out of range turns nothing on."""
    if math.prod(n for n in depth.shape if n is not None) != 1:
        raise UnsupportedError(f"its depth is {describe(depth)}")
    count: Any = arg(depth).reshape(()).astype(INT64)
    at, places = from_front(axis, indices.ndim + 1), indices.astype(INT64)
    places = ops.ExpandDims(places + (places < 0) * count, at).result
    classes = counting(indices.graph, count, indices.ndim - at)
    return ops.Select(places == classes, values[1], values[0])
