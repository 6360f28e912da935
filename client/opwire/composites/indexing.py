"""NumPy's indexing with masks and with several arrays. A negative index counts from the end."""

import math
from collections.abc import Sequence

from opwire.composites.scatter import scatter_nd_update
from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError, InvalidIndexError, mismatch
from opwire.ir import COMPLEX, Shape, Spec, Value, composite, spec_of
from opwire.ir.params import Axes, Condition, Count, Indices, Shaped, Values
from opwire.ir.rules import (
    agree,
    broadcast_arrays,
    check_axes,
    check_broadcasts,
    check_ndim,
    is_known,
)
from opwire.primitives.arithmetic import minimum
from opwire.primitives.indexing import gather_nd
from opwire.primitives.indices import checked_whole
from opwire.primitives.joining import stack
from opwire.primitives.selection import nonzero
from opwire.primitives.shape import MATRIX, broadcast_as, permuted, zeros_like


@composite(
    widens=False, **COMPLEX, example={"args": {"axes": [0, 1]}, "tensors": [MATRIX, [1, 0], [-1]]}
)
def gather_at(x: Values, indices: Sequence[Indices], *, axes: Axes) -> Value | Spec:
    """The slices that one array of indices for each of the axes names. The arrays broadcast.

    The result has the arrays' axes, and then the other axes of x.
    """
    return _once_known(_gathered(x, indices, axes=axes), x, *indices)


@composite(widens=False, **COMPLEX, example={"args": {"axes": [1]}, "tensors": [MATRIX, [2, 0], 9]})
def assign_at(x: Values, indices: Sequence[Indices], value: Values, *, axes: Axes) -> Value | Spec:
    """x, with the value broadcast to the slices that GatherAt would read. The last write wins."""
    return _once_known(_assigned(x, indices, value, axes=axes), x, value, *indices)


def _once_known(result: Value, *inputs: Value) -> Value | Spec:
    """Until every shape is known the op stays whole, so that a tuned kernel may still run it."""
    return result if is_known(*[x.shape for x in inputs]) else result.spec


@gather_at.defformula
def _gathered(x: Value, indices: Sequence[Value], *, axes: Axes) -> Value:
    return gather_nd(permuted(x, _picked_first(x, indices, axes)), _coordinates(indices))


@assign_at.defformula
def _assigned(x: Value, indices: Sequence[Value], value: Value, *, axes: Axes) -> Value:
    order = _picked_first(x, indices, axes)
    moved, coordinates = permuted(x, order), _coordinates(indices)
    slices = gather_nd(moved, coordinates)  # Only its shape is read, so it is never computed.
    check_broadcasts("value", value.shape, slices.shape)
    written = scatter_nd_update(moved, coordinates, broadcast_as(value, slices))
    return permuted(written, map(order.index, range(x.ndim)))


def _picked_first(x: Value, indices: Sequence[Value], axes: Axes) -> list[int]:
    if len(axes) != len(indices):
        raise mismatch(f"one for each of {len(indices)} arrays", list(axes)).within("axes")
    check_axes(axes, x.shape)
    picked = [axis % x.ndim for axis in axes]
    return picked + [axis for axis in range(x.ndim) if axis not in picked]


def _coordinates(indices: Sequence[Value]) -> Value:
    """The arrays broadcast, side by side along a last axis."""
    _common_shape(indices)
    wide = [_as_int64(array) for array in indices]
    common = math.prod([zeros_like(array) for array in wide[1:]], start=wide[0])
    return stack([broadcast_as(array, common) for array in wide], -1)


def _common_shape(indices: Sequence[Value]) -> Shape:
    try:
        return broadcast_arrays(indices)
    except InvalidArgumentError as error:
        raise InvalidIndexError(f"indices: {error}") from None


def _as_int64(indices: Value) -> Value:
    """An index that int64 cannot hold must stay out of range, and not wrap into it."""
    if indices.dtype == "uint64":
        indices = minimum(indices, 2**63 - 1)
    return checked_whole("indices", indices).astype(INT64)


@composite(sized_by_values=True, example={"tensors": [[True, False], MATRIX]})
def mask_indices(mask: Condition, x: Shaped, *, axis: Count = 0) -> Sequence[Value | Spec]:
    """For each axis of a mask, its true elements' indices. It must fit x from `axis` on."""
    check_ndim("mask", mask, 1)
    if not agree(mask.shape, sizes := x.shape[axis : axis + mask.ndim]):
        raise InvalidIndexError(f"mask: expected the shape {list(sizes)}, got {list(mask.shape)}")
    if not is_known(mask.shape, x.shape):
        return [spec_of((None,), INT64)] * mask.ndim
    return nonzero.outputs(mask)
