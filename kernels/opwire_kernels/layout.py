"""Index arithmetic that every backend's kernels share."""

import math
from collections.abc import Callable, Sequence

from opwire_kernels import totals
from opwire_kernels.extended import rounded
from opwire_kernels.table import Array, Namespace


def _order(x: Array, axes: Sequence[int]) -> tuple[list[int], tuple[int, int, int]]:
    """An order that makes the axes adjacent, and then the sizes before, of and after them."""
    chosen = sorted(axis % x.ndim for axis in axes)
    first = chosen[0] if chosen else 0
    last = first + len(chosen)
    order = [*range(first), *chosen, *(a for a in range(first, x.ndim) if a not in chosen)]
    shape = [x.shape[axis] for axis in order]
    return order, (math.prod(shape[:first]), math.prod(shape[first:last]), math.prod(shape[last:]))


def as_lines(xp: Namespace, x: Array, axes: Sequence[int]) -> Array:
    """x as (outer, length, inner), where `length` spans the axes."""
    order, sizes = _order(x, axes)
    return xp.transpose(x, order).reshape(sizes)


def along_axes(
    xp: Namespace, scan: Callable[..., Array], x: Array, axes: Sequence[int], *others: Array
) -> Array:
    """Apply `scan` to x, and any others of its shape, seen as (outer, length, inner).

    `length` spans the axes, or all if there are none. Only axes that are not adjacent cost a copy.
    """
    order, sizes = _order(x, axes or range(x.ndim))
    lines = [xp.transpose(array, order).reshape(sizes) for array in (x, *others)]
    scanned = scan(*lines).reshape([x.shape[axis] for axis in order])
    return xp.transpose(scanned, [order.index(axis) for axis in range(x.ndim)])


def merge_axes(
    shape: Sequence[int], views: Sequence[tuple[Sequence[int], Sequence[int]]]
) -> tuple[list[int], list[tuple[int, ...]]]:
    """A shape in as few axes as will do, but at least one, and each view's strides along them.

    A view is the shape and strides of an array that broadcasts to the shape.
    """
    sizes: list[int] = []
    columns: list[list[int]] = []
    for axis, size in enumerate(shape, -len(shape)):
        if size == 1:
            continue
        column = [steps[axis] if len(own) >= -axis and own[axis] > 1 else 0 for own, steps in views]
        if columns and columns[-1] == [stride * size for stride in column]:
            sizes[-1], columns[-1] = sizes[-1] * size, column
        else:
            sizes.append(size)
            columns.append(column)
    return (sizes, list(zip(*columns, strict=True))) if sizes else ([1], [(1,)] * len(views))


def broadcast_steps(
    shape: Sequence[int], operand_shapes: Sequence[Sequence[int]]
) -> tuple[list[int], list[tuple[int, ...]]]:
    """`merge_axes` for contiguous operands, with strides counted in elements."""
    views = [(own, [math.prod(own[k + 1 :]) for k in range(len(own))]) for own in operand_shapes]
    return merge_axes(shape, views)


def sum_to_shape(xp: Namespace, terms: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting: sum over the axes along which `shape` was broadcast."""
    padded = (1,) * (terms.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != terms.shape[axis])
    if axes and terms.dtype.kind == "f":
        return rounded(totals.total(xp, terms, axes)).reshape(shape)
    return (xp.sum(terms, axis=axes) if axes else terms).reshape(shape)


def laid_out(xp: Namespace, x: Array) -> Array:
    """x in contiguous memory. For other strides, NumPy's functions may round differently."""
    return xp.ascontiguousarray(x).reshape(x.shape)


def cached_blocks(size: int) -> range:
    """Where each block starts, for a kernel of many steps whose temporaries should stay cached.

    The blocks are few, since on a GPU each step of each block is a launch.
    """
    return range(0, size, max(1, min(size, max(1 << 15, size >> 7), 1 << 22)))
