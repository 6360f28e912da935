"""Picking elements by index or by mask. A negative index counts from the end."""

import math

from opwire.composites.indexing import gather_at
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.functions.arguments import (
    Ints,
    as_ints,
    check_integers,
    checked,
    flat_or_axis,
    sizes,
)
from opwire.functions.creation import meshgrid, ones, tri
from opwire.functions.searching import nonzero
from opwire.ir import Value
from opwire.ir.indexing import updated
from opwire.primitives.creation import iota
from opwire.primitives.slicing import along

__all__ = [
    "delete",
    "ix_",
    "take",
    "take_along_axis",
    "tril_indices",
    "triu_indices",
    "unravel_index",
]


def take(x: Value, indices: Value, /, axis: int | None = None) -> Value:
    """The slices along an axis that the indices name. With no axis, x is flattened first."""
    x, axis = flat_or_axis(x, axis)
    if indices.dtype == BOOL or not indices.size:
        indices = indices.astype(INT64)
    return x[(*[slice(None)] * axis, indices)]


def take_along_axis(x: Value, indices: Value, /, axis: int | None = -1) -> Value:
    """From each line along an axis, the elements that the same line of indices names."""
    x, axis = flat_or_axis(x, axis)
    check_integers("indices", indices)
    if indices.ndim != x.ndim:
        raise InvalidArgumentError(f"indices: expected {x.ndim} axes, got {indices.ndim}")
    if x.ndim == 1:
        return x[indices]
    grids = [*meshgrid(*map(iota, sizes(x)), indexing="ij", sparse=True)]
    grids[axis] = indices
    return gather_at(x, grids, axes=tuple(range(x.ndim)))


def delete(x: Value, /, obj: Ints | slice | Value, axis: int | None = None) -> Value:
    """x without the slices along an axis that an index or a mask names."""
    x, axis = flat_or_axis(x, axis)
    is_kept = updated(ones(sizes(x)[axis], BOOL), (obj,), False)
    return x[along(axis, is_kept)]


def ix_(*vectors: Value) -> tuple[Value, ...]:
    """Indices that pick every combination of these, as in `x[ix_(rows, columns)]`."""
    if any(x.ndim != 1 for x in vectors):
        raise InvalidArgumentError("expected a vector for each axis")
    lines = [nonzero(x)[0] if x.dtype == BOOL else x if x.size else iota(0) for x in vectors]
    return tuple(
        [x[(*[None] * k, ..., *[None] * (len(lines) - k - 1))] for k, x in enumerate(lines)]
    )


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Value, ...]:
    """The rows and columns of a matrix's elements on and below its k-th diagonal."""
    return nonzero(tri(n, m, k, BOOL))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Value, ...]:
    """The rows and columns of a matrix's elements on and above its k-th diagonal."""
    return nonzero(~tri(n, m, k - 1, BOOL))


def unravel_index(indices: Value, shape: Ints) -> tuple[Value, ...]:
    """For indices into a flattened array of this shape, the index along each axis."""
    check_integers("indices", indices)
    if min(shape := as_ints(shape), default=1) < 1:
        raise mismatch("positive sizes", shape).within("shape")
    flat = indices.astype(INT64)
    is_inside = (flat >= 0) & (flat < math.prod(shape))
    flat = checked(flat, is_inside, f"each index is within {shape}")
    return tuple([flat // math.prod(shape[k + 1 :]) % n for k, n in enumerate(shape)])
