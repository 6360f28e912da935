"""Picking elements by index or by mask. A negative index counts from the end."""

import math
from collections.abc import Iterable

from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError, InvalidIndexError, mismatch
from opwire.functions.arguments import (
    Ints,
    as_ints,
    check_integers,
    checked,
    flat_or_axis,
    sizes,
)
from opwire.functions.creation import meshgrid, ones, tri, zeros
from opwire.functions.joining import concat, stack
from opwire.functions.manipulation import broadcast_arrays, broadcast_to, moveaxis, ravel
from opwire.functions.promotion import Operand, converted
from opwire.functions.searching import flatnonzero, nonzero
from opwire.ir import Value, constant
from opwire.ir.indexing import updated
from opwire.ir.rules import check_ndim
from opwire.primitives.creation import iota
from opwire.primitives.slicing import along
from opwire.primitives.sorting import argsort

__all__ = [
    "choose",
    "compress",
    "delete",
    "diag_indices",
    "extract",
    "indices",
    "insert",
    "ix_",
    "ravel_multi_index",
    "take",
    "take_along_axis",
    "tril_indices",
    "triu_indices",
    "unravel_index",
]


def take(x: Value, /, indices: Value, axis: int | None = None) -> Value:
    """The slices along an axis that the indices name. With no axis, x is flattened first."""
    x, axis = flat_or_axis(x, axis)
    if indices.dtype == BOOL or not indices.size:
        indices = indices.astype(INT64)
    return x[(*[slice(None)] * axis, indices)]


def take_along_axis(x: Value, /, indices: Value, axis: int | None = -1) -> Value:
    """From each line along an axis, the elements that the same line of indices names."""
    x, axis = flat_or_axis(x, axis)
    return x[index_along(x, indices, axis)]


def index_along(x: Value, indices: Value, axis: int) -> tuple[Value, ...]:
    check_integers("indices", indices)
    if indices.ndim != x.ndim:
        raise InvalidArgumentError(f"indices: expected {x.ndim} axes, got {indices.ndim}")
    grids = [*meshgrid(*map(iota, sizes(x)), indexing="ij", sparse=True)]
    grids[axis] = indices
    return tuple(grids)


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


def ravel_multi_index(multi_index: Iterable[Value], dims: Ints) -> Value:
    """For an index along each axis of a shape, the index into the flattened array."""
    flat = zeros((), INT64)
    for index, size in zip(multi_index, as_ints(dims), strict=True):
        check_integers("multi_index", index)
        wide = index.astype(INT64)
        flat = flat * size + checked(wide, (wide >= 0) & (wide < size), "each is within its axis")
    return flat


def diag_indices(n: int, ndim: int = 2) -> tuple[Value, ...]:
    """The indices of the main diagonal."""
    return (iota(n),) * ndim


def indices(dimensions: Ints) -> Value:
    """For each axis of a shape, every element's index along it."""
    return stack(meshgrid(*map(iota, as_ints(dimensions)), indexing="ij"))


def compress(condition: Value, x: Value, /, axis: int | None = None) -> Value:
    """The slices along an axis for which a vector, which may be shorter, is true."""
    check_ndim("condition", condition, 1, 1)
    x, axis = flat_or_axis(x, axis)
    return x[(*[slice(None)] * axis, flatnonzero(condition))]


def extract(condition: Value, x: Value, /) -> Value:
    """The elements for which the condition is true, as a vector."""
    return compress(ravel(condition), x)


def choose(x: Value, /, choices: Iterable[Value]) -> Value:
    """Each element from the choice that x names there."""
    check_integers("x", x := x.astype(INT64) if x.dtype == BOOL else x)
    x, *options = broadcast_arrays(checked(x, x >= 0, "no choice is negative"), *choices)
    return take_along_axis(stack(options), x[None], 0)[0]


def insert(x: Value, /, obj: Ints, values: Operand, axis: int | None = None) -> Value:
    """x with values before an index along an axis, or one slice before each of several."""
    x, axis = flat_or_axis(x, axis)
    size, places, new = sizes(x)[axis], as_ints(obj), converted(values, x.dtype)
    if not all(-size <= place <= size for place in places):
        raise InvalidIndexError(f"obj: expected indices from {-size} to {size}, got {obj}")
    new = new[(*[None] * (x.ndim - new.ndim), ...)]
    new = moveaxis(new, 0, axis) if isinstance(obj, int) else new
    count = sizes(new)[axis] if len(places) == 1 else len(places)
    new = broadcast_to(new, (*sizes(x)[:axis], count, *sizes(x)[axis + 1 :]))
    if len(places) == 1:
        before, after = x[along(axis, slice(places[0]))], x[along(axis, slice(places[0], None))]
        return concat([before, new, after], axis)
    ranks = concat([constant([place + size * (place < 0) for place in places], INT64), iota(size)])
    return take(concat([new, x], axis), argsort(ranks), axis)
