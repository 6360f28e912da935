"""Index arithmetic that every backend's kernels share."""

import math
from collections.abc import Callable, Sequence

from opwire_kernels import totals
from opwire_kernels.extended import rounded
from opwire_kernels.table import Array, Namespace


def along_axes(
    xp: Namespace, scan: Callable[..., Array], x: Array, axes: Sequence[int], *others: Array
) -> Array:
    """Apply `scan` to x, and any others of its shape, seen as (outer, length, inner).

    `length` spans the axes, or all if there are none. Only axes that are not adjacent cost a copy.
    """
    chosen = sorted(axis % x.ndim for axis in axes) or list(range(x.ndim))
    first = chosen[0] if chosen else 0
    last = first + len(chosen)
    order = [*range(first), *chosen, *(a for a in range(first, x.ndim) if a not in chosen)]
    shape = [x.shape[axis] for axis in order]
    sizes = math.prod(shape[:first]), math.prod(shape[first:last]), math.prod(shape[last:])
    lines = [xp.transpose(array, order).reshape(sizes) for array in (x, *others)]
    scanned = scan(*lines).reshape(shape)
    return xp.transpose(scanned, [order.index(axis) for axis in range(x.ndim)])


def broadcast_steps(
    shape: Sequence[int], operand_shapes: Sequence[Sequence[int]]
) -> tuple[list[int], list[list[int]]]:
    """How to walk contiguous operands that broadcast to a shape, in as few axes as will do.

    Gives the merged shape, never empty, and each operand's step in elements along its axes.
    """
    sizes: list[int] = []
    spans: list[list[bool]] = []
    for axis in range(-len(shape), 0):
        if shape[axis] == 1:
            continue
        span = [len(own) >= -axis and own[axis] != 1 for own in operand_shapes]
        if spans and span == spans[-1]:
            sizes[-1] *= shape[axis]
        else:
            sizes.append(shape[axis])
            spans.append(span)
    if not sizes:
        return [1], [[1] for _ in operand_shapes]
    return sizes, [_steps(sizes, spanned) for spanned in zip(*spans, strict=True)]


def sum_to_shape(xp: Namespace, terms: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting: sum over the axes along which `shape` was stretched."""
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


def _steps(sizes: list[int], spanned: Sequence[bool]) -> list[int]:
    steps, step = [], 1
    for size, spans_axis in zip(reversed(sizes), reversed(spanned), strict=True):
        steps.append(step if spans_axis else 0)
        step *= size if spans_axis else 1
    return steps[::-1]
