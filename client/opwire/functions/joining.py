"""Joining several arrays into one, and splitting one into several."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.functions.arguments import Ints, as_ints, as_value, sizes
from opwire.functions.manipulation import atleast_1d, atleast_2d, atleast_3d, ravel
from opwire.functions.promotion import promoted
from opwire.ir import Value
from opwire.ir.signature import MAX_TENSORS
from opwire.primitives import joining
from opwire.primitives.slicing import along

__all__ = [
    "append",
    "array_split",
    "block",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hsplit",
    "hstack",
    "split",
    "stack",
    "unstack",
    "vsplit",
    "vstack",
]


def concat(arrays: Iterable[Value], /, axis: int | None = 0) -> Value:
    """The arrays end to end along an axis. With no axis, they are flattened first."""
    parts = _parts(arrays)
    if axis is None:
        parts, axis = [*map(ravel, parts)], 0
    if not all(x.ndim for x in parts):
        raise InvalidArgumentError("arrays: expected each to have an axis; stack joins scalars")
    axis = normalize_axis_index(axis, parts[0].ndim)
    while len(parts) > 1:
        parts = [joining.concat(group, axis) for group in _groups(parts)]
    return parts[0]


def concatenate(arrays: Iterable[Value], /, axis: int | None = 0) -> Value:
    """NumPy's name for `concat`."""
    return concat(arrays, axis)


def stack(arrays: Iterable[Value], /, axis: int = 0) -> Value:
    """Arrays of one shape, side by side along a new axis."""
    parts = _parts(arrays)
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    return concat([joining.stack(group, axis) for group in _groups(parts)], axis)


def _parts(arrays: Iterable[Value]) -> list[Value]:
    if not (values := list(arrays)):
        raise InvalidArgumentError("arrays: expected at least one")
    return [*promoted(*values)]


def _groups(parts: list[Value]) -> list[list[Value]]:
    """One op takes only so many inputs."""
    return [parts[k : k + MAX_TENSORS] for k in range(0, len(parts), MAX_TENSORS)]


def vstack(arrays: Iterable[Value], /) -> Value:
    """The arrays one below another. A vector is a row."""
    return concat(map(atleast_2d, arrays))


def hstack(arrays: Iterable[Value], /) -> Value:
    """The arrays side by side, or if they are vectors, end to end."""
    parts = _parts(map(atleast_1d, arrays))
    return concat(parts, min(parts[0].ndim - 1, 1))


def dstack(arrays: Iterable[Value], /) -> Value:
    """The arrays joined along a third axis."""
    return concat(map(atleast_3d, arrays), 2)


def column_stack(arrays: Iterable[Value], /) -> Value:
    """The arrays side by side. A vector is a column."""
    return concat([x if x.ndim > 1 else x.reshape(x.size, 1) for x in arrays], 1)


def block(arrays: Any, /) -> Value:
    """Nested lists of blocks, joined. The innermost lists run along the last axis."""

    def joined(part: Any) -> tuple[Value, int]:
        if not isinstance(part, list):
            return as_value(part), 0
        blocks = [*map(joined, part)]
        if len(depths := {depth + 1 for _, depth in blocks}) != 1:
            raise InvalidArgumentError("arrays: expected lists of one depth, and none empty")
        rank = max(depth := depths.pop(), *[x.ndim for x, _ in blocks])
        return concat([x[(*[None] * (rank - x.ndim), ...)] for x, _ in blocks], -depth), depth

    return joined(arrays)[0]


def append(x: Value, /, values: Value, axis: int | None = None) -> Value:
    """x followed by the values. With no axis, both are flattened first."""
    return concat([x, values], axis)


def unstack(x: Value, /, *, axis: int = 0) -> tuple[Value, ...]:
    """Each slice along an axis, without that axis."""
    axis = normalize_axis_index(axis, x.ndim)
    return tuple([x[along(axis, k)] for k in range(sizes(x)[axis])])


def array_split(x: Value, /, indices_or_sections: Ints, axis: int = 0) -> list[Value]:
    """The pieces between some indices, or so many pieces of nearly equal size."""
    axis = normalize_axis_index(axis, x.ndim)
    size, cuts = sizes(x)[axis], as_ints(indices_or_sections)
    if not isinstance(indices_or_sections, Iterable):
        if (count := cuts[0]) < 1:
            raise mismatch("at least one piece", count).within("indices_or_sections")
        cuts = tuple([k * (size // count) + min(k, size % count) for k in range(1, count)])
    return [x[along(axis, slice(*ends))] for ends in pairwise([0, *cuts, size])]


def split(x: Value, /, indices_or_sections: Ints, axis: int = 0) -> list[Value]:
    """The pieces between some indices, or so many pieces of equal size."""
    pieces = array_split(x, indices_or_sections, axis)
    if not isinstance(indices_or_sections, Iterable) and pieces[0].shape != pieces[-1].shape:
        raise mismatch("a divisor of the axis's size", len(pieces)).within("indices_or_sections")
    return pieces


def vsplit(x: Value, /, indices_or_sections: Ints) -> list[Value]:
    """`split` between rows."""
    return split(x, indices_or_sections)


def hsplit(x: Value, /, indices_or_sections: Ints) -> list[Value]:
    """`split` between columns, or between a vector's elements."""
    return split(x, indices_or_sections, min(x.ndim - 1, 1))
