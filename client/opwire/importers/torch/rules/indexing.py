"""Rules for reading and writing at indices."""

from collections.abc import Callable, Sequence
from typing import Any

from opwire.composites.scatter import scatter_add, scatter_nd_add, scatter_nd_update, scatter_upd
from opwire.composites.sizes import counting
from opwire.core.dtypes import BOOL, INT64
from opwire.importers.base import UnsupportedError
from opwire.importers.torch.rules.shape import moved, select, sliced
from opwire.importers.torch.rules.table import add_rules, cast, rule
from opwire.ir import Value
from opwire.ops.families.selection import where_rows
from opwire.primitives.comparison import where
from opwire.primitives.diagonal import matrix_diag_part
from opwire.primitives.indexing import gather, gather_nd
from opwire.primitives.joining import stack, unstack
from opwire.primitives.shape import axis_size, broadcast_as, permuted, stop_gradient


def _coordinates(indices: Sequence[Value]) -> Value:
    """The indices, broadcast together, along a new last axis."""
    wide = [index.astype(INT64) for index in indices]
    like = sum(wide[1:], wide[0])  # It is never computed, since only its shape is used.
    return stack([broadcast_as(index, like) for index in wide], -1)


class _Advanced:
    """An index with tensors for some axes, and None for the others."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        entries: list[Value | None] = []
        for index in indices:
            is_mask = index is not None and (index.dtype == BOOL or index.dtype.kind == "u")
            entries += unstack.outputs(where_rows(index), 1) if is_mask else [index]
        self.axes = [axis for axis, index in enumerate(entries) if index is not None]
        self.indices = [index for index in entries if index is not None]
        self.order = self.axes + [axis for axis in range(x.ndim) if axis not in self.axes]
        """Puts the indexed axes of x first."""
        are_adjacent = self.axes[-1] - self.axes[0] < len(self.axes)
        before, count = self.axes[0] * are_adjacent, max(index.ndim for index in self.indices)
        rank = x.ndim - len(self.axes) + count
        self.result_order = [*range(count, count + before), *range(count)]
        """As in NumPy, the indices' axes take the place of adjacent ones, and otherwise lead."""
        self.result_order += range(count + before, rank)


def _restored(x: Value, order: Sequence[int]) -> Value:
    return permuted(x, map(order.index, range(x.ndim)))


@rule("index.Tensor _unsafe_index.Tensor")
def indexed(x: Value, indices: Sequence[Value | None]) -> Value:
    index = _Advanced(x, indices)
    if len(index.axes) == 1:
        return gather(x, index.indices[0], axis=index.axes[0])
    picked = gather_nd(permuted(x, index.order), _coordinates(index.indices))
    return permuted(picked, index.result_order)


@rule("index_put _unsafe_index_put")
def index_put(x: Value, indices: Sequence[Value | None], values: Value, adds: bool) -> Value:
    mask, values = indices[0], values.astype(x.dtype)
    if len(indices) == 1 and mask is not None and mask.dtype == BOOL and not values.ndim:
        # This way, no shape depends on the mask's values.
        return where(mask[(..., *[None] * (x.ndim - mask.ndim))], x + values if adds else values, x)
    index = _Advanced(x, indices)
    updates = _restored(broadcast_as(values, indexed(x, indices)), index.result_order)
    write = scatter_nd_add if adds else scatter_nd_update
    y = write(permuted(x, index.order), _coordinates(index.indices), updates)
    return _restored(y, index.order)


def _along(index: Value, axis: int) -> Value:
    """For each element of the index: its own coordinates, with its value in place of one."""
    own = [counting(axis_size(index, k), index.ndim - 1 - k) for k in range(index.ndim)]
    own[axis] = index
    return _coordinates(own)


@rule("gather")
def gather_along(x: Value, axis: int, index: Value) -> Value:
    if not (x.ndim and index.ndim):
        return gather(x.reshape(-1), index)
    return gather_nd(x, _along(index, axis))


def _scatter(write: Callable[..., Value]) -> Callable[..., Value]:
    def scatter(x: Value, axis: int, index: Value, source: Any) -> Value:
        if not (x.ndim and index.ndim):
            raise UnsupportedError("a tensor with no axes")
        source = cast(source, x.dtype)
        for k in range(source.ndim):
            source = sliced(source, k, 0, axis_size(index, k))
        return write(x, _along(index, axis), broadcast_as(source, index))

    return scatter


def _written(write: Callable[..., Value], x: Value, axis: int, at: Value, source: Value) -> Value:
    rows = moved(source.astype(x.dtype), axis, 0) if at.ndim else source.astype(x.dtype)
    return moved(write(moved(x, axis, 0), at, rows), 0, axis)


@rule("slice_scatter")
def slice_scatter(x: Value, source: Value, axis: int, start: Any, end: Any, step: Any) -> Value:
    everywhere = counting(axis_size(x, axis))
    at = sliced(everywhere, 0, start, end, step)
    return source if at is everywhere else _written(scatter_upd, x, axis, at, source)


@rule("select_scatter")
def select_scatter(x: Value, source: Value, axis: int, index: Any) -> Value:
    return _written(scatter_upd, x, axis, select(counting(axis_size(x, axis)), 0, index), source)


@rule("index_add")
def index_add(x: Value, axis: int, index: Value, source: Value, *, alpha: float) -> Value:
    return _written(scatter_add, x, axis, index.reshape(-1), source * cast(alpha, x.dtype))


@rule("unfold")
def windows(x: Value, axis: int, size: int, step: int) -> Value:
    if not x.ndim:
        raise UnsupportedError("a tensor with no axes")
    count = (axis_size(x, axis) - size) // step + 1
    picked = gather(x, counting(count, 1) * step + counting(size), axis=axis)
    return moved(picked, axis % x.ndim + 1, -1)


@rule("diagonal.default")
def diagonal(x: Value, offset: int, first: int, second: int) -> Value:
    x = sliced(x, second if offset > 0 else first, abs(offset), None)
    pair = [first % x.ndim, second % x.ndim]
    return matrix_diag_part(permuted(x, [k for k in range(x.ndim) if k not in pair] + pair))


@rule("masked_select")
def masked_select(x: Value, mask: Value) -> Value:
    like = where(mask, x, x)
    return indexed(broadcast_as(x, like).reshape(-1), [broadcast_as(mask, like).reshape(-1)])


@rule("embedding")
def embedding(table: Value, indices: Value, padding: int, by_frequency: bool, _: bool) -> Value:
    if by_frequency:
        raise UnsupportedError("scale_grad_by_freq")
    rows = gather(table, indices)
    if padding < 0:
        return rows
    return where((indices == padding)[..., None], stop_gradient(rows), rows)


add_rules(
    {
        "index_select": lambda x, axis, index: gather(x, index.reshape(-1), axis=axis),
        "scatter.src scatter.value": _scatter(scatter_nd_update),
        "scatter_add": _scatter(scatter_nd_add),
        "nonzero": lambda x: where_rows(x),
    }
)
